"""What every task needs: the store, the run's edition, and Airflow's reading of a failure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from xbook.errors import NothingToPublish, TransientError, XbookError
from xbook_operators.connections import book_store
from xbook_operators.deployment import deployment_of

if TYPE_CHECKING:
    from airflow.sdk import Context

    from xbook.config.settings import Config
    from xbook.operations.statistics import Try
    from xbook.storage.kept_connections import KeptConnections
    from xbook.storage.store import Store

PLAN_TASK_ID = "plan"
EDITION_KEY = "edition"
_KEPT_EDITION = "xbook_edition"
_INLINE_RUN = "xbook_inline_run"


@dataclass
class InlineRun:
    """What the tasks of `xbook run` share. They run in one process, and none is ever cleared."""

    connections: KeptConnections
    edition: str | None = None

    def enter(self, context: Context) -> None:
        cast(dict[str, Any], context).update({_INLINE_RUN: self, _KEPT_EDITION: self.edition})

    def leave(self, context: Context) -> None:
        self.edition = cast(dict[str, str | None], context).get(_KEPT_EDITION)


def inline_run_of(context: Context) -> InlineRun | None:
    return cast(dict[str, InlineRun], context).get(_INLINE_RUN)


@contextmanager
def task_store(context: Context) -> Iterator[Store]:
    """Opens the store. Inside it, an error that a retry cannot mend fails the task at once."""
    try:
        with own_store(context) as store:
            # The tables of tokens and paid reads take it as a column's default.
            store.db.execute("SELECT set_config('xbook.try_id', %s, false)", [try_of(context).try_id])
            yield store
    except TransientError:
        raise
    except NothingToPublish as reason:
        context["reason"] = str(reason)  # Airflow gives callbacks no exception for a skip.
        raise AirflowSkipException(str(reason)) from reason
    except XbookError as error:
        raise AirflowFailException(str(error)) from error


@contextmanager
def own_store(context: Context) -> Iterator[Store]:
    from xbook.storage.migrations import require_current_schema
    from xbook.storage.ownership import require_own_database

    deployment, inline = deployment_of(context), inline_run_of(context)
    with book_store(deployment.own_name, kept=inline.connections if inline else None) as store:
        require_current_schema(store.db)
        require_own_database(store.db, deployment.identity.name)
        yield store


def claimed_config(store: Store, context: Context) -> Config:
    """The book's config, once it is certain that the database and the folder are no other book's."""
    from xbook.storage.ownership import claim_store

    config = deployment_of(context).load_config()
    claim_store(store, config.name, config.storage)
    return config


def cause_of(error: BaseException) -> BaseException:
    """Our own error, where `task_store` put it inside one of Airflow's."""
    return error.__cause__ if isinstance(error.__cause__, XbookError) else error


def try_of(context: Context) -> Try:
    from xbook.operations.statistics import Try

    instance = context["ti"]
    map_index = -1 if instance.map_index is None else instance.map_index
    return Try(instance.dag_id, instance.run_id, instance.task_id, map_index, instance.try_number)


def edition_of(context: Context) -> str:
    """Pulled here, since an operator argument would make `plan` a direct upstream of every task."""
    if not (edition := known_edition(context)):
        raise AirflowFailException("This run has no edition yet. Clear `plan` with its downstream.")
    return edition


def known_edition(context: Context) -> str | None:
    """Kept in the context, so that the task's callback need not ask Airflow again."""
    kept = cast(dict[str, str | None], context)
    if not kept.get(_KEPT_EDITION) and PLAN_TASK_ID in context["dag"].task_dict:
        kept[_KEPT_EDITION] = context["ti"].xcom_pull(task_ids=PLAN_TASK_ID, key=EDITION_KEY, map_indexes=-1)
    return kept.get(_KEPT_EDITION)
