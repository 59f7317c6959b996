"""What the review page needs of Airflow's API server: its users, its connections and its runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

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
from xbook.review.web.access import Visitor
from xbook.storage.store import Store, open_store
from xbook_operators.task import database_arguments, service_connection


class AirflowHost:
    def __init__(self) -> None:
        self.secret: str = conf.get_mandatory_value("api", "secret_key")

    async def visitor(self, request: Request) -> Visitor | None:
        try:
            user = await get_user(request, None, await bearer_scheme(request))
        except HTTPException:
            return None
        return await run_in_threadpool(_with_rights, user)

    def login_url(self) -> str:
        return get_auth_manager().get_url_login()

    def open_store(self) -> AbstractContextManager[Store]:
        find = Connection.get_connection_from_secrets
        return open_store(database_arguments(find), partial(service_connection, find=find))

    def will_publish(self, run_ids: Sequence[str]) -> bool:
        waiting = (
            select(TaskInstance.id)
            .join(TaskInstance.dag_run)
            .join(DagModel, DagModel.dag_id == TaskInstance.dag_id)
            .where(TaskInstance.dag_id == _dag_id(), TaskInstance.run_id.in_(run_ids))
            .where(TaskInstance.task_id == "publish", TaskInstance.state.is_(None))
            .where(DagRun.state == "running", DagModel.is_paused.is_(False))
        )
        with create_session() as session:
            return session.scalar(waiting.limit(1)) is not None


def _dag_id() -> str:
    return load_identity().dag_id("daily")


def _with_rights(user: BaseUser) -> Visitor:
    dag_id = _dag_id()
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))

    def may(method: ResourceMethod) -> bool:
        return get_auth_manager().is_authorized_dag(method=method, details=details, user=user)

    return Visitor(user.get_name(), may_read=may("GET"), may_decide=may("PUT"))
