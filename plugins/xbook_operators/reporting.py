"""What is recorded of each try of a task: its statistics and metrics, and an alert if it failed for good."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import psycopg2
from airflow.sdk import Variable
from airflow.sdk.observability import stats

from xbook.errors import XbookError
from xbook.operations.alerts import QUIET, Kind, raise_alerts
from xbook.operations.statistics import Counts, EndedTry, Outcome, record_start, record_try
from xbook_operators.account import AnalyzeOperator
from xbook_operators.deployment import deployment_of
from xbook_operators.notifying import send_alert
from xbook_operators.task import cause_of, known_edition, own_store, try_of

if TYPE_CHECKING:
    from airflow.sdk import Context

_LONGEST_REASON = 500

log = logging.getLogger(__name__)


def report_start(context: Context) -> None:
    # The task itself will say what is wrong with the database.
    with suppress(XbookError, psycopg2.Error), own_store(context) as store:
        record_start(store.db, try_of(context), datetime.now(UTC))


def report_try(context: Context, outcome: Outcome, *, alerts: bool = True) -> None:
    ended = _ended(context, outcome)
    counts, alerts = None, alerts and outcome == "failed"
    try:
        with own_store(context) as store:
            counts = record_try(store.db, ended)
            if alerts:
                from xbook.operations.watching import failures

                send = partial(_send_with_reason, context)
                raise_alerts(store.db, failures(store.db, ended.ended_at), send, ended.ended_at)
    except (XbookError, psycopg2.Error) as error:
        log.info("This try is missing from the statistics. %s", error)
        if alerts:
            _alert_without_database(context, ended)
    _emit(ended, counts)


def _ended(context: Context, outcome: Outcome) -> EndedTry:
    instance, task, now = context["ti"], context["task"], datetime.now(UTC)
    stored_posts = isinstance(task, AnalyzeOperator) and outcome == "success"
    return EndedTry(
        **asdict(try_of(context)),
        edition=known_edition(context),
        outcome=outcome,
        started_at=getattr(instance, "start_date", None) or now,
        ended_at=now,
        analyzed=getattr(task, "handle", None) if stored_posts else None,
    )


def _emit(ended: EndedTry, counts: Counts | None) -> None:
    """The ids are in the name, since plain StatsD drops tags."""
    prefix = f"xbook.{ended.dag_id}.{ended.task_id.replace('.', '__')}"
    stats.timing(f"{prefix}.duration", ended.ended_at - ended.started_at)
    for name, count in {"tries": 1, ended.outcome: 1, **(counts._asdict() if counts else {})}.items():
        if count:
            stats.incr(f"{prefix}.{name}", count)


def _send_with_reason(context: Context, kind: Kind, text: str) -> bool:
    """Only our own messages are known to hold no secret, so of another error it gives the type."""
    error = context.get("exception")
    if isinstance(error, BaseException):
        cause = cause_of(error)
        reason = str(cause) if isinstance(cause, XbookError) else f"{type(cause).__name__}. See its log."
        text = f"{text}\n{context['ti'].task_id}: {reason[:_LONGEST_REASON]}"
    return send_alert(context, kind, text)


def _alert_without_database(context: Context, ended: EndedTry) -> None:
    """An Airflow variable keeps the quiet hour. It has no lock, so mapped tasks leave the alert to their first."""
    key = deployment_of(context).identity.dag_id("last_alert_without_database")
    if ended.map_index > 0 or Variable.get(key, "") > (ended.ended_at - QUIET).isoformat():
        return
    Variable.set(key, ended.ended_at.isoformat())
    _send_with_reason(context, "failed", f"{ended.task_id} failed in run {ended.run_id} of {ended.dag_id}.")
