"""The time inside one of X's ids."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(2010, 11, 4, 1, 42, 54, 657_000, tzinfo=UTC)


def time_of(post_id: str) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(post_id) >> 22)
