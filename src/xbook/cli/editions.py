"""Which editions a command makes."""

from datetime import UTC, date, datetime, timedelta

from xbook.config.calendar import newest_closed_edition, window_of
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.sources.extent import newest_full_window
from xbook.sources.fetching.requirements import require_accounts, require_closing, require_token, uses_x
from xbook.storage.endpoints import find_endpoint, no_connections

MAX_EDITIONS = 3660


def editions_to_run(config: Config, first: date | None, last: date | None) -> list[str]:
    if last and not first:
        raise InputError("--to needs --date, which gives the first edition.")
    if config.source.files:
        first = first or newest_full_window(config)
    else:
        now = datetime.now(UTC)
        first = first or newest_closed_edition(now, config.schedule)
        _require_fetchable(config, last or first, now)
    days = ((last or first) - first).days + 1
    if days < 1:
        raise InputError(f"--to {last} is before --date {first}. Swap them.")
    if days > MAX_EDITIONS:
        raise InputError(f"That is {days:,} editions, over the limit of {MAX_EDITIONS:,} for one run. Check the dates.")
    return [str(first + timedelta(days=offset)) for offset in range(days)]


def _require_fetchable(config: Config, newest: date, now: datetime) -> None:
    """`plan` checks as much, but only once Postgres and Airflow have started."""
    require_accounts(config)
    if uses_x(config):
        require_token(find_endpoint("x", no_connections))
    require_closing(str(newest), window_of(newest, config.schedule), by=now)
