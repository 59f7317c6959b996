"""A team's DAG file: two books, a third whose connection leads to the first one's database, and a DAG that follows."""

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseNotifier

from xbook_operators.factory import airflow_dags, book_asset


class Broken(BaseNotifier):
    def notify(self, context):
        raise RuntimeError("this notifier is broken")


for name in ("north", "south", "stray"):
    airflow_dags(f"{name}.yaml", notifiers=[Broken(), SmtpNotifier(to="on-call@example.test")])

with DAG("follower", schedule=book_asset("books", "south")):
    EmptyOperator(task_id="follow")
