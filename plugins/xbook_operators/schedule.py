"""When the DAGs run, and which edition a run makes."""

from __future__ import annotations

import os
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

from airflow.sdk import CronTriggerTimetable

from xbook.config.calendar import local_date, newest_closed_edition, parse_edition
from xbook.config.delivery import BACKFILL_VARIABLE

if TYPE_CHECKING:
    from airflow.sdk import Context

    from xbook.config.settings import Schedule
    from xbook.memory.plans import Run


def every_day(clock: time, timezone: str, later_by: timedelta = timedelta()) -> CronTriggerTimetable:
    start = datetime.combine(date.min, clock) + later_by
    return CronTriggerTimetable(f"{start.minute} {start.hour} * * *", timezone=timezone)


def is_scheduled(context: Context) -> bool:
    return context["dag_run"].run_type == "scheduled"


def run_of(context: Context) -> Run:
    """A backfill is one of Airflow's, or `xbook run --to`."""
    from xbook.memory.plans import Run

    return Run(
        run_id=context["run_id"],
        scheduled=is_scheduled(context),
        refresh=context["params"]["refresh"],
        backfill=context["dag_run"].run_type == "backfill" or bool(os.environ.get(BACKFILL_VARIABLE)),
    )


def edition_due(context: Context, schedule: Schedule) -> date:
    """Never from the clock or from `ds`, so that a cleared run makes the same edition again."""
    if named := context["params"].get("edition"):
        return parse_edition(named)
    run = context["dag_run"]
    moment = run.data_interval_end or run.run_after
    if run.run_type in ("scheduled", "backfill"):
        return local_date(moment, schedule)
    return newest_closed_edition(moment, schedule)
