"""Takes a published edition to the library and to each channel. A failure of one neither stops nor repeats another."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from xbook.book.edition import Book
from xbook.book.wording import date_range
from xbook.config.calendar import days_of, is_anthology
from xbook.config.delivery import Channel
from xbook.config.settings import Config
from xbook.errors import TransientError, XbookError
from xbook.memory.drafts import published_book
from xbook.render.library import rebuild_library
from xbook.stages.deliver.channel import Issue, Notice, NoticeKind
from xbook.stages.deliver.ledger import Entry
from xbook.stages.deliver.sending import send_once
from xbook.storage.artifacts import book_folder
from xbook.storage.database import Database
from xbook.storage.store import Store

_NOTICES = {
    "held": "is held for review, and will follow if it is approved",
    "empty": "is not coming: there was nothing to tell",
}

log = logging.getLogger(__name__)


def deliver_edition(store: Store, edition: str, *, run_id: str | None = None) -> None:
    """With no `run_id`, as after an approval, the edition's latest run says whether this is a backfill."""
    config = planned_config(store.db, edition)
    issue, is_backfill = _issue(store, config, edition), _is_backfill(store.db, edition, run_id)

    def send(channel: Channel) -> None:
        entry = Entry(store.db, edition, channel, "edition", issue.book.revision.number)
        with entry.alone():
            reason = "A backfill sends nothing." if is_backfill else None
            if not config.delivery.revisions and (earlier := entry.other_revision_left):
                reason = f"Revision {earlier} was sent."
            if reason is None:
                send_once(store, config, entry, issue)
            elif entry.status is None:
                entry.record("skipped", reason)

    _on_each(store, edition, config.delivery.channels, send)


def deliver_on_request(store: Store, config: Config, edition: str, channels: Sequence[Channel], *, again: bool) -> None:
    """Sends the current revision where it has not gone, or with `again` where it has too."""
    issue = _issue(store, config, edition)

    def send(channel: Channel) -> None:
        entry = Entry(store.db, edition, channel, "edition", issue.book.revision.number)
        with entry.alone():
            send_once(store, config, entry, issue, again=again)

    _on_each(store, edition, channels, send)


def send_notice(store: Store, edition: str, kind: NoticeKind, *, run_id: str | None = None) -> None:
    """A notice that fails is a warning, since the edition's own tasks must go on."""
    db, config = store.db, planned_config(store.db, edition)
    if not config.delivery.notices or _is_backfill(db, edition, run_id) or published_book(db, edition):
        return
    which = "the anthology of " * is_anthology(edition) + date_range(*days_of(edition))
    notice = Notice(kind, f"{config.book_settings.title}, {which}, {_NOTICES[kind]}.")
    for channel in config.delivery.channels:
        entry = Entry(db, edition, channel, kind, 0)
        try:
            with entry.alone():
                send_once(store, config, entry, notice)
        except XbookError as error:
            log.warning("The notice did not go by %s. %s", channel, error)


def planned_config(db: Database, edition: str) -> Config:
    """Also of an edition past retention, whose book stands."""
    stored = db.value("SELECT (plan -> 'config')::text FROM editions WHERE edition = %s", [edition])
    if stored is None:
        raise XbookError(f"Edition {edition} has not been made. Run it first.")
    return Config.model_validate_json(stored)


def _issue(store: Store, config: Config, edition: str) -> Issue:
    book, key = published_book(store.db, edition), f"{book_folder(edition)}/book.json"
    if book is None:
        raise XbookError(f"Edition {edition} is not published. Approve it, or clear the task publish.")
    # It is copied last, so with it the link leads to a whole book. Another run may be copying it now.
    if _revision_in(store.artifacts.read(key)) != (number := book.revision.number):
        raise TransientError(
            f"{store.artifacts.location(key)} is missing, or is not revision {number}. Clear the task publish."
        )
    return Issue(book, config.delivery.base_url or "")


def _revision_in(book_json: bytes | None) -> int | None:
    try:
        return Book.model_validate_json(book_json or b"").revision.number
    except ValueError:
        return None


def _is_backfill(db: Database, edition: str, run_id: str | None) -> bool:
    select = "SELECT backfill FROM runs WHERE edition = %s ORDER BY run_id IS DISTINCT FROM %s, started_at DESC"
    return bool(db.value(select, [edition, run_id]))


def _on_each(store: Store, edition: str, channels: Sequence[Channel], send: Callable[[Channel], None]) -> None:
    steps: dict[str, Callable[[], None]] = {"library": partial(rebuild_library, store, only_changed=True)}
    steps |= {channel: partial(send, channel) for channel in channels}
    failures: dict[str, XbookError] = {}
    for name, step in steps.items():
        try:
            step()
        except XbookError as error:
            failures[name] = error
    if failures:
        may_pass = any(isinstance(error, TransientError) for error in failures.values())
        raise (TransientError if may_pass else XbookError)(
            f"Edition {edition} is published, but not fully delivered.\n"
            + "".join(f"{name}: {error}\n" for name, error in failures.items())
            + f"To try the rest again, clear the task deliver, or run `xbook deliver {edition}`."
        )
