"""xbook feedback."""

import click

from xbook.cli.output import result, say
from xbook.cli.review import caller, describe_held
from xbook.cli.services import chapter_argument, edition_argument, opened_store
from xbook.memory.drafts import has_draft, standing
from xbook.review.feedback import Feedback, Kind, give_feedback, list_feedback, undo_feedback

_note_option = click.option("--note", help="Stored with the feedback.")
_published_option = click.option(
    "--published", is_flag=True, help="CHAPTER is of the published book, though a newer draft waits."
)


@click.group()
def feedback() -> None:
    """Keep a chapter's story out of the book, for one edition or for good."""


@feedback.command()
@edition_argument
@chapter_argument
@_note_option
@_published_option
def never(edition: str, chapter: int, note: str | None, published: bool) -> None:
    """Don't show this chapter's story again. A draft loses it now, and a published book stands."""
    _give(edition, chapter, "never", note, published=published)


@feedback.command("not-today")
@edition_argument
@chapter_argument
@_note_option
@_published_option
def not_today(edition: str, chapter: int, note: str | None, published: bool) -> None:
    """Leave this chapter's story out of this edition only."""
    _give(edition, chapter, "not_today", note, published=published)


@feedback.command("list")
def list_standing() -> None:
    """Show the feedback that stands."""
    with opened_store() as store:
        entries = list_feedback(store)
    for entry in entries:
        result(_described(entry))
    if not entries:
        say("No feedback stands.")


@feedback.command()
@click.argument("feedback_id", metavar="ID", type=click.IntRange(min=1))
def undo(feedback_id: int) -> None:
    """Withdraw feedback, by the id that `feedback list` shows."""
    with opened_store() as store:
        undo_feedback(store, feedback_id)
    result(f"{feedback_id}: undone.")


def _give(edition: str, chapter: int, kind: Kind, note: str | None, *, published: bool) -> None:
    with opened_store() as store:
        given = give_feedback(store, edition, chapter, kind, caller(), note, published=published)
        result(next(_described(entry) for entry in list_feedback(store) if entry.feedback_id == given))
        if not published and has_draft(store.db, edition) and (draft := standing(store, edition)).state == "held":
            result(describe_held(store, draft))
        elif kind == "not_today":
            say(f"Run edition {edition} again to make a revision without the story.")
    say(f"To undo: xbook feedback undo {given}")


def _described(entry: Feedback) -> str:
    scope = f"never, from {entry.edition}" if entry.kind == "never" else f"not on {entry.edition}"
    note = f": {entry.note}" if entry.note else ""
    return f"{entry.feedback_id}: {entry.title} ({scope}), by {entry.reviewer}{note}"
