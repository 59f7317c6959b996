"""writing_tool. It takes no prose: each action runs a stage, with that stage's checks and gate."""

from collections.abc import Iterable
from typing import Literal

from langchain_core.tools import BaseTool
from pydantic import Field

from xbook.book.edition import Book
from xbook.book.text import Block, Citation, Paragraph, Quote, Span, cited_in, lines_in
from xbook.config.calendar import edition_name
from xbook.errors import InputError
from xbook.memory.drafts import published_book, standing
from xbook.memory.snapshots import current_snapshot, load_chapter
from xbook.review.verdicts import embargo, release
from xbook.stages.edit import edit_chapter
from xbook.stages.evaluate import evaluate_edition
from xbook.stages.write import write_chapter
from xbook.storage.artifacts import book_folder, draft_folder
from xbook.tools.desk import Desk
from xbook.tools.face import Arguments, Phrase, as_tool, needed
from xbook.tools.reply import Reply

_READING = (
    "The daily books. format lays out a published one as text, with the posts that it cites: its contents, or one "
    "chapter. With no edition, it takes the newest."
)
_WRITING = (
    " draft(edition, chapter) writes a chapter from the edition's outline. edit(edition, chapter) checks and mends "
    "it. export(edition) assembles and scores the edited chapters, and publishes every format unless a reviewer "
    "must see them first."
)
_PUBLISHED = """
SELECT edition FROM revisions JOIN editions USING (edition)
WHERE is_current AND is_daily(edition) AND window_end <= coalesce(%s::timestamptz, 'infinity') ORDER BY edition DESC
"""


class _Place(Arguments):
    edition: Phrase | None = Field(None, description="Its date, as YYYY-MM-DD.")
    chapter: int | None = Field(None, ge=1, le=1000)


class ReadBook(_Place):
    action: Literal["format"]


class AnyWriting(_Place):
    action: Literal["draft", "edit", "format", "export"]


def writing_tool(desk: Desk, *, read_only: bool = True) -> BaseTool:
    if read_only:
        return as_tool(desk, "writing_tool", _READING, ReadBook, lambda call: _format(desk, call))
    return as_tool(desk, "writing_tool", _READING + _WRITING, AnyWriting, lambda call: _act(desk, call))


def _act(desk: Desk, call: AnyWriting) -> Reply:
    if call.action == "format":
        return _format(desk, call)
    store, edition = desk.store, edition_name(needed(call.edition, "edition"))
    if not store.db.value("SELECT 1 FROM editions WHERE edition = %s", [edition]):
        raise InputError(f"There is no edition {edition}. Make it with `xbook run --date {edition}`.")
    if call.action == "export":
        return _export(desk, edition)
    number, (snapshot, _, _) = needed(call.chapter, "chapter"), current_snapshot(store.db, edition)
    if snapshot.chapter(number) is None:
        raise _no_such_chapter(edition, len(snapshot.outline.chapters))
    (write_chapter if call.action == "draft" else edit_chapter)(store, edition, number)
    chapter = load_chapter(store.db, edition, number, "written" if call.action == "draft" else "edited")
    notes = [*chapter.editor_notes, *([f"No model wrote it: {chapter.fallback}."] if chapter.fallback else [])]
    reply = Reply(desk, *notes).add({"title": chapter.title, "words": chapter.word_count, "engine": chapter.engine})
    return _with_text(desk, reply, chapter.blocks)


def _export(desk: Desk, edition: str) -> Reply:
    store = desk.store
    evaluate_edition(store, edition)
    draft = standing(store, edition)
    if not draft.may_publish:
        reply = Reply(desk, *draft.reasons, f"Only a person can release it, with `xbook review approve {edition}`.")
        return reply.add({"state": draft.state, "folder": store.artifacts.location(draft_folder(edition))})
    if draft.state != "published" and (until := embargo(store, edition)):
        return Reply(desk, f"Its scheduled run publishes it at {until:%H:%M} UTC.").add({"state": draft.state})
    release(store, edition)
    return Reply(desk).add({"state": "published", "folder": store.artifacts.location(book_folder(edition))})


def _format(desk: Desk, call: _Place) -> Reply:
    book = _published(desk, call.edition)
    chapters = [chapter for chapter in book.chapters if call.chapter in (None, chapter.number)]
    if call.chapter and not chapters:
        raise _no_such_chapter(book.edition, len(book.chapters))
    reply = Reply(desk).add({"edition": book.edition, "title": book.title})
    for chapter in chapters:
        reply.add({"chapter": chapter.number, "title": chapter.title})
        _with_text(desk, reply, chapter.blocks if call.chapter else [Paragraph(spans=chapter.summary)])
    return reply if call.chapter else _with_text(desk, reply, book.changes)


def _no_such_chapter(edition: str, count: int) -> InputError:
    fix = f"chapters 1 to {count}. Give one of those" if count else "no chapters. Give another edition"
    return InputError(f"Edition {edition} has {fix}.")


def _published(desk: Desk, named: str | None) -> Book:
    editions = desk.store.db.column(_PUBLISHED, [desk.as_of])
    edition = edition_name(named) if named else next(iter(editions), "")
    if edition in editions and (book := published_book(desk.store.db, edition)):
        return book
    others = f"Use one from {editions[-1]} to {editions[0]}" if editions else "None is, so use x_data_tool"
    raise InputError(f"{f'Edition {edition} is not' if named else 'No edition is'} published. {others}.")


def _with_text(desk: Desk, reply: Reply, blocks: Iterable[Block]) -> Reply:
    for line in lines_in(blocks):
        cited = desk.posts(cited_in([Paragraph(spans=line)]))
        reply.add_posts(cited.values()).add({"text": "".join(_as_text(desk, span) for span in line)})
    return reply


def _as_text(desk: Desk, span: Span) -> str:
    if not isinstance(span, Quote | Citation):
        return span.text
    alias = desk.seen.alias_of.get(span.post_id)
    return (f"“{span.text}”" if span.text else "") + (f"[{alias}]" if alias else "")
