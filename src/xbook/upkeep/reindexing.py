"""Moves the memory to another embedding model. Themes keep their ids and their posts."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np

from xbook.config.settings import Config
from xbook.embedding.embedder import Vectors
from xbook.embedding.text import subject_text
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.posts import load_posts
from xbook.memory.themes import summarise_themes, themes_of
from xbook.memory.vectors import packed, stored_model, unpacked, vectors_for
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert
from xbook.upkeep.indexing import rebuild_index

log = logging.getLogger(__name__)

_TEXTS_A_COMMIT = 500
_THEMES_A_SUMMARY = 100


def reindex(store: Store, config: Config) -> None:
    """Vectors are kept as they come, so an interrupted call loses little. The switch is one commit."""
    db, model = store.db, config.embedding.model
    if stored_model(db) != model:
        # A model that does not work must fail before it is recorded, even where there is nothing to embed.
        vectors_for(db, model, [config.book_settings.title])
        _embed_posts(db, model)
        _embed_theme_names(db, model)
        with db.transaction(lock=MEMORY_LOCK):
            _rebuild_themes(db, model)
            upsert(db, "settings", ["name"], [{"name": "embedding_model", "value": model}])
    else:
        _embed_posts(db, model)
    rebuild_index(store, config)


def _embed_posts(db: Database, model: str) -> None:
    post_ids = db.column(
        "SELECT post_id FROM posts WHERE text IS NOT NULL AND subject_hash IS NOT NULL "
        "AND NOT EXISTS (SELECT FROM vectors WHERE model = %s AND text_hash = subject_hash) ORDER BY posted_at",
        [model],
    )
    for start in range(0, len(post_ids), _TEXTS_A_COMMIT):
        batch = post_ids[start : start + _TEXTS_A_COMMIT]
        vectors_for(db, model, [subject_text(post) for post in load_posts(db, batch).values()])
        log.info("Embedded %s of %s posts.", f"{start + len(batch):,}", f"{len(post_ids):,}")


def _embed_theme_names(db: Database, model: str) -> None:
    """Ahead of the switch, so that it does not hold the lock while the model works."""
    days = db.rows(
        "SELECT DISTINCT name, description FROM theme_days JOIN post_themes USING (edition, theme_id) "
        "JOIN posts USING (post_id) WHERE recorded_to IS NULL AND text IS NULL"
    )
    for start in range(0, len(days), _TEXTS_A_COMMIT):
        batch = days[start : start + _TEXTS_A_COMMIT]
        vectors_for(db, model, [_label(day) for day in batch])
        log.info("Embedded %s of %s names of expired stories.", f"{start + len(batch):,}", f"{len(days):,}")


def _rebuild_themes(db: Database, model: str) -> None:
    for edition in db.column("SELECT DISTINCT edition FROM theme_days"):
        theme_ids, texts = themes_of(db, edition), defaultdict[int, list[str]](list)
        for post_id, post in load_posts(db, theme_ids).items():
            texts[theme_ids[post_id]].append(subject_text(post))
        totals = [
            (edition, day.theme_id, packed(_total(db, model, day, texts[day.theme_id])))
            for day in db.rows("SELECT * FROM theme_days WHERE edition = %s", [edition])
        ]
        db.execute_many(
            "UPDATE theme_days SET total = new.total, updated_at = now() "
            "FROM (VALUES %s) new (edition, theme_id, total) "
            "WHERE (theme_days.edition, theme_days.theme_id) = (new.edition, new.theme_id)",
            totals,
        )
    themes = db.column("SELECT theme_id FROM themes WHERE size > 0")
    for start in range(0, len(themes), _THEMES_A_SUMMARY):
        summarise_themes(db, themes[start : start + _THEMES_A_SUMMARY])


def _total(db: Database, model: str, day: Any, texts: list[str]) -> Vectors:
    """The sum of one day's vectors in a theme. Where text has expired, the name and what is left stand in."""
    is_whole = len(texts) == day.size
    total: Vectors = vectors_for(db, model, texts if is_whole else [*texts, _label(day)]).sum(axis=0)
    if not is_whole:
        # Linking reads total / size as how tight a theme is. A few texts would look tighter than all were.
        total *= np.linalg.norm(unpacked(day.total)) / np.linalg.norm(total)
    return total


def _label(day: Any) -> str:
    return f"{day.name}. {day.description}"
