"""The tasks that are mapped over accounts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from xbook_operators.mapping import wait_for_previous_step
from xbook_operators.task import edition_of, task_store

if TYPE_CHECKING:
    from airflow.sdk import Context


class _AccountOperator(BaseOperator):
    template_fields = ("handle",)

    def __init__(self, *, handle: str, **kwargs: Any) -> None:
        super().__init__(**{"map_index_template": "{{ task.handle }}", **kwargs})
        self.handle = handle


class ScrapeOperator(_AccountOperator):
    """Writes one account's raw file."""

    def execute(self, context: Context) -> None:
        from xbook.stages.scrape import scrape_account

        with task_store(context) as store:
            scrape_account(store, edition_of(context), self.handle, refetch=context["params"]["refetch"])


class AnalyzeOperator(_AccountOperator):
    """Stores the posts of one account's raw file, and their analysis."""

    def execute(self, context: Context) -> None:
        from xbook.stages.analyze import analyze_account

        wait_for_previous_step(context)
        with task_store(context) as store:
            analyze_account(store, edition_of(context), self.handle)
