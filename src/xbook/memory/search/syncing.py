"""Keeps the index in step with the posts. Triggers note each change in a backlog, which is worked off here."""

from collections.abc import Collection

from xbook.config.settings import Config
from xbook.embedding.text import subject_text
from xbook.memory.posts import load_posts
from xbook.memory.search.backends import POSTGRES, Build, current_build, is_behind, open_index, place_of
from xbook.memory.search.index import Document, Index
from xbook.memory.search.postgres import PostgresIndex
from xbook.memory.search.terms import post_terms
from xbook.memory.vectors import stored_model, vectors_for
from xbook.storage.database import Database
from xbook.storage.store import Store

_LOCK = "search"
_CHANGES_A_BATCH = 1000


def catch_up(store: Store, config: Config) -> None:
    """Indexes what changed, or everything where the index is missing or was built another way."""
    _sync(store, config, afresh=False)


def rebuild(store: Store, config: Config) -> None:
    _sync(store, config, afresh=True)


def _sync(store: Store, config: Config, afresh: bool) -> None:
    db = store.db
    with open_index(store, config) as index:
        with db.transaction(lock=_LOCK):
            build = Build(place_of(config), stored_model(db) if index.enable_vectors() else None)
            if afresh or build != current_build(db) or not index.exists():
                _start_over(db, index, build)
        while is_behind(db) and _index_a_batch(db, index, build):
            pass


def _start_over(db: Database, index: Index, build: Build) -> None:
    if build.place != POSTGRES:
        # An index that nobody updates would keep words past their retention.
        PostgresIndex(db).clear()
    db.execute(
        "DELETE FROM search_index; INSERT INTO search_index (place, model, format) VALUES (%s, %s, %s);"
        "WITH superseded AS (DELETE FROM search_backlog) "
        "INSERT INTO search_backlog (post_id) SELECT post_id FROM posts WHERE text IS NOT NULL ORDER BY posted_at",
        build,
    )
    index.clear()


def _index_a_batch(db: Database, index: Index, build: Build) -> bool:
    """Its changes leave the backlog only if the index took them all. False when another process started over."""
    with db.transaction(lock=_LOCK):
        if current_build(db) != build:
            return False
        post_ids = set(
            db.column(
                "DELETE FROM search_backlog WHERE change_id = ANY(ARRAY("
                "SELECT change_id FROM search_backlog ORDER BY change_id LIMIT %s)) RETURNING post_id",
                [_CHANGES_A_BATCH],
            )
        )
        documents = _documents(db, post_ids, build.model)
        index.remove(post_ids - {document.post_id for document in documents})
        index.put(documents)
        if not is_behind(db):
            index.settle()
    return True


def _documents(db: Database, post_ids: Collection[str], model: str | None) -> list[Document]:
    posts = load_posts(db, post_ids)
    subjects = {post_id: text for post_id, post in posts.items() if (text := subject_text(post))}
    vectors = dict(zip(subjects, vectors_for(db, model, list(subjects.values())), strict=True)) if model else {}
    terms = dict(zip(posts, post_terms(db, list(posts.values())), strict=True))
    rows = db.rows(
        "SELECT post_id, account_id, (SELECT theme_id FROM post_themes WHERE post_id = posts.post_id "
        "AND recorded_to IS NULL), posted_at FROM posts WHERE post_id = ANY(%s) ORDER BY posted_at, post_id",
        [list(posts)],
    )
    return [
        Document(row.post_id, row.account_id, row.theme_id, row.posted_at, terms[row.post_id], vectors.get(row.post_id))
        for row in rows
    ]
