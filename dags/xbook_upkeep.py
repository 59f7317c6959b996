"""The upkeep DAG of the book that XBOOK_CONFIG names, for Airflow to find. Its page has the runbook."""

from xbook_operators.dags.upkeep import upkeep_dag
from xbook_operators.deployment import Deployment

dag = upkeep_dag(Deployment.from_environment())
