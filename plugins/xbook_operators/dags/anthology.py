"""
### The anthology

Makes a longer book from the memory of a week or a month of daily editions. It reads no source and changes no fact.
Any task can be cleared at any time, **with its downstream**, and a changed book becomes a new revision.

| Task | Red means | Then |
|---|---|---|
| `plan` | The config, the dates or the theme are wrong, or this anthology is past `retention_days`. | Mend it and clear `plan`, or start a run with other parameters. One past retention needs `refresh`. |
| `synthesize`, `chapter.write`, `chapter.edit`, `evaluate`, `gate` | Nothing is published. | Read the log, and clear the red task. |
| `await_review`, `await_publish_time`, `publish`, `deliver` | The same as in the daily DAG. | See its page. The edition's name is the range, as in `2020-10-01_2020-10-31`. |

- **`plan` or `synthesize` was skipped:** memory holds no edition of the period, or no story that ran for two days.
- **A daily edition came late:** the book names the days that it lacks. Clear `synthesize` for a revision with them.
"""  # noqa: E501

from datetime import timedelta

from airflow.sdk import DAG, CronTriggerTimetable, Param

from xbook_operators.anthology import PlanAnthologyOperator
from xbook_operators.dags.bookmaking import write_and_publish
from xbook_operators.deployment import Deployment
from xbook_operators.edition import SynthesizeOperator

_CRON_DAYS = {"weekly": "* * 1", "monthly": "1 * *"}


def anthology_dag(deployment: Deployment) -> DAG:
    schedule = deployment.identity.schedule
    days, clock = _CRON_DAYS.get(schedule.anthology), schedule.publish_time
    with DAG(
        **deployment.dag_arguments("anthology", retries=2, retry_delay=timedelta(minutes=2)),
        description="Follows the stories of a week or a month in a longer book",
        doc_md=__doc__,
        schedule=CronTriggerTimetable(f"{clock.minute} {clock.hour} {days}", timezone=schedule.timezone)
        if days
        else None,
        params={
            "first": Param(
                None,
                type=["null", "string"],
                format="date",
                description="Its first daily edition. Without dates: the last whole week or month at the run's date.",
            ),
            "last": Param(None, type=["null", "string"], format="date", description="Its last daily edition."),
            "theme": Param(
                None, type=["null", "string", "integer"], description="Tell one story: its theme_id, or words for it."
            ),
            "refresh": Param(False, type="boolean", description="Outline again, from today's memory."),
        },
    ) as dag:
        synthesize = SynthesizeOperator(task_id="synthesize")
        PlanAnthologyOperator(task_id="plan") >> synthesize
        write_and_publish(deployment, synthesize)
    return dag
