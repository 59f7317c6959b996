"""The tasks that keep the memory in order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk import BaseOperator

from xbook.config.loading import load_config
from xbook_operators.task import task_store

if TYPE_CHECKING:
    from airflow.sdk import Context


class ConsolidateOperator(BaseOperator):
    """Merges duplicate themes and claims, when that is due."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.consolidation import consolidate

        with task_store(context) as store:
            consolidate(store, load_config())


class RetainOperator(BaseOperator):
    """Removes the raw files and post text that are past retention."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.retention import apply_retention

        with task_store(context) as store:
            apply_retention(store, load_config())


class IndexOperator(BaseOperator):
    """Brings the search index up to date with Postgres."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.indexing import update_index

        with task_store(context) as store:
            update_index(store, load_config())
