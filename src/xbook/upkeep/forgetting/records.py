"""What was written down along the way: model transcripts, stored replies, and the logs of local runs."""

from xbook import llm, resources
from xbook.errors import XbookError
from xbook.storage.store import Store
from xbook.upkeep.forgetting.removal import Removal

_LOG_FOLDERS = ("logs", "airflow/logs")


def remove_model_records(store: Store, removal: Removal) -> int:
    """By id, and then by content, since a prompt can name an account or a title without showing its posts."""
    db, artifacts = store.db, store.artifacts
    before = len(artifacts.keys("transcripts"))
    llm.forget_posts(store, removal.touched)
    # So that they are not deleted again each time. A call under way has yet to write its transcript.
    db.execute(
        "UPDATE model_calls SET post_ids = '{}' WHERE post_ids && %s::text[] AND outcome <> 'pending'",
        [removal.touched],
    )
    for edition in db.column("SELECT DISTINCT edition FROM model_replies"):
        replies = db.rows("SELECT request_hash, body FROM model_replies WHERE edition = %s", [edition])
        stale = [reply.request_hash for reply in replies if removal.shows_in_json(reply.body)]
        db.execute("DELETE FROM model_replies WHERE edition = %s AND request_hash = ANY(%s)", [edition, stale])
    for key in artifacts.keys("transcripts"):
        if removal.shows_in((artifacts.read(key) or b"").decode(errors="replace").replace("\\n", " ")):
            artifacts.delete(key)
    return before - len(artifacts.keys("transcripts"))


def clean_logs(removal: Removal) -> int:
    """Drops the lines that name the account or repeat the words. Returns how many logs had any."""
    changed = 0
    for path in (path for folder in _LOG_FOLDERS for path in (resources.home() / folder).rglob("*.log")):
        try:
            lines = path.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
            kept = [line for line in lines if not (removal.names_account(line) or removal.wording.is_repeated_in(line))]
            if kept != lines:
                # In place, since a running process may be appending to it.
                path.write_text("".join(kept), encoding="utf-8")
                changed += 1
        except FileNotFoundError:
            continue
        except OSError as error:
            raise XbookError(f"Cannot clean {path}: {error.strerror}. Delete it, and forget again.") from error
    return changed
