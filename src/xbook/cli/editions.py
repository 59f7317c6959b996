"""Which editions a command makes."""

from datetime import date, timedelta

from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.sources.extent import newest_full_window

MAX_EDITIONS = 3660


def editions_to_run(config: Config, first: date | None, last: date | None) -> list[str]:
    if last and not first:
        raise InputError("--to needs --date, which gives the first edition.")
    if not config.source.files:
        raise InputError("No posts to read. Name files or folders with --posts, or in source.files.")
    first = first or newest_full_window(config)
    days = ((last or first) - first).days + 1
    if days < 1:
        raise InputError(f"--to {last} is before --date {first}. Swap them.")
    if days > MAX_EDITIONS:
        raise InputError(f"That is {days:,} editions, over the limit of {MAX_EDITIONS:,} for one run. Check the dates.")
    return [str(first + timedelta(days=offset)) for offset in range(days)]
