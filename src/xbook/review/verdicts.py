"""A reviewer's decision, bound to the content that it was made on."""

from datetime import datetime
from typing import Literal

from xbook.errors import InputError
from xbook.memory.drafts import standing
from xbook.memory.snapshots import edition_lock
from xbook.stages.deliver import deliver_edition
from xbook.stages.publish import publish_edition, require_true_quotes
from xbook.storage.store import Store

Verdict = Literal["approved", "rejected"]

_SHORTEST_HASH = 8


def record_verdict(
    store: Store,
    edition: str,
    verdict: Verdict,
    reviewer: str,
    reason: str | None = None,
    content: str | None = None,
) -> None:
    """`content` is the start of the hash of the draft that the reviewer read."""
    db = store.db
    with db.transaction(lock=edition_lock(edition)):
        if not db.value("SELECT 1 FROM drafts WHERE edition = %s", [edition]):
            raise InputError(f"Edition {edition} has no draft. `xbook review list` shows those that wait.")
        draft = standing(store, edition)
        content_hash = draft.book.content_hash
        if content is not None and not (len(content) >= _SHORTEST_HASH and content_hash.startswith(content)):
            raise InputError(f"Edition {edition} is no longer the draft {content}. Read the new draft first.")
        if draft.state == "published":
            if verdict == "rejected":
                raise InputError(f"Edition {edition} is already published. Run it again to make a revision.")
            return
        if verdict == "approved":
            require_true_quotes(db, draft.book)
        db.execute(
            "INSERT INTO verdicts (edition, content_hash, verdict, reviewer, reason) VALUES (%s, %s, %s, %s, %s)",
            [edition, content_hash, verdict, reviewer, reason],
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
