"""The callbacks of every task. They load the code that reports only once a task runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow.sdk import Context

    from xbook.operations.statistics import Outcome


def on_execute(context: Context) -> None:
    from xbook_operators.reporting import report_start

    report_start(context)


def on_success(context: Context) -> None:
    report(context, "success")


def on_skipped(context: Context) -> None:
    report(context, "skipped")


def on_retry(context: Context) -> None:
    report(context, "retry")


def on_failure(context: Context) -> None:
    report(context, "failed")


def report(context: Context, outcome: Outcome, *, alerts: bool = True) -> None:
    from xbook_operators.reporting import report_try

    report_try(context, outcome, alerts=alerts)


CALLBACKS = {f"{each.__name__}_callback": each for each in (on_execute, on_success, on_skipped, on_retry, on_failure)}
