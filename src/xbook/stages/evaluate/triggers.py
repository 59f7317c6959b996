"""Why an edition needs a person."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xbook.book.edition import Book
from xbook.book.snapshot import Debate, Material
from xbook.book.wording import series
from xbook.config.settings import Config, QualityThresholds, SensitiveTopic
from xbook.config.topics import meanings_of
from xbook.embedding.embedder import embedder_for
from xbook.embedding.text import subject_text
from xbook.language.phrases import stem

_MOST_NAMED = 12
# True quotes and full coverage are half of the overall score, and would carry a book that nobody can follow.
_UNREADABLE = 0.5
_ON_TOPIC_COSINE = 0.4


class Subject(NamedTuple):
    """Something that holds the first book to have it, and no later one."""

    key: str
    description: str
    always_holds: bool = False
    """The config has it hold later books too."""


def subjects_of(book: Book, material: Material, config: Config) -> list[Subject]:
    snapshot = material.snapshot
    accounts = [
        Subject(f"account:{snapshot.account_ids[entry.handle]}", f"@{entry.handle}")
        for entry in book.coverage
        if entry.posts
    ]
    # To drop a dispute's chapter is not to pass it.
    kept = {chapter.number for chapter in book.chapters}
    dropped = {claim_id for plan in snapshot.outline.chapters if plan.number not in kept for claim_id in plan.claim_ids}
    disputes = (debate for debate in snapshot.debates if debate.is_disputed and debate.claim_id not in dropped)
    controversies = [_dispute(debate, book) for debate in disputes]
    controversies += _topics(config.review.sensitive_topics, book, material)
    if not config.review.remember_passed:
        controversies = [subject._replace(always_holds=True) for subject in controversies]
    routine = Subject("edition", "Every edition is reviewed, as review.every_edition asks.", always_holds=True)
    return [*accounts, *controversies, *([routine] if config.review.every_edition else [])]


def content_reasons(subjects: list[Subject], material: Material) -> Iterator[str]:
    passed = set(material.snapshot.published_subjects)
    fresh = [subject for subject in subjects if subject.always_holds or subject.key not in passed]
    if names := [subject.description for subject in fresh if subject.key.startswith("account:")]:
        others = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
        yield f"This is the first book for {series([*names[:_MOST_NAMED], *others])}."
    yield from (subject.description for subject in fresh if not subject.key.startswith("account:"))
    for debate in material.snapshot.debates:
        for reversal in debate.reversals:
            if not reversal.is_confirmed:
                yield (
                    f"It reports a change of mind by @{reversal.handle} on “{debate.text}”, "
                    f"which no model or reviewer has confirmed (post {reversal.after.post_id})."
                )


def model_reasons(book: Book) -> Iterator[str]:
    yield from (f"The extractive engine stood in for the model on {piece}." for piece in book.fallbacks)
    yield from (f"In chapter {chapter.number}, {chapter.doubt}." for chapter in book.chapters if chapter.doubt)


def score_reasons(overall: float, scores: Mapping[str, float], thresholds: QualityThresholds) -> Iterator[str]:
    for key in ("min_overall_score", "require_human_review_below"):
        if overall < (least := getattr(thresholds, key)):
            yield f"The overall score, {overall:.3f}, is under {key} ({least})."
            break
    if (accuracy := scores["source_accuracy"]) < thresholds.min_source_accuracy:
        yield f"Source accuracy, {accuracy:.3f}, is under min_source_accuracy ({thresholds.min_source_accuracy})."
    floor = min(_UNREADABLE, thresholds.min_overall_score)
    for name in ("thematic_coherence", "readability"):
        if scores[name] < floor <= overall:
            yield f"The score for {name.replace('_', ' ')}, {scores[name]:.3f}, is under {floor}."


def _dispute(debate: Debate, book: Book) -> Subject:
    latest = {position.stance: position for position in reversed(debate.positions)}
    sides = (f"@{held.handle} is {side} it in post {held.post_id}" for side, held in sorted(latest.items())[::-1])
    place = _place(book, latest["for"].post_id) or _place(book, latest["against"].post_id)
    description = f"Controversial: accounts take opposite sides on “{debate.text}”{place}: {series(list(sides))}."
    return Subject(f"dispute:{debate.claim_id}", description)


def _topics(topics: Sequence[SensitiveTopic], book: Book, material: Material) -> Iterator[Subject]:
    """For each topic, the cited post nearest to it among those that have its words or its meaning."""
    if not (topics and book.sources):
        return
    embed = embedder_for(material.snapshot.embedding_model).embed
    posts = [material.posts[source.post_id] for source in book.sources]
    # A repost has no words of its own, and is cited for those that it passes on.
    texts = [post.text or post.context for post in posts]
    vectors, stems = embed([subject_text(post) for post in posts]), list(map(_stems, texts))
    for topic in topics:
        cosines = (vectors @ embed(meanings_of(topic)).T).max(axis=1)
        for index in np.argsort(-cosines, kind="stable"):
            word = next((word for word in (topic.name, *topic.keywords) if _stems(word) in stems[index]), None)
            if word or cosines[index] >= _ON_TOPIC_COSINE:
                post, how = posts[index], f"the word “{word}”" if word else "its meaning"
                yield Subject(
                    f"topic:{topic.name.lower()}",
                    f"Controversial: post {post.post_id} by @{post.handle}{_place(book, post.post_id)} "
                    f"touches the sensitive topic {topic.name}, by {how}.",
                )
                break


def _place(book: Book, post_id: str) -> str:
    chapter = next((chapter for chapter in book.chapters if post_id in chapter.sources), None)
    return f" (chapter {chapter.number}, {chapter.title})" if chapter else ""


def _stems(text: str) -> str:
    words = " ".join(map(stem, re.findall(r"\w+", text)))
    return f" {words} "
