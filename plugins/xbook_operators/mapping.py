"""Keeps the two tasks of a mapped group in order."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowRescheduleException

from xbook_operators.task import inline_run_of

if TYPE_CHECKING:
    from airflow.sdk import Context


def wait_for_previous_step(context: Context) -> None:
    """Hands the task back to the scheduler unless the step before it, for the same index, has succeeded.

    When a rerun maps over more accounts or chapters than before, Airflow starts the added instances
    without looking at their upstream. It does look when a task is rescheduled.
    """
    if inline_run_of(context):  # It is never cleared, so its mapping never grows.
        return
    instance = context["ti"]
    states = instance.get_task_states(
        dag_id=instance.dag_id,
        run_ids=[instance.run_id],
        task_ids=list(context["task"].upstream_task_ids),
        map_index=instance.map_index,
    )
    if set(states.get(instance.run_id, {}).values()) != {"success"}:
        raise AirflowRescheduleException(datetime.now(UTC))  # type: ignore[no-untyped-call]
