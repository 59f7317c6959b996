"""Stored themes, and which posts are in them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.linking import KnownTheme
from xbook.memory.vectors import packed, unpacked
from xbook.storage.database import Database
from xbook.storage.writes import Scope, believe, upsert

POST_THEME_COLUMNS = ("post_id", "theme_id", "edition", "account_id", "posted_at")

# A sequence would skip the ids of a try that was rolled back, and a book names its themes. No theme is ever deleted.
_NEW_THEME = """
INSERT INTO themes (theme_id) OVERRIDING SYSTEM VALUE SELECT coalesce(max(theme_id), 0) + 1 FROM themes
RETURNING theme_id
"""


@dataclass(frozen=True)
class FoundTheme:
    """A theme's posts of one edition."""

    theme_id: int | None
    name: str
    description: str
    post_ids: list[str]
    total: Vectors


def known_themes(db: Database) -> list[KnownTheme]:
    rows = db.rows("SELECT theme_id, total, size FROM themes WHERE size > 0 ORDER BY theme_id")
    return [KnownTheme(row.theme_id, unpacked(row.total), row.size) for row in rows]


def themes_of(db: Database, edition: str) -> dict[str, int]:
    """By post id."""
    select = "SELECT post_id, theme_id FROM post_themes WHERE edition = %s AND recorded_to IS NULL"
    return dict(db.rows(select, [edition]))


def save_themes(db: Database, edition: str, themes: Sequence[FoundTheme]) -> set[tuple[int, int]]:
    """Returns the pairs of account and theme whose posts changed. The caller holds the memory lock."""
    ids = [theme.theme_id or db.value(_NEW_THEME) for theme in themes]
    post_ids = [post_id for theme in themes for post_id in theme.post_ids]
    select = "SELECT post_id, account_id, posted_at FROM posts WHERE post_id = ANY(%s)"
    posts = {row.post_id: row for row in db.rows(select, [post_ids])}
    changed = believe(
        db,
        Scope("post_themes", POST_THEME_COLUMNS, "edition = %s OR post_id = ANY(%s)", [edition, post_ids]),
        (
            (post_id, theme_id, edition, posts[post_id].account_id, posts[post_id].posted_at)
            for theme_id, theme in zip(ids, themes, strict=True)
            for post_id in theme.post_ids
        ),
    )
    dropped = db.column(
        "DELETE FROM theme_days WHERE edition = %s AND theme_id <> ALL(%s) RETURNING theme_id", [edition, ids]
    )
    days = [
        {
            "edition": edition,
            "theme_id": theme_id,
            "name": theme.name,
            "description": theme.description,
            "size": len(theme.post_ids),
            "total": packed(theme.total),
            "first_seen": min(posts[post_id].posted_at for post_id in theme.post_ids),
            "last_seen": max(posts[post_id].posted_at for post_id in theme.post_ids),
        }
        for theme_id, theme in zip(ids, themes, strict=True)
    ]
    upsert(db, "theme_days", ["edition", "theme_id"], days)
    summarise_themes(db, [*ids, *dropped])
    return {(account_id, theme_id) for _, theme_id, _, account_id, _ in changed}


def rename_themes(db: Database, edition: str, names: Mapping[int, tuple[str, str]]) -> None:
    """Sets the names and descriptions that themes have in one edition. The caller holds the memory lock."""
    db.execute_many(
        "UPDATE theme_days SET name = new.name, description = new.description, updated_at = now() "
        "FROM (VALUES %s) new (edition, theme_id, name, description) "
        "WHERE (theme_days.edition, theme_days.theme_id) = (new.edition, new.theme_id) "
        "AND (theme_days.name, theme_days.description) <> (new.name, new.description)",
        [(edition, theme_id, *named) for theme_id, named in names.items()],
    )
    summarise_themes(db, names)


def summarise_themes(db: Database, theme_ids: Collection[int]) -> None:
    """Adds up each theme's days. It takes the name that it had on its busiest."""
    rows = db.rows("SELECT * FROM theme_days WHERE theme_id = ANY(%s) ORDER BY theme_id, edition", [list(theme_ids)])
    summaries = []
    for theme_id, group in groupby(rows, key=lambda row: row.theme_id):
        days = list(group)
        busiest = max(days, key=lambda day: day.size)
        total = np.sum([unpacked(day.total) for day in days], axis=0)
        first, last = min(day.first_seen for day in days), max(day.last_seen for day in days)
        size = sum(day.size for day in days)
        summaries.append((theme_id, busiest.name, busiest.description, size, packed(total), first, last))
    columns = "name, description, size, total, first_seen, last_seen"
    stored, new = (", ".join(f"{table}.{name}" for name in columns.split(", ")) for table in ("themes", "new"))
    db.execute_many(
        f"UPDATE themes SET ({columns}, updated_at) = ({new}, now()) FROM (VALUES %s) new (theme_id, {columns}) "
        f"WHERE themes.theme_id = new.theme_id AND ({stored}) IS DISTINCT FROM ({new})",
        summaries,
    )
    db.execute(
        "UPDATE themes SET size = 0, total = NULL, updated_at = now() WHERE theme_id = ANY(%s) AND size > 0",
        [list(set(theme_ids) - {summary[0] for summary in summaries})],
    )
