"""What reviewers have taught: stories not to show, and corrected stances. Each edition keeps what it learned from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np

from xbook.book.edition import Chapter
from xbook.config.calendar import days_of
from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import subject_text
from xbook.language.phrases import stem
from xbook.memory.posts import load_posts
from xbook.memory.stance.examples import Example
from xbook.memory.vectors import packed, stored_model, unpacked, vectors_for
from xbook.posts import Post
from xbook.storage.database import Database

Kind = Literal["never", "not_today"]

# A word marks a story if the first share of its posts has it, and they are the second share of the day's that do.
_WORD_IN_STORY, _STORY_IN_WORD = 0.3, 0.7
# Under this cosine to the story, a word such as "because" is frequent in it only by chance.
_WORD_COSINE = 0.15
_WORD_POSTS, _FEWEST_OTHERS = 3, 30

_SETTLE = """
SELECT ARRAY(
    SELECT feedback_id FROM feedback LEFT JOIN revisions ON revisions.edition = editions.edition AND is_current
    WHERE (
        feedback.edition = editions.edition
        OR kind = 'never' AND (last_day(feedback.edition) < editions.edition OR NOT is_daily(editions.edition))
    ) AND CASE
        WHEN %(refresh)s OR published_at IS NULL THEN undone_at IS NULL
        WHEN kind = 'never' THEN feedback_id = ANY(inherited_feedback)
        ELSE undone_at IS NULL AND (feedback_id = ANY(inherited_feedback) OR given_at > published_at)
    END ORDER BY feedback_id
) FROM editions WHERE edition = %(edition)s
"""


@dataclass(frozen=True)
class Feedback:
    feedback_id: int
    edition: str
    chapter: int
    title: str
    kind: Kind
    reviewer: str
    note: str | None
    given_at: datetime


@dataclass(frozen=True)
class Unwanted:
    """A story that is not to be shown."""

    theme_id: int
    post_ids: frozenset[str]
    words: frozenset[str]
    direction: Vectors


def save_feedback(db: Database, edition: str, chapter: Chapter, kind: Kind, reviewer: str, note: str | None) -> int:
    """It is on the chapter's whole story. Given twice, it is stored once, so that one undo lifts it."""
    theme_id = db.value("SELECT coalesce(merged_into, theme_id) FROM themes WHERE theme_id = %s", [chapter.theme_id])
    select = (
        "SELECT feedback_id FROM xbook.feedback WHERE (edition, theme_id, kind) = (%s, %s, %s) AND undone_at IS NULL"
    )
    if given := db.value(select, [edition, theme_id, kind]):
        return int(given)
    days = list(map(str, days_of(edition)))
    themed = db.column(
        "SELECT post_id FROM post_themes JOIN themes USING (theme_id) "
        "WHERE edition BETWEEN %s AND %s AND recorded_to IS NULL AND coalesce(merged_into, theme_id) = %s",
        [*days, theme_id],
    )
    post_ids, model = sorted(themed or chapter.sources), stored_model(db) or ""
    story = load_posts(db, post_ids)
    day = db.column("SELECT unnest(post_ids) FROM analyses WHERE edition BETWEEN %s AND %s", days)
    words = _marking_words(story.values(), load_posts(db, set(day) - set(post_ids)).values())
    meaning = _direction(db, model, edition, theme_id, chapter.title, post_ids)
    words = [word for word in words if embedder_for(model).embed([word])[0] @ meaning >= _WORD_COSINE]
    direction = packed(meaning)
    row = (edition, chapter.number, chapter.title, kind, theme_id, post_ids, words, model, direction, reviewer, note)
    insert = (
        "INSERT INTO feedback (edition, chapter, title, kind, theme_id, post_ids, words, model, direction, reviewer, "
        "note) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING feedback_id"
    )
    return int(db.value(insert, row))


def standing_feedback(db: Database) -> list[Feedback]:
    select = (
        "SELECT feedback_id, edition, chapter, title, kind, reviewer, note, given_at FROM feedback "
        "WHERE undone_at IS NULL ORDER BY feedback_id"
    )
    return [Feedback(*row) for row in db.rows(select)]


