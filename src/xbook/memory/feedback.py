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
from xbook.embedding.embedder import Vectors
from xbook.embedding.text import subject_text
from xbook.language.phrases import stem
from xbook.memory.posts import load_posts
from xbook.memory.stance.examples import Example
from xbook.memory.vectors import packed, stored_model, unpacked, vectors_for
from xbook.posts import Post
from xbook.storage.database import Database

Kind = Literal["never", "not_today"]

# A word marks a story if this share of its posts has it, and few of the day's other posts do.
_WORD_IN_STORY, _WORD_ELSEWHERE = 0.3, 0.03
_WORD_POSTS = 3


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
    direction = packed(_direction(db, model, edition, theme_id, chapter.title, post_ids))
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
    """The ids that an edition heeds: its own, and what it inherits, which publishing fixes until a refresh."""
    named = {"edition": edition, "refresh": refresh}
    db.execute(
        "UPDATE editions SET inherited_feedback = ARRAY("
        "SELECT feedback_id FROM feedback WHERE kind = 'never' AND undone_at IS NULL "
        "AND (last_day(edition) < %(edition)s OR NOT is_daily(%(edition)s) AND edition <> %(edition)s)) "
        "WHERE edition = %(edition)s "
        "AND (%(refresh)s OR NOT EXISTS (SELECT FROM revisions WHERE edition = %(edition)s))",
        named,
    )
    return db.column(
        "SELECT feedback_id FROM feedback WHERE edition = %(edition)s AND undone_at IS NULL "
        "UNION SELECT unnest(inherited_feedback) FROM editions WHERE edition = %(edition)s ORDER BY 1",
        named,
    )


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
    if len(others) * _WORD_ELSEWHERE < 1:
        return []
    least, elsewhere = max(_WORD_POSTS, _WORD_IN_STORY * len(story)), counts(others)
    most = _WORD_ELSEWHERE * len(others)
    return sorted(
        word for word, posts in counts(story).items() if posts >= least and elsewhere[word] <= min(most, posts)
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
    db.execute("UPDATE editions SET corrections = %s WHERE edition = %s", [corrections, edition])


def corrected_examples(db: Database, claim_id: str, corrections: Collection[int]) -> dict[int, Example | None]:
    """By row, those on this claim. None where the post's text has expired."""
    rows = db.rows(
        "SELECT row_id, text, stance FROM post_stances JOIN posts USING (post_id) "
        "WHERE claim_id = %s AND row_id = ANY(%s) ORDER BY row_id",
        [claim_id, list(corrections)],
    )
    return {row.row_id: Example(row.text, row.stance) if row.text else None for row in rows}
