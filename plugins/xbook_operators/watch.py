"""The task that looks for what someone should be told of."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from airflow.sdk import BaseOperator

from xbook_operators.deployment import deployment_of
from xbook_operators.task import task_store

if TYPE_CHECKING:
    from airflow.sdk import Context


class WatchOperator(BaseOperator):
    """Alerts of a late book, a waiting review, a stale source, a near budget, and failures not yet told of."""

    def execute(self, context: Context) -> None:
        from airflow.sdk.observability import stats

        from xbook.operations.alerts import TITLES, raise_alerts
        from xbook.operations.statistics import record_silent_failures
        from xbook.operations.watching import matters
        from xbook_operators.notifying import require_notifiers_load, send_alert

        # By the clock: a run that is cleared or backfilled must not tell of what was late long ago.
        now, deployment = datetime.now(UTC), deployment_of(context)
        with task_store(context) as store:
            ask = context["ti"].get_task_states
            record_silent_failures(store.db, lambda dag_id, runs: ask(dag_id=dag_id, run_ids=runs), now)
            found = matters(store, deployment.identity.schedule, now)
            raise_alerts(store.db, found, partial(send_alert, context), now)
            for kind in TITLES:
                stats.gauge(f"xbook.{self.dag_id}.{kind}", sum(matter.kind == kind for matter in found))
            # Last, so that the notifiers that do load have had their alerts.
            require_notifiers_load(deployment)
