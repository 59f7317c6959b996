"""xbook review."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

import click

from xbook.cli.output import result, say
from xbook.cli.services import chapter_argument, edition_argument, opened_store
from xbook.memory.drafts import Standing, lost_drafts, standing
from xbook.review.correcting import correct_and_redraft
from xbook.review.editing import NOT_REWRITTEN, OpenDraft
from xbook.review.feedback import Stance
from xbook.review.queue import held_editions
from xbook.review.sheet import Sheet
from xbook.review.terminal import sheet_as_text
from xbook.review.verdicts import embargo, record_verdict, release
from xbook.storage.artifacts import book_folder, draft_folder
from xbook.storage.store import Store

_reason_option = click.option("--reason", help="Stored with the verdict.")
_content_option = click.option(
    "--content", metavar="HASH", help="Refuse unless the draft is still the one that `review list` showed."
)
_replaces_option = click.option(
    "--replaces", type=int, metavar="ID", help="Overrule this verdict of another reviewer on the same draft."
)


@click.group()
def review() -> None:
    """Read, change, approve and reject the editions that wait for a person."""


@review.command("list")
def list_held() -> None:
    """Show each held edition, and why it is held."""
    with opened_store() as store:
        entries = [*(describe_held(store, draft) for draft in held_editions(store)), *lost_drafts(store.db).values()]
    for entry in entries:
        result(entry)
    if not entries:
        say("No edition waits for review.")


@review.command()
@edition_argument
@_reason_option
@_content_option
@_replaces_option
def approve(edition: str, reason: str | None, content: str | None, replaces: int | None) -> None:
    """Approve an edition's draft, and publish it."""
    with opened_store() as store:
        record_verdict(store, edition, "approved", caller(), reason, content, replaces)
        if until := embargo(store, edition):
            result(f"{edition}: approved. Its scheduled run publishes it at {until:%H:%M} UTC.")
        else:
            release(store, edition)
            result(describe_published(store, edition))


@review.command()
@edition_argument
@_reason_option
@_content_option
@_replaces_option
def reject(edition: str, reason: str | None, content: str | None, replaces: int | None) -> None:
    """Reject an edition's draft, so that it is not published."""
    with opened_store() as store:
        record_verdict(store, edition, "rejected", caller(), reason, content, replaces)
    result(f"{edition}: rejected.")


@review.command()
@edition_argument
def show(edition: str) -> None:
    """Print the draft, with its scores and posts. Each piece has a number for `edit`."""
    with opened_store() as store:
        result(sheet_as_text(Sheet(store, edition)))


@review.command()
@edition_argument
@chapter_argument
@_content_option
def drop(edition: str, chapter: int, content: str | None) -> None:
    """Take a chapter out of the draft."""
    with _changing(edition, content) as draft:
        draft.drop(chapter)


@review.command()
@edition_argument
@chapter_argument
@_content_option
def restore(edition: str, chapter: int, content: str | None) -> None:
    """Undo a chapter's drop or edits."""
    with _changing(edition, content) as draft:
        draft.restore(chapter)


@review.command()
@edition_argument
@click.argument("piece")
@click.argument("text")
@_content_option
def edit(edition: str, piece: str, text: str, content: str | None) -> None:
    """Replace a PIECE that `show` numbers, such as 2.title or 2.7. Empty TEXT cuts it."""
    with _changing(edition, content) as draft:
        draft.edit(piece, text)


@review.command()
@edition_argument
@click.argument("post_id")
@click.argument("claim_id")
@click.argument("stance", type=click.Choice(get_args(Stance)))
@_content_option
def correct(edition: str, post_id: str, claim_id: str, stance: Stance, content: str | None) -> None:
    """Correct a post's stance on a claim, and make the draft again."""
    with _changing(edition, content) as draft:
        correct_and_redraft(draft, post_id, claim_id, stance)


@review.command("send-back")
@edition_argument
@chapter_argument
@click.option("--note", required=True, help="What should change.")
@_content_option
def send_back(edition: str, chapter: int, note: str, content: str | None) -> None:
    """Have the model revise a chapter. With no model, hold the edition with the note."""
    with _changing(edition, content) as draft:
        if not draft.send_back(chapter, note):
            say(NOT_REWRITTEN)


@contextmanager
def _changing(edition: str, content: str | None) -> Iterator[OpenDraft]:
    with opened_store() as store:
        yield OpenDraft(store, edition, caller(), content)
        draft = standing(store, edition)
        # Undoing a change can bring back content that already has its verdict.
        result(f"{edition}: {draft.state}." if draft.may_publish else describe_held(store, draft))


def caller() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def describe_published(store: Store, edition: str) -> str:
    return f"{edition}: published {store.artifacts.location(book_folder(edition))}/book.md"


def describe_held(store: Store, draft: Standing) -> str:
    edition = draft.book.edition
    reasons = draft.reasons if draft.state == "held" else ["A reviewer rejected this very content."]
    return "\n".join(
        [
            f"{edition}: {'held for review' if draft.state == 'held' else 'rejected'}",
            *(f"  - {reason}" for reason in reasons),
            f"  Draft:   {store.artifacts.location(draft_folder(edition))}/book.md",
            f"  Content: {draft.book.content_hash[:12]}",
            f"  Approve: xbook review approve {edition} --content {draft.book.content_hash[:12]}",
        ]
    )
