"""xbook review."""

import getpass
import os

import click

from xbook.cli.output import result, say
from xbook.cli.services import edition_argument, opened_store
from xbook.memory.drafts import Standing
from xbook.review.queue import held_editions
from xbook.review.verdicts import embargo, record_verdict, release
from xbook.storage.artifacts import book_folder, draft_folder
from xbook.storage.store import Store

_reason_option = click.option("--reason", help="Stored with the verdict.")
_content_option = click.option(
    "--content", metavar="HASH", help="Refuse unless the draft is still the one that `review list` showed."
)


@click.group()
def review() -> None:
    """List, approve and reject the editions that wait for a person."""


@review.command("list")
def list_held() -> None:
    """Show each held edition, and why it is held."""
    with opened_store() as store:
        drafts = held_editions(store)
        for draft in drafts:
            result(describe_held(store, draft))
    if not drafts:
        say("No edition waits for review.")


@review.command()
@edition_argument
@_reason_option
@_content_option
def approve(edition: str, reason: str | None, content: str | None) -> None:
    """Approve an edition's draft, and publish it."""
    with opened_store() as store:
        record_verdict(store, edition, "approved", caller(), reason, content)
        if until := embargo(store, edition):
            result(f"{edition}: approved. Its scheduled run publishes it at {until:%H:%M} UTC.")
        else:
            release(store, edition)
            result(describe_published(store, edition))


@review.command()
@edition_argument
@_reason_option
@_content_option
def reject(edition: str, reason: str | None, content: str | None) -> None:
    """Reject an edition's draft, so that it is not published."""
    with opened_store() as store:
        record_verdict(store, edition, "rejected", caller(), reason, content)
    result(f"{edition}: rejected.")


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
            f"  Approve: xbook review approve {edition}",
        ]
    )
