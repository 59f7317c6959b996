"""The tasks that keep the memory in order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk import BaseOperator

from xbook_operators.task import claimed_config, task_store

if TYPE_CHECKING:
    from airflow.sdk import Context


class ConsolidateOperator(BaseOperator):
    """Merges duplicate themes and claims, when that is due."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.consolidation import consolidate

        with task_store(context) as store:
            consolidate(store, claimed_config(store, context))


class RetainOperator(BaseOperator):
    """Removes the raw files and post text that are past retention."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.retention import apply_retention

        with task_store(context) as store:
            apply_retention(store, claimed_config(store, context))


class IndexOperator(BaseOperator):
    """Brings the search index up to date with Postgres."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.indexing import update_index

        with task_store(context) as store:
            update_index(store, claimed_config(store, context))


class RecheckOperator(BaseOperator):
    """Forgets the cited posts that their network no longer shows, within the configured budget."""

    def execute(self, context: Context) -> None:
        from xbook.upkeep.recheck import recheck

        with task_store(context) as store:
            recheck(store, claimed_config(store, context))
