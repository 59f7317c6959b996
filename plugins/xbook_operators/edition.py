"""The tasks that work on a whole edition."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk import BaseOperator

from xbook.errors import NothingToPublish
from xbook_operators.ordering import wait_for_the_day_before
from xbook_operators.schedule import edition_due, run_of
from xbook_operators.task import EDITION_KEY, claimed_config, edition_of, task_store

if TYPE_CHECKING:
    from airflow.sdk import Context


class PlanOperator(BaseOperator):
    """Names the edition and stores its config. Returns the handles to scrape."""

    def execute(self, context: Context) -> list[str]:
        from xbook.stages.plan import plan_edition

        with task_store(context) as store:
            config = claimed_config(store, context)
            plan = plan_edition(store, config, edition_due(context, config.schedule), run_of(context))
        context["ti"].xcom_push(EDITION_KEY, plan.edition)
        return list(plan.handles)


class SynthesizeOperator(BaseOperator):
    """Updates the memory and outlines the book. Returns the chapter numbers, or skips on an empty day."""

    def execute(self, context: Context) -> list[int]:
        from xbook.stages.synthesize import synthesize_edition

        wait_for_the_day_before(context)
        with task_store(context) as store:
            try:
                chapters = synthesize_edition(store, edition_of(context), refresh=context["params"]["refresh"])
            except NothingToPublish:
                from xbook.stages.deliver import send_notice

                send_notice(store, edition_of(context), "empty", run_id=context["run_id"])
                raise
        _describe_assets(context, edition=edition_of(context))
        return chapters


class EvaluateOperator(BaseOperator):
    """Assembles the chapters into a draft, and scores it."""

    def execute(self, context: Context) -> None:
        from xbook.stages.evaluate import evaluate_edition

        with task_store(context) as store:
            evaluate_edition(store, edition_of(context))


class PublishOperator(BaseOperator):
    """Publishes the draft, after checking its quotes and its verdict again."""

    def execute(self, context: Context) -> None:
        from xbook.stages.publish import publish_edition
        from xbook.storage.artifacts import book_folder

        with task_store(context) as store:
            edition = edition_of(context)
            revision = publish_edition(store, edition)
            if self.outlets:
                location = store.artifacts.location(book_folder(edition))
                _describe_assets(context, edition=edition, revision=revision, location=location)


class DeliverOperator(BaseOperator):
    """Takes the published edition to its readers."""

    def execute(self, context: Context) -> None:
        from xbook.stages.deliver import deliver_edition

        with task_store(context) as store:
            deliver_edition(store, edition_of(context), run_id=context["run_id"])


def _describe_assets(context: Context, **extra: str | int) -> None:
    for asset in context["outlets"]:
        context["outlet_events"][asset].extra = dict(extra)
