"""Checks a chapter against the store, and mends it. The chapters of both engines end here."""

from collections.abc import Sequence

from xbook.book.checks import check_blocks, line_faults
from xbook.book.edition import Chapter
from xbook.book.figures import true_text
from xbook.book.snapshot import ChapterPlan, Material
from xbook.book.text import Block, BlockQuote, Bullets, Figure, Paragraph, Spans, plain, without_empty_sections
from xbook.book.wording import capitalised, counted

_LENGTH_TOLERANCE = 0.3


def revise(draft: Chapter, plan: ChapterPlan, material: Material) -> Chapter:
    """A wrong number is corrected. Whatever else the store does not back is cut."""
    editor = _Editor(material)
    chapter = draft.model_copy(update={"blocks": editor.blocks(draft.blocks), "summary": editor.line(draft.summary)})
    checked = check_blocks(draft.content, material).checked
    notes = [*draft.editor_notes, f"Checked {checked} quotes, citations and figures against the store.", *editor.notes]
    if len({material.posts[post_id].handle for post_id in chapter.sources}) < 2:
        notes.append("The chapter cites fewer than two voices.")
    if abs(chapter.word_count - plan.word_target) > _LENGTH_TOLERANCE * plan.word_target:
        notes.append(f"It has {counted(chapter.word_count, 'word')}, against a target of {plan.word_target}.")
    return chapter.model_copy(update={"editor_notes": tuple(notes)})


class _Editor:
    def __init__(self, material: Material) -> None:
        self._material = material
        self.notes: list[str] = []

    def blocks(self, blocks: Sequence[Block]) -> tuple[Block, ...]:
        kept: list[Block] = []
        for block in blocks:
            if edited := self._block(block):
                kept.append(edited)
            elif kept and isinstance(kept[-1], Paragraph) and plain(kept[-1].spans).endswith(":"):
                kept.pop()  # It introduced what was cut.
        return without_empty_sections(kept)

    def line(self, spans: Spans) -> Spans:
        corrected = tuple(self._corrected(span) if isinstance(span, Figure) else span for span in spans)
        faults = line_faults(corrected, self._material)
        self.notes += [f"Cut: {fault}." for fault in faults]
        return () if faults else corrected

    def _block(self, block: Block) -> Block | None:
        match block:
            case Paragraph():
                return Paragraph(spans=spans) if (spans := self.line(block.spans)) else None
            case Bullets():
                return Bullets(items=items) if (items := tuple(filter(None, map(self.line, block.items)))) else None
            case BlockQuote():
                return BlockQuote(quote=block.quote, note=self.line(block.note)) if self.line((block.quote,)) else None
        return block

    def _corrected(self, stated: Figure) -> Figure:
        true = true_text(stated, self._material)
        if true is None or true.lower() == stated.text.lower():
            return stated
        self.notes.append(f"Corrected “{stated.text}” to “{true}”.")
        return stated.model_copy(update={"text": capitalised(true) if stated.text[:1].isupper() else true})
