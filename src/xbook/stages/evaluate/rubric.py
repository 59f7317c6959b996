"""Five scores from 0 to 1, each with its reason. docs/book.md gives the method."""

import re
from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from xbook.book.checks import Findings, check_blocks
from xbook.book.edition import Book, Chapter
from xbook.book.snapshot import Material
from xbook.book.text import Figure, Paragraph, Words, lines_in, plain, quotes_in
from xbook.embedding.embedder import Vectors
from xbook.language.sentences import is_finished, sentences, word_count

WEIGHTS = {
    "source_accuracy": 0.30,
    "thematic_coherence": 0.25,
    "completeness": 0.20,
    "insight": 0.15,
    "readability": 0.10,
}

# The cosine of a post to the rest of a chapter: about the first for a stranger, the second on one story.
_UNRELATED, _RELATED = 0.2, 0.55
_SAME_POINT = 0.85
_LONG_SENTENCE = 45
_MEMORY_FIGURES = {"days_running", "days_away", "usual_posts"}


class Score(NamedTuple):
    value: float
    reason: str


def score_book(book: Book, material: Material, vectors: Mapping[str, Vectors]) -> dict[str, Score]:
    return {
        "source_accuracy": _source_accuracy(check_blocks(book.blocks, material)),
        "thematic_coherence": _coherence(book, vectors),
        "completeness": _completeness(book, material),
        "insight": _insight(book, material, vectors),
        "readability": _readability(book),
    }


def _source_accuracy(findings: Findings) -> Score:
    if not findings.checked:
        return Score(0, "The book cites no post.")
    right = max(0, findings.checked - len(findings.faults))
    return Score(
        right / findings.checked,
        f"{right} of {findings.checked} quotes, citations and figures match the store.",
    )


def _coherence(book: Book, vectors: Mapping[str, Vectors]) -> Score:
    fits: list[float] = []
    for chapter in book.chapters:
        quoted = [vectors[post_id] for post_id in chapter.sources if post_id in vectors]
        for vector in quoted if len(quoted) > 1 else []:
            rest = np.sum(quoted, axis=0) - vector
            fits.append(float(vector @ rest / np.linalg.norm(rest)))
    if not fits:
        return Score(0, "No chapter holds two posts on one story.")
    value = fmean(min(1, max(0, (fit - _UNRELATED) / (_RELATED - _UNRELATED))) for fit in fits)
    return Score(value, f"A cited post's mean similarity to the rest of its chapter is {fmean(fits):.2f}.")


def _completeness(book: Book, material: Material) -> Score:
    outline = material.snapshot.outline
    told = {chapter.theme_id for chapter in book.chapters if chapter.sources}
    # A story of several chapters leaves room for fewer stories.
    room = material.snapshot.settings.max_chapters - (
        len(outline.chapters) - len({c.theme_id for c in outline.chapters})
    )
    leading = sorted(outline.story_weights.items(), key=lambda story: -story[1])[:room]
    stories = _share(sum(weight for theme_id, weight in leading if theme_id in told), sum(dict(leading).values()))
    heard = len({source.handle for source in book.sources})
    voices = _share(heard, min(outline.quotable_accounts, len(book.sources))) if heard else 0
    read = sum(entry.status in ("ok", "quiet") for entry in book.coverage)
    return Score(
        (0.65 * stories + 0.35 * voices) * read / len(book.coverage),
        f"It tells {sum(theme_id in told for theme_id, _ in leading)} of the {len(leading)} leading stories, cites "
        f"{heard} accounts where {outline.quotable_accounts} had something to quote, and read {read} of "
        f"{len(book.coverage)} accounts in full.",
    )


def _insight(book: Book, material: Material, vectors: Mapping[str, Vectors]) -> Score:
    if not book.chapters:
        return Score(0, "The book has no chapter.")
    authors = {source.post_id: source.handle for source in book.sources}
    voices = [len({authors.get(post_id) for post_id in chapter.sources}) for chapter in book.chapters]
    connected = sum(_connects(chapter, material) for chapter in book.chapters)
    quoted = [vectors[post_id] for post_id in authors if post_id in vectors]
    repeats = sum(
        bool((np.stack(quoted[:index]) @ quoted[index]).max() >= _SAME_POINT) for index in range(1, len(quoted))
    )
    value = 0.4 * fmean(min(1, count / 3) for count in voices) + 0.3 * connected / len(book.chapters)
    return Score(
        value + 0.3 * (1 - repeats / max(1, len(quoted))),
        f"Chapters have {fmean(voices):.1f} voices on average, {connected} of {len(book.chapters)} show an exchange, "
        f"a position or a history, and {repeats} of {len(quoted)} cited posts repeat a point.",
    )


def _connects(chapter: Chapter, material: Material) -> bool:
    spans = [span for line in lines_in(chapter.content) for span in line]
    quoted = set(chapter.sources)
    posts = [material.posts[post_id] for post_id in quoted if post_id in material.posts]
    positions = {position.post_id for debate in material.snapshot.debates for position in debate.positions}
    return (
        len(positions & quoted) > 1
        or any(isinstance(span, Figure) and span.name in _MEMORY_FIGURES for span in spans)
        or any(post.posted_at < material.snapshot.window.start for post in posts)
        or any(target.post_id in quoted for post in posts for target in (post.parent, post.embedded) if target)
    )


def _readability(book: Book) -> Score:
    if not book.sources:
        return Score(0, "The book has nothing to read.")
    quotes = [quote.text for quote in quotes_in(book.blocks) if not quote.fragment]
    texts = [plain(line) for line in lines_in(book.blocks)]
    lengths = [word_count(span.of(text)) for text in texts for span in sentences(text)] or [0]
    long = sum(length > _LONG_SENTENCE for length in lengths)
    ragged = sum(not is_finished(text) or len(re.findall(r"(?<!\w)[#@]\w", text)) > 2 for text in quotes)
    frames = Counter(
        tuple(span.text for span in block.spans if isinstance(span, Words))
        for chapter in book.chapters
        for block in chapter.blocks[:1]
        if isinstance(block, Paragraph)
    )
    repeated = frames.total() - len(frames) + len(quotes) - len(set(quotes))
    bare = sum(len(chapter.title.split()) < 2 for chapter in book.chapters)
    chapters = max(1, len(book.chapters))
    faults = (
        long / len(lengths) + 0.5 * ragged / max(1, len(quotes)) + 0.5 * repeated / chapters + 0.3 * bare / chapters
    )
    return Score(
        max(0, 1 - faults),
        f"{long} of {len(lengths)} sentences are long, {ragged} of {len(quotes)} quotes are unpunctuated or full of "
        f"tags, {repeated} openings or quotes are repeated, and {bare} titles are one word.",
    )


def _share(part: float, whole: float) -> float:
    return min(1, part / whole) if whole else 1
