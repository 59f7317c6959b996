"""Five scores from 0 to 1, each with its reason. docs/scores.md gives the method."""

import re
from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from xbook.book.checks import check_blocks
from xbook.book.edition import Book, Chapter
from xbook.book.snapshot import Material
from xbook.book.text import Figure, Paragraph, Words, lines_in, plain, quotes_in
from xbook.embedding.embedder import Vectors
from xbook.language.sentences import is_finished, sentences, word_count
from xbook.stages.evaluate.attribution import attribution_faults
from xbook.stages.evaluate.coherence import coherence_of
from xbook.stages.evaluate.padding import padded_share
from xbook.stages.evaluate.polarity import paraphrases_in, reverses

WEIGHTS = {
    "source_accuracy": 0.30,
    "thematic_coherence": 0.25,
    "completeness": 0.20,
    "insight": 0.15,
    "readability": 0.10,
}

# One false quote spoils a book however many are true, so it leaves the score under the default threshold.
_AFTER_A_FAULT = 0.75
# A doubted paraphrase is only a hint, so a few of them do not hold a short book.
_FEWEST_PARAPHRASES = 30
_WITHOUT_THE_LEAD = 0.5
_ALL_PADDING = 0.5
_SAME_POINT = 0.85
_LONG_SENTENCE = 45
_MEMORY_FIGURES = {"days_running", "days_away", "usual_posts"}


class Score(NamedTuple):
    value: float
    reason: str


def score_book(book: Book, material: Material, vectors: Mapping[str, Vectors]) -> dict[str, Score]:
    padding = padded_share(book, material)
    return {
        "source_accuracy": _source_accuracy(book, material),
        "thematic_coherence": _coherence(book, material, vectors),
        "completeness": _completeness(book, material),
        "insight": _diluted(_insight(book, material, vectors), padding),
        "readability": _diluted(_readability(book), padding),
    }


def _source_accuracy(book: Book, material: Material) -> Score:
    findings = check_blocks(book.blocks, material)
    if not findings.checked:
        return Score(0, "The book cites no post.") if book.chapters else Score(1, "The book has nothing to check.")
    misnamed = attribution_faults(book.blocks, material)
    right = max(0, findings.checked - len(findings.faults) - len(misnamed))
    value = 1 if right == findings.checked else _AFTER_A_FAULT * right / findings.checked
    reason = f"{right} of {findings.checked} quotes, citations and figures match the store."
    if misnamed:
        reason += f" A speaker is wrong: {misnamed[0]}."
    written = [block for chapter in book.chapters if chapter.engine == "model" for block in chapter.content]
    if paraphrases := paraphrases_in(written, material):
        doubted = [statement.posts[0].post_id for statement in paraphrases if reverses(statement)]
        value *= 1 - len(doubted) / max(len(paraphrases), _FEWEST_PARAPHRASES)
        reason += f" Apart from that, {len(doubted)} of {len(paraphrases)} paraphrases seem to reverse a post"
        reason += f" (posts {', '.join(dict.fromkeys(doubted))})." if doubted else "."
    return Score(value, reason)


def _coherence(book: Book, material: Material, vectors: Mapping[str, Vectors]) -> Score:
    parts = {chapter.number: part for chapter in book.chapters if (part := coherence_of(chapter, material, vectors))}
    if not parts:
        return Score(0, "No chapter holds two posts on one story.")
    weakest = min(parts, key=lambda number: parts[number].value)
    unity, title, theme, faults = zip(*parts.values(), strict=True)
    return Score(
        # A mean alone would hide one bad chapter among six good ones.
        (2 * fmean(part.value for part in parts.values()) + parts[weakest].value) / 3,
        f"Chapters hold together at {fmean(unity):.2f}, and fit their titles at {fmean(title):.2f} and their themes at "
        f"{fmean(theme):.2f}. {sum(map(bool, faults))} of {len(parts)} show signs of being out of order. "
        f"The weakest is chapter {weakest}.",
    )


def _diluted(score: Score, padding: float) -> Score:
    value = score.value * max(0, 1 - padding / _ALL_PADDING)
    return Score(value, f"{score.reason} Padding is {padding:.0%} of the chapters' words.")


def _completeness(book: Book, material: Material) -> Score:
    outline = material.snapshot.outline
    told = {chapter.theme_id for chapter in book.chapters if chapter.sources}
    # A story of several chapters leaves room for fewer stories.
    room = material.snapshot.settings.max_chapters - (
        len(outline.chapters) - len({c.theme_id for c in outline.chapters})
    )
    # A story that has a chapter only to reach `min_chapters` has no weight, and is missed all the same.
    least = min(outline.story_weights.values(), default=1)
    unweighted = {plan.theme_id: least for plan in outline.chapters if plan.theme_id not in outline.story_weights}
    leading = sorted((outline.story_weights | unweighted).items(), key=lambda story: -story[1])[:room]
    stories = _share(sum(weight for theme_id, weight in leading if theme_id in told), sum(dict(leading).values()))
    heard = len({source.handle for source in book.sources})
    voices = _share(heard, min(outline.quotable_accounts, len(book.sources))) if heard else 0
    read = sum(entry.status in ("ok", "quiet") for entry in book.coverage)
    lacks_lead = bool(leading) and leading[0][0] not in told
    return Score(
        (0.65 * stories + 0.35 * voices) * read / len(book.coverage) * (_WITHOUT_THE_LEAD if lacks_lead else 1),
        f"It tells {sum(theme_id in told for theme_id, _ in leading)} of the {len(leading)} leading stories, cites "
        f"{heard} accounts where {outline.quotable_accounts} had something to quote, and read {read} of "
        f"{len(book.coverage)} accounts in full.{' The biggest story is missing.' if lacks_lead else ''}",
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
