"""Gives the themes that lost posts new totals, and new names where the old came from those posts."""

from collections.abc import Collection
from typing import Any

import numpy as np

from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import subject_text
from xbook.language.naming import Namer
from xbook.memory.posts import load_posts
from xbook.memory.themes import summarise_themes
from xbook.memory.vectors import packed, stored_model, vectors_for
from xbook.stages.synthesize.titles import story_title
from xbook.storage.database import Database
from xbook.upkeep.forgetting.removal import Removal

UNNAMED = "Title removed"

_KEY = "edition = %(edition)s AND theme_id = %(theme_id)s"


def days_touched(db: Database, removal: Removal) -> list[Any]:
    """Those that hold any of the posts, and others to which a model carried their words."""
    select = "SELECT edition, theme_id, name FROM theme_days JOIN post_themes USING (edition, theme_id)"
    holding = db.rows(f"{select} WHERE post_id = ANY(%s) GROUP BY 1, 2", [removal.touched])
    stories, carried = {day[:2] for day in holding}, {day.name for day in holding if removal.gave(day.name)}
    return [
        day
        for day in db.rows("SELECT edition, theme_id, name, description FROM theme_days ORDER BY 1, 2")
        if day[:2] in stories or day.name in carried or removal.shows_in(day.name) or removal.shows_in(day.description)
    ]


def mend_themes(db: Database, removal: Removal, days: list[Any]) -> int:
    """`days` are from before the posts went. Returns how many names changed."""
    renamed = sum(_mend_day(db, removal, day) for day in days)
    theme_ids = list({day.theme_id for day in days})
    summarise_themes(db, theme_ids)
    # An emptied or merged theme keeps its row, since books refer to it, and would keep its last name.
    select = (
        "SELECT theme_id, name, description, merged_into FROM themes "
        "WHERE size = 0 AND (theme_id = ANY(%(ids)s) OR merged_into = ANY(%(ids)s))"
    )
    for theme in db.rows(select, {"ids": theme_ids}):
        if not theme.merged_into or removal.gave(theme.name) or removal.gave(theme.description):
            db.execute(
                "UPDATE themes SET name = '', description = '', updated_at = now() WHERE theme_id = %s",
                [theme.theme_id],
            )
    return renamed


def _mend_day(db: Database, removal: Removal, day: Any) -> bool:
    row = day._asdict()
    members = db.rows(f"SELECT post_id, posted_at FROM post_themes WHERE {_KEY} AND recorded_to IS NULL", row)
    post_ids, times = [member.post_id for member in members], [member.posted_at for member in members]
    story = (day.edition, day.theme_id)
    is_stale = removal.retire(day.name, story)
    if not members:
        db.execute(f"DELETE FROM theme_days WHERE {_KEY}", row)
        return True
    name = title_for(db, post_ids) if is_stale else day.name
    keeps_description = not is_stale and not removal.gave(day.description.removeprefix("Posts about "), story)
    row |= {
        "name": name,
        "description": day.description if keeps_description else f"Posts about {name}.",
        "size": len(members),
        "total": packed(mean_vector(db, post_ids, name) * len(members)),
        "first": min(times),
        "last": max(times),
    }
    db.execute(
        "UPDATE theme_days SET (name, description, size, total, first_seen, last_seen, updated_at) = "
        f"(%(name)s, %(description)s, %(size)s, %(total)s, %(first)s, %(last)s, now()) WHERE {_KEY}",
        row,
    )
    return is_stale


def title_for(db: Database, post_ids: Collection[str]) -> str:
    """From the phrases of posts that stay, as the extractive engine would."""
    posts, vectors = list(load_posts(db, post_ids).values()), _vectors(db, post_ids)
    if not len(vectors):
        return UNNAMED
    direction = vectors.sum(axis=0) / np.linalg.norm(vectors.sum(axis=0))
    embed = embedder_for(stored_model(db) or "").embed
    names = Namer(posts).phrases(posts, lambda phrases: [float(vector @ direction) for vector in embed(phrases)])
    return story_title(names, posts)


def mean_vector(db: Database, post_ids: Collection[str], name: str) -> Vectors:
    """Where retention took the posts' text, the name stands in for them."""
    vectors = _vectors(db, post_ids)
    mean: Vectors = (vectors if len(vectors) else embedder_for(stored_model(db) or "").embed([name])).mean(axis=0)
    return mean


def _vectors(db: Database, post_ids: Collection[str]) -> Vectors:
    subjects = filter(None, map(subject_text, load_posts(db, post_ids).values()))
    return vectors_for(db, stored_model(db) or "", list(subjects))
