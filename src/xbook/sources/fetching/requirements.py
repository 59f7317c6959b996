"""What must hold before anything is fetched. `xbook run` and `plan` both check it."""

import re
from datetime import datetime, timedelta

from xbook.config.calendar import Window
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.storage.endpoints import Endpoint

SETTLING = timedelta(seconds=30)
"""A network takes a moment to show the last posts of a window."""

_OR_FILES = "To read files instead, name them with --posts, or in source.files."


def uses_x(config: Config) -> bool:
    return bool(config.source.x.list) or any(account.network == "x" for account in config.target_accounts)


def require_accounts(config: Config) -> None:
    if not (config.target_accounts or config.source.x.list):
        raise InputError(
            "No accounts to fetch. List them under target_accounts in the config, or name an X list in "
            f"source.x.list. {_OR_FILES}"
        )


def require_token(x: Endpoint) -> str:
    if not x.secret:
        raise InputError(
            "The X API needs a token. Set X_BEARER_TOKEN, or the password of the Airflow connection xbook_x. "
            + _OR_FILES
        )
    token = re.sub(r"(?i)^bearer\s+", "", x.secret.strip().strip("\"'"))
    # The HTTP library would refuse it too, and print it in its complaint.
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("The X token holds a space or an unusual character. Copy it into X_BEARER_TOKEN again.")
    return token


def require_closing(edition: str, window: Window, by: datetime) -> None:
    if window.end > by:
        raise InputError(
            f"Edition {edition} cannot be fetched yet: its window closes on {window.end:%Y-%m-%d at %H:%M} UTC. "
            "Run it after that, or name an earlier edition."
        )
