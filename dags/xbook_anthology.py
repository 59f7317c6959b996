"""The anthology DAG of the book that XBOOK_CONFIG names, for Airflow to find. Its page has the runbook."""

from xbook_operators.dags.anthology import anthology_dag
from xbook_operators.deployment import Deployment

dag = anthology_dag(Deployment.from_environment())
