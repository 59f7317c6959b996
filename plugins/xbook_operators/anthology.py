"""The task that starts an anthology. Its other tasks are those of a daily edition."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

from airflow.sdk import BaseOperator

from xbook.config.anthology import last_period
from xbook.config.calendar import local_date, parse_edition
from xbook.errors import InputError
from xbook_operators.schedule import run_of
from xbook_operators.task import EDITION_KEY, claimed_config, task_store

if TYPE_CHECKING:
    from airflow.sdk import Context

    from xbook.config.settings import Schedule


class PlanAnthologyOperator(BaseOperator):
    """Names the anthology and stores its config."""

    def execute(self, context: Context) -> None:
        from xbook.stages.plan_anthology import plan_anthology

        with task_store(context) as store:
            config = claimed_config(store, context)
            first, last = _period_due(context, config.schedule)
            plan = plan_anthology(store, config, first, last, str(context["params"]["theme"] or ""), run_of(context))
        context["ti"].xcom_push(EDITION_KEY, plan.edition)


def _period_due(context: Context, schedule: Schedule) -> tuple[date, date]:
    first, last, run = context["params"]["first"], context["params"]["last"], context["dag_run"]
    if first and last:
        return parse_edition(first), parse_edition(last)
    if first or last:
        raise InputError("An anthology needs both first and last, or neither.")
    return last_period(local_date(run.data_interval_end or run.run_after, schedule), schedule.anthology)
