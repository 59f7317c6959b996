"""The editions that wait for a person."""

from xbook.memory.drafts import Standing, standing
from xbook.storage.store import Store


def unpublished_editions(store: Store) -> list[Standing]:
    editions = store.db.column(
        "SELECT edition FROM drafts WHERE NOT EXISTS (SELECT FROM revisions WHERE is_current "
        "AND (revisions.edition, revisions.content_hash) = (drafts.edition, drafts.content_hash)) ORDER BY edition"
    )
    return [standing(store, edition) for edition in editions]


def held_editions(store: Store) -> list[Standing]:
    return [draft for draft in unpublished_editions(store) if draft.state == "held"]


def latest_published(store: Store, most: int = 30) -> list[tuple[str, str]]:
    """Each edition with its title, the newest first."""
    return store.db.rows("SELECT edition, title FROM revisions WHERE is_current ORDER BY edition DESC LIMIT %s", [most])
