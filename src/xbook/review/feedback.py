"""What a reviewer teaches: stories not to show, and stances that were misread."""

from typing import Literal, get_args

from xbook.book.edition import Book
from xbook.config.anthology import theme_of
from xbook.errors import InputError
from xbook.memory.claims import observe_stances
from xbook.memory.drafts import draft_as_seen, has_draft, published_book
from xbook.memory.facts import MEMORY_LOCK, derive_stances
from xbook.memory.feedback import Feedback, Kind, save_feedback, standing_feedback, withdraw_feedback
from xbook.memory.posts import load_posts
from xbook.memory.sensitive import from_x_api, withheld_claims
from xbook.memory.snapshots import edition_lock
from xbook.review.editing import OpenDraft
from xbook.storage.store import Store

__all__ = ["Feedback", "Kind", "Stance", "correct_stance", "give_feedback", "list_feedback", "undo_feedback"]

Stance = Literal["for", "against", "none"]


def give_feedback(
    store: Store,
    edition: str,
    chapter: int,
    kind: Kind,
    reviewer: str,
    note: str | None = None,
    *,
    published: bool = False,
    content: str | None = None,
) -> int:
    """On a chapter of the edition's draft, which then loses the story, or of its published book, which stands.

    `content` is the hash of the book that the reviewer read.
    """
    if kind not in get_args(Kind):
        raise InputError(f"{kind!r} is no kind of feedback. Give never or not_today.")
    if kind == "not_today" and theme_of(edition):
        raise InputError(
            f"Anthology {edition} tells only this story, so it cannot be made without it. "
            "Drop a chapter of its draft, or reject the draft."
        )
    with store.db.transaction(lock=edition_lock(edition)):
        current = published_book(store.db, edition)
        published = published or bool(current and current.content_hash == content)
        book = _book(store, edition, content, current, published=published)
        named = next((entry for entry in book.chapters if entry.number == chapter), None)
        if named is None:
            numbers = ", ".join(str(entry.number) for entry in book.chapters) or "none"
            raise InputError(f"Edition {edition} has no chapter {chapter}. Its chapters are: {numbers}.")
        feedback_id = save_feedback(store.db, edition, named, kind, reviewer, note or None)
    if not current or current.content_hash != book.content_hash:
        OpenDraft(store, edition, reviewer, book.content_hash).drop_story(named.theme_id)
    return feedback_id


def list_feedback(store: Store) -> list[Feedback]:
    """What stands, oldest first."""
    return standing_feedback(store.db)


def undo_feedback(store: Store, feedback_id: int) -> None:
    if not withdraw_feedback(store.db, feedback_id):
        raise InputError(f"No feedback {feedback_id} stands. `xbook feedback list` shows the ids.")


def correct_stance(store: Store, post_id: str, claim_id: str, stance: Stance, reviewer: str) -> None:
    """Outranks every other reading of the post, and teaches the claim for editions planned from now on."""
    db = store.db
    if stance not in get_args(Stance):
        raise InputError(f"{stance!r} is no stance. Give for, against or none.")
    with db.transaction(lock=MEMORY_LOCK):
        claim = db.value("SELECT coalesce(merged_into, claim_id) FROM claims WHERE claim_id = %s", [claim_id])
        if claim is None:
            raise InputError(f"There is no claim {claim_id!r}. The view xbook.claims lists them.")
        post = load_posts(db, [post_id]).get(post_id)
        if post is None:
            raise InputError(f"Post {post_id} is not stored, or its text has expired.")
        if not post.text:
            raise InputError(f"Post {post_id} holds no words of @{post.handle}'s own, so it takes no side.")
        if claim in withheld_claims(db) and from_x_api(db, [post_id]):
            raise InputError(
                f"Claim {claim} is sensitive and post {post_id} is from the X API, so no stance of it is stored. "
                "docs/terms.md explains source.x.store_sensitive_stances."
            )
        observe_stances(
            db,
            claim_id=claim,
            source="reviewer",
            judged_by=reviewer,
            account_id=db.value("SELECT account_id FROM posts WHERE post_id = %s", [post_id]),
            posts=[post],
            found={post_id: (stance, 1.0)},
        )
        derive_stances(db, [claim])


def _book(store: Store, edition: str, content: str | None, current: Book | None, *, published: bool) -> Book:
    if not published and (content or has_draft(store.db, edition)):
        return draft_as_seen(store, edition, content).book
    if current:
        return current
    raise InputError(f"Edition {edition} has no {'' if published else 'draft and no '}published book.")
