"""Which editions a command makes."""

from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from xbook.config.calendar import DAY, newest_closed_edition, window_of
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.posts import handle_key
from xbook.sources.files import Fault, entries, list_files
from xbook.sources.scans import refuse_faults

MAX_EDITIONS = 3660


def editions_to_run(config: Config, first: date | None, last: date | None) -> list[str]:
    if last and not first:
        raise InputError("--to needs --date, which gives the first edition.")
    if not config.source.files:
        raise InputError("No posts to read. Name files or folders with --posts, or in source.files.")
    files = list_files(map(Path, config.source.files))
    first = first or _newest_full_window(files, config)
    days = ((last or first) - first).days + 1
    if days < 1:
        raise InputError(f"--to {last} is before --date {first}. Swap them.")
    if days > MAX_EDITIONS:
        raise InputError(
            f"That is {days:,} editions, over the limit of {MAX_EDITIONS:,} for one run. Check the dates."
        )
    return [str(first + timedelta(days=offset)) for offset in range(days)]


def _newest_full_window(files: list[Path], config: Config) -> date:
    """The newest window with posts that lies wholly within the files. Failing that, their fullest."""
    followed = {handle_key(account.handle) for account in config.target_accounts}
    posts: Counter[date] = Counter()
    faults, earliest, latest = [], None, None
    for entry in entries(files):
        if isinstance(entry, Fault):
            faults.append(entry.message)
            continue
        moment = entry.post.posted_at
        earliest, latest = min(moment, earliest or moment), max(moment, latest or moment)
        if not followed or handle_key(entry.post.handle) in followed:
            posts[newest_closed_edition(moment, config.schedule) + DAY] += 1
    if not (posts and earliest and latest):
        refuse_faults(faults)
        whose = " by the target_accounts" if earliest else ""
        raise InputError(f"The files hold no posts{whose}. Check --posts or source.files.")
    windows = {day: window_of(day, config.schedule) for day in posts}
    full = [day for day, window in windows.items() if earliest <= window.start and window.end <= latest]
    return max(full) if full else max(posts, key=lambda day: (posts[day], day))
