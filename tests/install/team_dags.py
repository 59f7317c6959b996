"""A team's DAG file: two books, a third whose connection leads to the first one's database, and a DAG that follows."""

import os
import signal

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, BaseNotifier

from xbook_operators.factory import airflow_dags, book_asset


class Broken(BaseNotifier):
    def notify(self, context):
        raise RuntimeError("this notifier is broken")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


notifiers = [Broken(), SmtpNotifier(to="on-call@example.test")]
airflow_dags("north.yaml", notifiers=notifiers)
airflow_dags("stray.yaml", notifiers=notifiers)
south = next(dag for dag in airflow_dags("south.yaml", notifiers=notifiers) if "upkeep" in dag.dag_id)
south.get_task("consolidate") >> PythonOperator(task_id="killed", python_callable=die, retries=0, dag=south)

with DAG("follower", schedule=book_asset("books", "south")):
    EmptyOperator(task_id="follow")
