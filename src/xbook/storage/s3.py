"""Clients for S3, and what their failures mean. boto3 is an extra, and loads only here."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from xbook.errors import TransientError, XbookError

S3Clients = Callable[[str], Any]
"""Makes a boto3 client from the id of an Airflow connection."""

NOT_INSTALLED = "S3 needs packages that are not installed. Install xbook again with its extra, as xbook[s3]."

# Airflow retries the task, so a long wait here would only hold a worker.
CLIENT_SETTINGS: dict[str, Any] = {
    "connect_timeout": 10,
    "read_timeout": 60,
    "retries": {"mode": "standard", "total_max_attempts": 3},
}

_REFUSED = {"401", "403", "400"}


def client_from_environment(connection_id: str) -> Any:
    """With no Airflow to ask, boto3 reads AWS_* variables, its profiles and the machine's role."""
    import boto3
    from botocore.config import Config

    return boto3.Session().client("s3", config=Config(**CLIENT_SETTINGS))


@contextmanager
def explained(action: str, connection_id: str) -> Iterator[None]:
    """Gives a failure's code alone: the server's words can hold a key's id, and the client's a proxy's password."""
    try:
        from botocore import exceptions
    except ImportError:
        raise XbookError(NOT_INSTALLED) from None
    # At DEBUG, botocore logs session tokens and whole files.
    logging.getLogger("botocore").setLevel(logging.WARNING)
    settings = f"the connection {connection_id} or, for a command, the AWS_* variables"
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code") or "no code"
        status = str(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
        if code == "NoSuchBucket":
            raise XbookError(
                f"Cannot {action}: there is no such bucket. Create it, or check the endpoint in {settings}."
            ) from None
        if status in _REFUSED and code not in ("RequestTimeout", "ExpiredToken", "IncompleteBody", "BadDigest"):
            raise XbookError(
                f"Cannot {action}: S3 refused ({code}). Check the keys and region in {settings}, "
                "and that they may list the bucket, and get, put and delete its objects."
            ) from None
        raise TransientError(f"Cannot {action}: S3 failed ({code}). Check the service, then run again.") from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError, exceptions.ProfileNotFound):
        raise XbookError(f"Cannot {action}: there are no credentials. Give them in {settings}.") from None
    except (exceptions.ParamValidationError, ValueError):
        raise XbookError(f"Cannot {action}: an address is malformed. Check it, and {settings}.") from None
    except exceptions.BotoCoreError as error:
        raise TransientError(
            f"Cannot {action}: S3 is out of reach ({type(error).__name__}). "
            f"Check the service, and the endpoint in {settings}, then run again."
        ) from None
