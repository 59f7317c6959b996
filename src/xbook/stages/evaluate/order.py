"""Whether a chapter's paragraphs stand where a reader needs them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from xbook.book.edition import Chapter
from xbook.book.snapshot import Material
from xbook.book.text import Block, BlockQuote, Heading, Paragraph, Words, cited_in
from xbook.stages.evaluate.statements import content_roots, is_lead_in, statements_in

_POINTS_BACK = re.compile(
    r"^\W*(?:but|yet|and|still|he|she|they|this|that|these|those|others?)\b"
    r"|\b(?:also|too|instead(?! of)|likewise|similarly|meanwhile|however|another|separately|elsewhere|by contrast)\b",
    re.I,
)
_FULL_NAME = re.compile(r"(?:[A-Z][a-z]+ )+([A-Z][a-z]+)\b")
# Wording may mislead, where a time or a reply cannot.
_HINT = 0.5


def order_faults(chapter: Chapter, material: Material) -> float:
    blocks = chapter.blocks
    prose = [block for block in blocks if isinstance(block, Paragraph) and cited_in([block])]
    hints = _opening_hints(chapter.title, prose, material) if len(prose) > 1 and prose[0] in blocks[:2] else 0
    return _stranded(blocks) + _backward_steps(blocks, material) + _HINT * hints


def _stranded(blocks: Sequence[Block]) -> int:
    """A lead-in with no quote after it, and a quote ahead of the paragraph that opens the chapter."""
    following = [*blocks[1:], None]
    dangling = sum(
        is_lead_in(block) and not isinstance(after, BlockQuote) for block, after in zip(blocks, following, strict=False)
    )
    return dangling + any(isinstance(block, BlockQuote) or is_lead_in(block) for block in blocks[:1])


def _backward_steps(blocks: Sequence[Block], material: Material) -> int:
    """Block quotes show their times, so within a section they should run forward."""
    return sum(
        material.posts[after].order < material.posts[before].order
        for run in _runs(blocks)
        for before, after in pairwise(filter(material.posts.__contains__, run))
    )


def _runs(blocks: Sequence[Block]) -> Iterator[list[str]]:
    """Each section's quotes, less those that a lead-in places."""
    run: list[str] = []
    for before, block in pairwise([None, *blocks]):
        if isinstance(block, Heading):
            yield run
            run = []
        elif isinstance(block, BlockQuote) and not is_lead_in(before):
            run.append(block.quote.post_id)
    yield run


def _opening_hints(title: str, prose: Sequence[Paragraph], material: Material) -> int:
    """Prose should open on its title's point, lean on nothing earlier, and give a name in full before it is short."""
    texts = ["".join(span.text if isinstance(span, Words) else " , " for span in block.spans) for block in prose]
    on_title = [len({*content_roots(title)} & {*content_roots(text)}) for text in texts]
    first = next(statements_in(prose, material)).own_words
    names = (name for text in texts[1:] for name in _FULL_NAME.finditer(text) if name.start())
    is_short_first = any(
        re.search(rf"\b{name[1]}\b", texts[0]) and not re.search(rf"[A-Z][a-z]+ {name[1]}\b", texts[0])
        for name in names
    )
    return (on_title[0] < max(on_title)) + bool(_POINTS_BACK.search(first)) + is_short_first
