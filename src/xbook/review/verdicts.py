"""A reviewer's decision, bound to the content that it was made on."""

from datetime import datetime
from typing import Literal, NamedTuple

from xbook.book.edition import Book
from xbook.errors import InputError
from xbook.memory.drafts import StaleDraft, draft_as_seen
from xbook.memory.snapshots import edition_lock
from xbook.stages.deliver import deliver_edition
from xbook.stages.publish import publish_edition, require_true_quotes
from xbook.storage.store import Store

Verdict = Literal["approved", "rejected"]


class Decision(NamedTuple):
    verdict_id: int
    content_hash: str
    verdict: Verdict
    reviewer: str
    reason: str | None
    decided_at: datetime


def decisions_on(store: Store, edition: str) -> list[Decision]:
    """On any of the edition's drafts, the latest first."""
    select = f"SELECT {', '.join(Decision._fields)} FROM verdicts WHERE edition = %s ORDER BY verdict_id DESC"
    return [Decision(*row) for row in store.db.rows(select, [edition])]


def standing_decision(store: Store, book: Book) -> Decision | None:
    return next((each for each in decisions_on(store, book.edition) if each.content_hash == book.content_hash), None)


def record_verdict(
    store: Store,
    edition: str,
    verdict: Verdict,
    reviewer: str,
    reason: str | None = None,
    content: str | None = None,
    replaces: int | None = None,
) -> None:
    """`content` is the start of the hash that the reviewer read, and `replaces` the verdict on it that they saw."""
    db = store.db
    with db.transaction(lock=edition_lock(edition)):
        draft = draft_as_seen(store, edition, content)
        if draft.state == "published":
            if verdict == "rejected":
                raise InputError(f"Edition {edition} is already published. Run it again to make a revision.")
            return
        first = standing_decision(store, draft.book)
        if first and first.reviewer != reviewer and first.verdict_id != replaces:
            raise StaleDraft(
                f"{first.reviewer} has {first.verdict} this draft{f' ({first.reason})' if first.reason else ''}. "
                f"To overrule that, decide again on the review page, or add --replaces {first.verdict_id}."
            )
        if verdict == "approved":
            require_true_quotes(db, draft.book)
        else:
            # A rejection ends the scheduled run, so a later approval has none to leave publishing to.
            db.execute("UPDATE editions SET embargo_until = NULL WHERE edition = %s", [edition])
        db.execute(
            "INSERT INTO verdicts (edition, content_hash, verdict, reviewer, reason) VALUES (%s, %s, %s, %s, %s)",
            [edition, draft.book.content_hash, verdict, reviewer, reason],
        )


def embargo(store: Store, edition: str) -> datetime | None:
    """The publish time, if a scheduled run is still waiting for it."""
    select = "SELECT embargo_until FROM editions WHERE edition = %s AND embargo_until > now()"
    until: datetime | None = store.db.value(select, [edition])
    return until


def release(store: Store, edition: str) -> None:
    """Does what the DAG does after the gate. A run that gets there later finds nothing left to do."""
    publish_edition(store, edition)
    deliver_edition(store, edition)
