"""Why an edition needs a person."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xbook.book.edition import Book
from xbook.book.snapshot import Material
from xbook.book.wording import series
from xbook.config.settings import Config, QualityThresholds, SensitiveTopic
from xbook.language.phrases import stem

_MOST_NAMED = 12


class Subject(NamedTuple):
    """Something that holds the first book to have it, and no later one."""

    key: str
    description: str


def subjects_of(book: Book, material: Material, config: Config) -> list[Subject]:
    snapshot = material.snapshot
    accounts = [
        Subject(f"account:{snapshot.account_ids[entry.handle]}", f"@{entry.handle}")
        for entry in book.coverage
        if entry.posts
    ]
    disputes = [
        Subject(f"dispute:{debate.claim_id}", f"Controversial: accounts take opposite sides on “{debate.text}”.")
        for debate in snapshot.debates
        if debate.is_disputed
    ]
    topics = [subject for topic in config.review.sensitive_topics for subject in _raised(topic, book, material)]
    return accounts + disputes + topics


def content_reasons(subjects: list[Subject], material: Material) -> Iterator[str]:
    passed = set(material.snapshot.published_subjects)
    fresh = [subject for subject in subjects if subject.key not in passed]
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


def _raised(topic: SensitiveTopic, book: Book, material: Material) -> list[Subject]:
    phrases = [_stems(phrase) for phrase in (topic.name, *topic.keywords)]
    for source in book.sources:
        stems = _stems(material.posts[source.post_id].text)
        if any(phrase in stems for phrase in phrases):
            description = f"Controversial: post {source.post_id} touches the sensitive topic {topic.name}."
            return [Subject(f"topic:{topic.name.lower()}", description)]
    return []


def _stems(text: str) -> str:
    words = " ".join(map(stem, re.findall(r"\w+", text)))
    return f" {words} "