def withdraw_feedback(db: Database, feedback_id: int) -> bool:
    update = "UPDATE feedback SET undone_at = now() WHERE feedback_id = %s AND undone_at IS NULL"
    return bool(db.execute(update, [feedback_id]))


def settle_feedback(db: Database, edition: str, *, refresh: bool) -> list[int]:
    """The ids that an edition heeds. Publishing fixes them until a refresh, so that a rerun gives the same book.

    A "not today" on the published book is the exception: all that it can ask for is a revision.
    """
    ids: list[int] = db.value(_SETTLE, {"edition": edition, "refresh": refresh})
    update = "UPDATE editions SET inherited_feedback = %s WHERE edition = %s AND inherited_feedback <> %s::bigint[]"
    db.execute(update, [ids, edition, ids])
    return ids


def unwanted_stories(db: Database, feedback_ids: Collection[int], model: str) -> list[Unwanted]:
    def direction(row: Any) -> Vectors:
        if row.model == model:
            return unpacked(row.direction)
        return _direction(db, model, row.edition, row.survivor, row.title, row.post_ids)

    rows = db.rows(
        "SELECT feedback.*, coalesce(merged_into, theme_id) AS survivor FROM feedback JOIN themes USING (theme_id) "
        "WHERE feedback_id = ANY(%s) ORDER BY feedback_id",
        [list(feedback_ids)],
    )
    return [Unwanted(row.survivor, frozenset(row.post_ids), frozenset(row.words), direction(row)) for row in rows]


def stems_of(post: Post) -> set[str]:
    return set(map(stem, re.findall(r"[^\W\d_]{3,}", subject_text(post))))


def _marking_words(story: Collection[Post], others: Collection[Post]) -> list[str]:
    def counts(posts: Iterable[Post]) -> Counter[str]:
        return Counter(word for post in posts for word in stems_of(post))

    # Against a handful of other posts, any word would look rare.
    if len(others) < _FEWEST_OTHERS:
        return []
    least, elsewhere = max(_WORD_POSTS, _WORD_IN_STORY * len(story)), counts(others)
    return sorted(
        word for word, posts in counts(story).items() if posts >= max(least, _STORY_IN_WORD * (posts + elsewhere[word]))
    )


def _direction(db: Database, model: str, edition: str, theme_id: int, title: str, post_ids: list[str]) -> Vectors:
    """From the posts. Where their text has expired, from the theme's day, which `xbook reindex` rebuilds."""
    texts = [text for post in load_posts(db, post_ids).values() if (text := subject_text(post))]
    kept = db.value("SELECT total FROM theme_days WHERE (edition, theme_id) = (%s, %s)", [edition, theme_id])
    total = unpacked(kept) if kept and not texts else vectors_for(db, model, texts or [title]).sum(axis=0)
    direction: Vectors = total / np.linalg.norm(total)
    return direction


def corrections_before(db: Database, end: datetime | None = None) -> list[int]:
    """The rows of the reviewers' standing corrections, of posts made before `end` if that is given."""
    return db.column(
        "SELECT row_id FROM post_stances WHERE source = 'reviewer' AND recorded_to IS NULL "
        "AND posted_at < coalesce(%s::timestamptz, 'infinity') ORDER BY row_id",
        [end],
    )


def kept_corrections(db: Database, edition: str) -> list[int] | None:
    """Those that the edition was planned with. None if it never was."""
    kept: list[int] | None = db.value("SELECT corrections FROM editions WHERE edition = %s", [edition])
    return kept


def keep_corrections(db: Database, edition: str, corrections: list[int]) -> None:
    db.execute(
        "UPDATE editions SET corrections = %(ids)s WHERE edition = %(edition)s AND corrections <> %(ids)s::bigint[]",
        {"ids": corrections, "edition": edition},
    )


def corrected_examples(db: Database, claim_id: str, corrections: Collection[int]) -> dict[int, Example | None]:
    """By row, those on this claim. None where the post's text has expired."""
    rows = db.rows(
        "SELECT row_id, text, stance FROM post_stances JOIN posts USING (post_id) "
        "WHERE claim_id = %s AND row_id = ANY(%s) ORDER BY row_id",
        [claim_id, list(corrections)],
    )
    return {row.row_id: Example(row.text, row.stance) if row.text else None for row in rows}
