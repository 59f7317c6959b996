"""What the review page needs of Airflow's API server: its users, its connections and its runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.base_auth_manager import ResourceMethod
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.configuration import conf
from airflow.models import Connection, DagModel, DagRun, TaskInstance
from airflow.utils.session import create_session
from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from xbook.config.loading import load_identity
from xbook.config.settings import Identity
from xbook.review.web.access import Visitor
from xbook.storage.migrations import require_current_schema
from xbook.storage.ownership import require_one_book, require_own_database
from xbook.storage.store import Store
from xbook_operators.connections import book_store


class AirflowHost:
    def __init__(self, own_name: str | None) -> None:
        self._own_name = own_name
        self.secret: str = conf.get_mandatory_value("api", "secret_key")

    @property
    def identity(self) -> Identity:
        return Identity(name=self._own_name) if self._own_name else load_identity()

    async def visitor(self, request: Request) -> Visitor | None:
        try:
            user = await get_user(request, None, await bearer_scheme(request))
        except HTTPException:
            return None
        return await run_in_threadpool(_with_rights, user, self.identity.dag_id("daily"))

    def login_url(self) -> str:
        return get_auth_manager().get_url_login()

    @contextmanager
    def open_store(self) -> Iterator[Store]:
        with book_store(self._own_name, Connection.get_connection_from_secrets) as store:
            require_current_schema(store.db)
            require_own_database(store.db, self.identity.name)
            require_one_book(store)
            yield store

    def will_publish(self, run_ids: Sequence[str]) -> bool:
        dag_ids = [self.identity.dag_id(job) for job in ("daily", "anthology")]
        waiting = (
            select(TaskInstance.id)
            .join(TaskInstance.dag_run)
            .join(DagModel, DagModel.dag_id == TaskInstance.dag_id)
            .where(TaskInstance.dag_id.in_(dag_ids), TaskInstance.run_id.in_(run_ids))
            .where(TaskInstance.task_id == "publish", TaskInstance.state.is_(None))
            .where(DagRun.state == "running", DagModel.is_paused.is_(False))
        )
        with create_session() as session:
            return session.scalar(waiting.limit(1)) is not None


def _with_rights(user: BaseUser, dag_id: str) -> Visitor:
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))

    def may(method: ResourceMethod) -> bool:
        return get_auth_manager().is_authorized_dag(method=method, details=details, user=user)

    return Visitor(user.get_name(), may_read=may("GET"), may_decide=may("PUT"))
