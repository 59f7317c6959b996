"""Which snapshot an edition or an anthology is written from: the one stored under its fingerprint, or a new one."""

from dataclasses import dataclass

from xbook.book.snapshot import Snapshot
from xbook.errors import TransientError
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.snapshots import make_current, save_snapshot, snapshot_under
from xbook.storage.database import Database
from xbook.storage.store import Store


@dataclass(frozen=True)
class Keeper:
    store: Store
    edition: str
    fingerprint: str
    refresh: bool

    def reusable(self) -> Snapshot | None:
        """Not one that an outage spoiled. Making that again replays the model calls that did get an answer."""
        stored = None if self.refresh else snapshot_under(self.store.db, self.edition, self.fingerprint)
        return None if stored is None or any(piece.may_pass for piece in stored.fallbacks) else stored

    def keep(self, snapshot: Snapshot) -> list[int]:
        """Returns the chapters' numbers. Of two runs at once, the second takes the snapshot of the first."""
        db = self.store.db
        with db.transaction(lock=MEMORY_LOCK):
            if stored := self.reusable():
                snapshot = stored
            else:
                save_snapshot(db, snapshot, self.fingerprint)
                _require_its_sources(db, snapshot)
            make_current(self.store, self.edition, self.fingerprint)
        return [chapter.number for chapter in snapshot.outline.chapters]


def _require_its_sources(db: Database, snapshot: Snapshot) -> None:
    """Retention and `xbook forget` do not wait for an outline, and see only those that are stored."""
    post_ids, account_ids = snapshot.post_ids(), set(snapshot.account_ids.values())
    posts = db.value("SELECT count(text) FROM posts WHERE post_id = ANY(%s)", [post_ids])
    accounts = db.value("SELECT count(*) FROM accounts WHERE account_id = ANY(%s)", [list(account_ids)])
    if (posts, accounts) != (len(post_ids), len(account_ids)):
        raise TransientError(
            f"A post or an account was removed while edition {snapshot.edition} was outlined. Run it again."
        )
