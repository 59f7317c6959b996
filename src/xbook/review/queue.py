"""The editions that wait for a person."""

from xbook.memory.drafts import Standing, standing
from xbook.storage.store import Store


def held_editions(store: Store) -> list[Standing]:
    unpublished = store.db.column(
        "SELECT edition FROM drafts WHERE NOT EXISTS (SELECT FROM revisions WHERE is_current "
        "AND (revisions.edition, revisions.content_hash) = (drafts.edition, drafts.content_hash)) ORDER BY edition"
    )
    return [draft for edition in unpublished if (draft := standing(store, edition)).state == "held"]
