"""Spares a throwaway Airflow the work that only a lasting one needs."""

import logging
from typing import Any

from sqlalchemy import Engine, event

log = logging.getLogger(__name__)


def never_wait_for_the_disk() -> None:
    @event.listens_for(Engine, "connect")
    def unsynced(connection: Any, _record: object) -> None:
        connection.cursor().execute("PRAGMA synchronous = OFF")


def build_only_current_task_api() -> None:
    """Airflow builds its task API once for each past version, which takes seconds. No client here is old."""
    from airflow.api_fastapi.execution_api import versions
    from airflow.api_fastapi.execution_api.routes import execution_api_router as router
    from airflow.sdk.execution_time.supervisor import in_process_api_server
    from cadwyn import HeadVersion, Version, VersionBundle

    every_version, every_route = versions.bundle, router.routes
    try:
        versions.bundle = VersionBundle(HeadVersion(), Version(every_version.versions[0].value))
        router.routes = [route for route in every_route if "_CADWYN_DELETED_ROUTE" not in getattr(route, "tags", ())]
        _ = in_process_api_server().transport
    except Exception:  # This leans on internals, and a release that moves them should cost only time.
        log.warning("Building every version of the task API", exc_info=True)
        versions.bundle, router.routes = every_version, every_route
        in_process_api_server.cache_clear()
