"""Lets a backfill's editions run side by side, and still enter the memory in the order of their days."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowRescheduleException

if TYPE_CHECKING:
    from airflow.sdk import Context

_ENDED = {"success", "skipped", "failed", "upstream_failed", "removed"}
_WAIT = timedelta(seconds=10)


def wait_for_the_day_before(context: Context) -> None:
    """Frees the worker until the run before this one is past the same task, however that ends.

    It never waits for a queued run: in a backfill that goes backwards, that one is waiting for this one's place.
    """
    instance = context["ti"]
    if context["dag_run"].run_type != "backfill":
        return
    before = instance.get_previous_dagrun(state="running")
    if before is None:
        return
    states = instance.get_task_states(dag_id=instance.dag_id, run_ids=[before.run_id], task_ids=[instance.task_id])
    if not set(states.get(before.run_id, {}).values()) <= _ENDED:
        raise AirflowRescheduleException(datetime.now(UTC) + _WAIT)  # type: ignore[no-untyped-call]
