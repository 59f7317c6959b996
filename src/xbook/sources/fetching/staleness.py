"""Tells a source that has gone stale from a quiet day."""

import logging
from collections.abc import Callable, Sequence
from datetime import timedelta

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.config.settings import Config
from xbook.posts import handle_key
from xbook.sources.files.drafts import Setting
from xbook.sources.files.origin import PostFiles
from xbook.sources.files.recognition import drafts_in
from xbook.sources.rows import Fault
from xbook.storage.database import Database
from xbook.storage.places import Places

STALE_AFTER = timedelta(days=4)
"""Longer than a long weekend."""

log = logging.getLogger(__name__)


def warn_of_stale_files(config: Config, window: Window, places: Places) -> None:
    """Reads the files once more, so it is for a window with no posts."""
    setting = Setting(config.source)
    with PostFiles(config, places).opened() as files:
        drafts = (draft for file in files for draft in drafts_in(file, setting))
        newest = max((draft.posted_at for draft in drafts if not isinstance(draft, Fault)), default=None)
    if newest and window.end - newest > STALE_AFTER:
        log.warning(
            "The source looks stale: the newest post from any account is of %s, %d days before the edition. "
            "Check that the files are still being updated, and the edition's date.",
            f"{newest:%Y-%m-%d}",
            (window.end - newest).days,
        )


def warn_of_stale_networks(
    db: Database,
    edition: str,
    window: Window,
    accounts: Sequence[Account],
    has_posted: Callable[[Account, Window], bool],
) -> None:
    """Once every account is read and none has a post, asks about the days before, until one has."""
    rows = {row.handle_key: row for row in db.rows("SELECT * FROM fetches WHERE edition = %s", [edition])}
    fetches = [(account, rows.get(handle_key(account.handle))) for account in accounts]
    if not all(row and row.status in ("quiet", "private", "not_found") for _, row in fetches):
        return
    quiet = [(account, row) for account, row in fetches if row and row.status == "quiet"]
    before = Window(start=window.end - STALE_AFTER, end=window.start)
    for account, row in quiet:
        posted = row.posted_lately
        if posted is None:
            posted = has_posted(account, before)
            update = "UPDATE fetches SET posted_lately = %s WHERE edition = %s AND handle_key = %s"
            db.execute(update, [posted, edition, row.handle_key])
        if posted:
            return
    if quiet:
        log.warning(
            "The source looks stale: no account has posted in the %d days up to the edition. "
            "Check that the accounts are still in use, and the API's address.",
            STALE_AFTER.days,
        )
