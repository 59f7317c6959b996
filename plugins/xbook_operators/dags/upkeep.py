"""
### Upkeep of the memory

Runs three hours after the book is due. No edition waits for it, and each run does what earlier ones missed.
Any task can be cleared at any time. `recheck` also finishes an `xbook forget` that was cut short.

| Task | Red means | Then |
|---|---|---|
| `consolidate` | Duplicates are not merged yet, and `retain` and `index` did not run. | Read the log, and clear it. |
| `retain` | Files and post text past `retention_days` are still there. | Read the log, and clear it. |
| `index` | Search may miss recent posts. | Bring the search service back, and clear it. |
| `recheck` | A deleted or forgotten post may still be stored. | Read the log. Clear it once the network answers. |
"""

from datetime import timedelta

from airflow.sdk import DAG

from xbook_operators.deployment import Deployment
from xbook_operators.schedule import every_day
from xbook_operators.upkeep import ConsolidateOperator, IndexOperator, RecheckOperator, RetainOperator


def upkeep_dag(deployment: Deployment) -> DAG:
    schedule = deployment.identity.schedule
    with DAG(
        **deployment.dag_arguments("upkeep", retries=2, retry_delay=timedelta(minutes=10)),
        description="Merges duplicates, applies retention, updates the search index and rechecks cited posts",
        doc_md=__doc__,
        schedule=every_day(schedule.publish_time, schedule.timezone, timedelta(hours=3)),
        max_active_runs=1,
    ) as dag:
        consolidate = ConsolidateOperator(task_id="consolidate", outlets=[deployment.asset("facts")])
        consolidate >> RetainOperator(task_id="retain") >> IndexOperator(task_id="index")
        RecheckOperator(task_id="recheck")
    return dag
