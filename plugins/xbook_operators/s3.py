"""S3 clients from Airflow's connections, through the amazon provider."""

from collections.abc import Callable
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from xbook.errors import XbookError
from xbook.storage.s3 import CLIENT_SETTINGS, NOT_INSTALLED, client_from_environment


def s3_client(connection_id: str, find: Callable[[str], Any] | None = None) -> Any:
    """`find` looks a connection up outside a task."""
    try:
        connection = (find or Connection.get)(connection_id)
    except AirflowNotFoundException:
        return client_from_environment(connection_id)
    try:
        from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook
    except ImportError:
        raise XbookError(NOT_INSTALLED) from None
    settings = CLIENT_SETTINGS | connection.extra_dejson.get("config_kwargs", {})
    return AwsBaseHook(connection_id, client_type="s3", config=settings).get_conn()
