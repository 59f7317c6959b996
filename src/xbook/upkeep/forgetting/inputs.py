"""What was read but is not a fact: raw files, scans, fetched pages, lookups and plans."""

import json
from pathlib import PurePosixPath

from xbook.memory.plans import Plan
from xbook.memory.snapshots import edition_lock
from xbook.memory.tombstones import Tombstones, id_mark
from xbook.posts import Post
from xbook.sources.fetching.network import Lookup
from xbook.sources.raw import RawFile, write_raw
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.forgetting.tables import tables_with


def clean_raw_files(store: Store, tombstones: Tombstones) -> int:
    """Reads them all, since one that was never analysed is known to no table. Returns how many changed."""
    artifacts, changed = store.artifacts, 0
    for key in artifacts.keys("raw_data"):
        # So that neither retention nor another forgetting changes it between the read and the write.
        with store.db.transaction(lock=edition_lock(PurePosixPath(key).stem)):
            changed += _clean_raw_file(artifacts, key, tombstones)
    # An empty folder still bears the handle.
    for handle in filter(tombstones.has_handle, artifacts.folders("raw_data")):
        artifacts.delete(f"raw_data/{handle}")
    return changed


def _clean_raw_file(artifacts: Artifacts, key: str, tombstones: Tombstones) -> bool:
    if tombstones.has_handle(PurePosixPath(key).parent.name):
        artifacts.delete(key)
        return True
    try:
        raw = RawFile.model_validate_json(artifacts.read(key) or b"")
    except ValueError:
        artifacts.delete(key)  # Nothing can read it, or tell what it holds.
        return False
    if (kept := raw.without(tombstones)) != raw:
        write_raw(artifacts, kept)
    return kept != raw


def clean_fetches(db: Database, tombstones: Tombstones) -> None:
    # Scans cost nothing to make again.
    db.execute("DELETE FROM file_scans")
    for table in tables_with(db, "handle_key"):
        keys = list(filter(tombstones.has_handle, db.column(f"SELECT DISTINCT handle_key FROM {table}")))
        db.execute(f"DELETE FROM {table} WHERE handle_key = ANY(%s)", [keys])
    _clean_pages(db, tombstones)
    _clean_lookups(db, tombstones)
    for row in db.rows("SELECT edition, list_id, members FROM list_readings"):
        kept = {
            handle: network_id
            for handle, network_id in row.members.items()
            if not tombstones.has_handle(handle) and id_mark(network_id) not in tombstones.marks
        }
        if kept != row.members:
            update = "UPDATE list_readings SET members = %s WHERE edition = %s AND list_id = %s"
            db.execute(update, [json.dumps(kept), row.edition, row.list_id])
    for caller in db.column("SELECT DISTINCT unnest(callers) FROM circuits"):
        if tombstones.has_handle(caller.rpartition(" ")[2]):
            db.execute("UPDATE circuits SET callers = array_remove(callers, %s)", [caller])


def _clean_pages(db: Database, tombstones: Tombstones) -> None:
    key = "(edition, handle_key, post_id) = (%(edition)s, %(handle_key)s, %(post_id)s)"
    for row in db.rows("SELECT * FROM fetched_posts"):
        post = Post.model_validate_json(row.body)
        if (kept := tombstones.cleaned(post)) is None:
            db.execute(f"DELETE FROM fetched_posts WHERE {key}", row._asdict())
        elif kept != post:
            post_ids = [post_id for post_id in row.post_ids if post_id not in tombstones.post_ids]
            new = row._asdict() | {"body": kept.model_dump_json(), "post_ids": post_ids}
            db.execute(f"UPDATE fetched_posts SET body = %(body)s, post_ids = %(post_ids)s WHERE {key}", new)


def _clean_lookups(db: Database, tombstones: Tombstones) -> None:
    for row in db.rows("SELECT edition, handle_key, body FROM profile_lookups WHERE body ->> 'profile' IS NOT NULL"):
        lookup = Lookup.model_validate(row.body)
        if (kept := lookup.without(tombstones)) != lookup:
            update = "UPDATE profile_lookups SET body = %s WHERE edition = %s AND handle_key = %s"
            db.execute(update, [kept.model_dump_json(), row.edition, row.handle_key])


def clean_plans(db: Database, tombstones: Tombstones) -> None:
    for edition in db.column("SELECT edition FROM editions"):
        plan = Plan.model_validate_json(db.value("SELECT plan::text FROM editions WHERE edition = %s", [edition]))
        if (kept := plan.without(tombstones)) != plan:
            update = "UPDATE editions SET plan = %s, updated_at = now() WHERE edition = %s"
            db.execute(update, [kept.model_dump_json(), edition])
