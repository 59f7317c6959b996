"""Folds duplicates into their survivors. Their rows are superseded and kept, and their ids still resolve.

`survivors` maps each duplicate to an id that is not itself one. The caller holds the memory lock.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from xbook.memory import facts
from xbook.memory.themes import POST_THEME_COLUMNS, summarise_themes
from xbook.memory.vectors import packed, unpacked
from xbook.storage.database import Database, query
from xbook.storage.writes import Scope, believe, upsert


def merge_themes(db: Database, survivors: Mapping[int, int]) -> None:
    if not survivors:
        return
    duplicates = [list(survivors)]
    _redirect(db, "themes", "theme_id", list(survivors.items()))
    posts = db.rows("SELECT * FROM post_themes WHERE recorded_to IS NULL AND theme_id = ANY(%s)", duplicates)
    changed = believe(
        db,
        Scope("post_themes", POST_THEME_COLUMNS, "theme_id = ANY(%s)", duplicates),
        ((row.post_id, survivors[row.theme_id], row.edition, row.account_id, row.posted_at) for row in posts),
    )
    _merge_days(db, survivors)
    summarise_themes(db, {*survivors, *survivors.values()})
    facts.derive_account_themes(db, {(account_id, theme_id) for _, theme_id, _, account_id, _ in changed})
    db.execute(
        "UPDATE claims SET theme_id = themes.merged_into, updated_at = now() FROM themes "
        "WHERE themes.theme_id = claims.theme_id AND themes.merged_into IS NOT NULL"
    )
    # Together, the merged themes may now hold more of a claim's posts than the theme that it was in.
    db.execute(query("place_claims_in_themes"), [facts.claims_observed_in(db, [row.post_id for row in posts])])


def merge_claims(db: Database, survivors: Mapping[str, str]) -> None:
    """Observations keep the claim that they were made on, and standing_observations resolves it."""
    _redirect(db, "claims", "claim_id", list(survivors.items()))
    facts.derive_stances(db, list(survivors))


def restore_configured_claims(db: Database) -> None:
    """A merged claim that has since been put in the config gets its observations back."""
    select = "SELECT claim_id, merged_into FROM claims WHERE origin = 'config' AND merged_into IS NOT NULL"
    survivors = dict(db.rows(select))
    db.execute("UPDATE claims SET merged_into = NULL, updated_at = now() WHERE claim_id = ANY(%s)", [list(survivors)])
    facts.derive_stances(db, [*survivors, *survivors.values()])


def _redirect(db: Database, table: str, key: str, merges: list[tuple[Any, Any]]) -> None:
    """Ids that led to a duplicate move on too, so that every id resolves in one step."""
    db.execute_many(
        f"UPDATE {table} SET merged_into = survivor, updated_at = now() FROM (VALUES %s) merges (duplicate, survivor) "
        f"WHERE coalesce(merged_into, {key}) = duplicate",
        merges,
    )


def _merge_days(db: Database, survivors: Mapping[int, int]) -> None:
    days = defaultdict(list)
    select = "SELECT * FROM theme_days WHERE theme_id = ANY(%s) ORDER BY size DESC, theme_id"
    for row in db.rows(select, [[*survivors, *survivors.values()]]):
        days[row.edition, survivors.get(row.theme_id, row.theme_id)].append(row)
    merged = [
        {
            "edition": edition,
            "theme_id": theme_id,
            "name": parts[0].name,
            "description": parts[0].description,
            "size": sum(part.size for part in parts),
            "total": packed(np.sum([unpacked(part.total) for part in parts], axis=0)),
            "first_seen": min(part.first_seen for part in parts),
            "last_seen": max(part.last_seen for part in parts),
        }
        for (edition, theme_id), parts in days.items()
    ]
    db.execute("DELETE FROM theme_days WHERE theme_id = ANY(%s)", [list(survivors)])
    upsert(db, "theme_days", ["edition", "theme_id"], merged)
