"""Times and ids as a person or a model types them."""

import re
from datetime import UTC, datetime, timedelta

from xbook.errors import InputError

BEHIND_NOW = timedelta(seconds=15)
"""X refuses an end_time within ten seconds of its own clock."""

_DATE_FIRST = re.compile(r"\d{4}-\d\d-\d\d")


def parse_time(name: str, value: str | datetime) -> datetime:
    """UTC where no zone is given. A time that is not understood is refused, never left out of the request."""
    try:
        if isinstance(value, str):
            text = value.strip().upper().removesuffix(" UTC")
            value = datetime.fromisoformat(text if _DATE_FIRST.match(text) else "")
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} is {str(value)[:40]!r}, which is not a time. Write it as 2020-10-14T09:30Z."
        ) from None


def parse_id(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,19}", value.strip()):
        raise InputError(f"{value[:40]!r} is not the id of an X post. Give the number at the end of its address.")
    return value.strip()
