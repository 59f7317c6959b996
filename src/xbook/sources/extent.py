"""Which days the input files cover."""

from collections import Counter
from datetime import date
from pathlib import Path

from xbook.config.calendar import DAY, newest_closed_edition, window_of
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.posts import handle_key
from xbook.sources.files.authors import Authors, Name
from xbook.sources.files.drafts import Setting
from xbook.sources.files.origin import PostFiles
from xbook.sources.files.recognition import drafts_in
from xbook.sources.rows import Fault
from xbook.sources.scans import refuse_faults


def newest_full_window(config: Config) -> date:
    """The newest window with posts that lies wholly within the files. Failing that, their fullest."""
    with PostFiles(config).opened() as files:
        return _newest_in(files, config)


def _newest_in(files: list[Path], config: Config) -> date:
    followed = {handle_key(account.handle) for account in config.target_accounts}
    setting, authors = Setting(config.source), Authors(followed, limited=True)
    by_author: Counter[tuple[Name, date]] = Counter()
    faults, earliest, latest = [], None, None
    for draft in (draft for file in files for draft in drafts_in(file, setting)):
        if isinstance(draft, Fault):
            faults.append(draft.message)
            continue
        authors.see(draft)
        moment = draft.posted_at
        earliest, latest = min(moment, earliest or moment), max(moment, latest or moment)
        # A row with an id may be a followed account's under another handle.
        if not followed or draft.network_id or handle_key(draft.handle) in followed:
            by_author[(draft.handle, draft.network_id), newest_closed_edition(moment, config.schedule) + DAY] += 1
    renamed, posts = authors.renamed(), Counter[date]()
    for (name, day), count in by_author.items():
        if not followed or handle_key(renamed.get(name, name[0])) in followed:
            posts[day] += count
    if not (posts and earliest and latest):
        refuse_faults(faults)
        whose = " by the target_accounts" if earliest else ""
        raise InputError(f"The files hold no posts{whose}. Check --posts or source.files.")
    windows = {day: window_of(day, config.schedule) for day in posts}
    full = [day for day, window in windows.items() if earliest <= window.start and window.end <= latest]
    return max(full) if full else max(posts, key=lambda day: (posts[day], day))
