"""The tasks from an outline to its readers, which every kind of book shares."""

from airflow.sdk import BaseOperator, TriggerRule, task_group

from xbook_operators.chapter import EditOperator, WriteOperator
from xbook_operators.deployment import Deployment
from xbook_operators.edition import DeliverOperator, EvaluateOperator, PublishOperator
from xbook_operators.review import GateOperator, PublishTimeSensor, ReviewSensor


@task_group
def chapter(number: int) -> None:
    WriteOperator(task_id="write", number=number) >> EditOperator(task_id="edit", number=number)


def write_and_publish(deployment: Deployment, outline: BaseOperator) -> None:
    """Call it inside a DAG whose `plan` pushes the edition. `outline` returns the chapter numbers."""
    chapters = chapter.expand(number=outline.output)
    evaluate = EvaluateOperator(task_id="evaluate", trigger_rule=TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS)
    gate = GateOperator(task_id="gate", passed="await_publish_time", held="await_review")
    await_review = ReviewSensor(task_id="await_review")
    await_publish_time = PublishTimeSensor(
        task_id="await_publish_time",
        schedule=deployment.identity.schedule,
        trigger_rule=TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS,
    )
    publish = PublishOperator(task_id="publish", outlets=[deployment.asset("books")])

    outline >> evaluate  # Posts that share no story give no chapter, and still make a book.
    chapters >> evaluate >> gate >> [await_review, await_publish_time]
    await_review >> await_publish_time
    await_publish_time >> publish >> DeliverOperator(task_id="deliver")
