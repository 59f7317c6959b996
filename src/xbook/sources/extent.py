"""Which days the input files cover."""

from collections import Counter
from datetime import date
from pathlib import Path

from xbook.config.calendar import DAY, newest_closed_edition, window_of
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.posts import handle_key
from xbook.sources.files import entries, list_files
from xbook.sources.rows import Fault
from xbook.sources.scans import refuse_faults


def newest_full_window(config: Config) -> date:
    """The newest window with posts that lies wholly within the files. Failing that, their fullest."""
    followed = {handle_key(account.handle) for account in config.target_accounts}
    posts: Counter[date] = Counter()
    faults, earliest, latest = [], None, None
    for entry in entries(list_files(map(Path, config.source.files))):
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
