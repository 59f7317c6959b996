"""The watch DAG of the book that XBOOK_CONFIG names, for Airflow to find. Its page has the runbook."""

from xbook_operators.dags.watch import watch_dag
from xbook_operators.deployment import Deployment

dag = watch_dag(Deployment.from_environment())
