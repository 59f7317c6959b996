"""A review sheet as plain text."""

from collections.abc import Iterable, Iterator

from xbook.book.credits import credit
from xbook.language.sentences import squeezed
from xbook.review.pieces import Piece
from xbook.review.sheet import Section, Sheet


def sheet_as_text(sheet: Sheet) -> str:
    book = sheet.book
    parts: dict[str, Iterable[str]] = {
        f"{book.title}: {sheet.state}": [f"Content: {book.content_hash[:12]}"],
        "Held because": sheet.reasons if sheet.state != "published" else [],
        "Scores": _scores(sheet),
        "History": _history(sheet),
        **{
            f"Changed since {name}": [
                f"{'+' if change.is_added else '-'} {squeezed(change.text)}" for change in changes
            ]
            for name, changes in sheet.changes.items()
        },
        "Look here first": [line for _, piece, flags in sheet.flagged for line in _piece(sheet, piece, flags)],
        **{_heading(section): _section(sheet, section) for section in sheet.sections},
        **{short.name: [*short.editor_notes, *filter(None, text.splitlines())] for short, text in sheet.short_editions},
        "Stances": _stances(sheet),
    }
    listed = ([heading, *(f"  {line}" for line in lines)] for heading, lines in parts.items())
    return "\n\n".join("\n".join(lines) for lines in listed if len(lines) > 1)


def _heading(section: Section) -> str:
    return f"Chapter {section.chapter.number}" if section.chapter else section.title


def _scores(sheet: Sheet) -> Iterator[str]:
    if evaluation := sheet.book.evaluation:
        yield f"{evaluation.overall:.2f} overall"
        yield from (f"{value:.2f} {name}: {evaluation.reasons[name]}" for name, value in evaluation.scores.items())


def _history(sheet: Sheet) -> Iterator[str]:
    for when, who, what in sheet.history:
        yield f"{when:%Y-%m-%d %H:%M} UTC: {who} {what}"


def _section(sheet: Sheet, section: Section) -> Iterator[str]:
    if chapter := section.chapter:
        yield from filter(None, [credit(chapter, sheet.book.chapters)])
        yield from (f"Editor: {note}" for note in chapter.editor_notes)
    for piece in section.pieces:
        yield from _piece(sheet, piece)


def _piece(sheet: Sheet, piece: Piece, flags: Iterable[str] = ()) -> Iterator[str]:
    yield f"{piece.key}  {'> ' if piece.kind == 'quote' else ''}{squeezed(piece.typed(sheet.numbers))}"
    yield from (f"    ! {flag}" for flag in flags)
    for post_id in piece.post_ids:
        yield f"    [{sheet.numbers.get(post_id, '?')}] {_post(sheet, post_id)}"


def _stances(sheet: Sheet) -> Iterator[str]:
    for debate, read in sheet.stances:
        yield f"{debate.claim_id}: {debate.text}"
        yield from (f"    {stance}: {_post(sheet, post_id)}" for post_id, stance in read.items())


def _post(sheet: Sheet, post_id: str) -> str:
    post = sheet.posts.get(post_id)
    return f"@{post.handle}, post {post_id}: {squeezed(post.text)}" if post else f"post {post_id} is no longer stored"
