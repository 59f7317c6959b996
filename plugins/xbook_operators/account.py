"""The tasks that are mapped over accounts."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowRescheduleException

from xbook_operators.mapping import wait_for_previous_step
from xbook_operators.task import edition_of, inline_run_of, task_store

if TYPE_CHECKING:
    from airflow.sdk import Context

_AT_ONCE_WITHOUT_A_POOL = 4


class _AccountOperator(BaseOperator):
    template_fields = ("handle",)

    def __init__(self, *, handle: str, **kwargs: Any) -> None:
        super().__init__(**{"map_index_template": "{{ task.handle }}", **kwargs})
        self.handle = handle


class ScrapeOperator(_AccountOperator):
    """Writes one account's raw file. A long wait frees the worker; with `waits` off, the edition goes on instead."""

    def __init__(self, *, waits: bool = True, **kwargs: Any) -> None:
        # Airflow never starts a task whose pool is missing, so whoever creates the pool names it.
        pool = os.environ.get("XBOOK_POOL", "").strip()
        pacing: dict[str, Any] = {"pool": pool} if pool else {"max_active_tis_per_dag": _AT_ONCE_WITHOUT_A_POOL}
        super().__init__(**(pacing | kwargs))
        self.waits = waits

    def execute(self, context: Context) -> None:
        from xbook.sources.fetching.failures import ComeBackLater
        from xbook.sources.fetching.pace import Turn
        from xbook.stages.scrape import scrape_account

        # Each clear raises max_tries, and neither a retry nor a reschedule does.
        clearing = max(context["ti"].max_tries - (self.retries or 0), 0)
        turn = Turn(context["run_id"], clearing, can_reschedule=self.waits)
        try:
            with task_store(context) as store:
                scrape_account(store, edition_of(context), self.handle, refetch=context["params"]["refetch"], turn=turn)
                if inline_run_of(context):
                    from xbook.stages.analyze import begin_analysis

                    begin_analysis(store, edition_of(context), self.handle)
        except ComeBackLater as wait:
            raise AirflowRescheduleException(wait.at) from None  # type: ignore[no-untyped-call]


class AnalyzeOperator(_AccountOperator):
    """Stores the posts of one account's raw file, and their analysis."""

    def execute(self, context: Context) -> None:
        from xbook.stages.analyze import analyze_account

        wait_for_previous_step(context)
        with task_store(context) as store:
            analyze_account(store, edition_of(context), self.handle)
