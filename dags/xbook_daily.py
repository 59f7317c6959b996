"""The daily DAG of the book that XBOOK_CONFIG names, for Airflow to find. Its page has the runbook."""

from xbook_operators.dags.daily import daily_dag
from xbook_operators.deployment import Deployment

dag = daily_dag(Deployment.from_environment())
