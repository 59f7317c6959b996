"""Profiles, looked up once an edition for many accounts, and the ids that outlast a change of handle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xbook.config.accounts import Account
from xbook.memory.tombstones import follow_renamings
from xbook.posts import handle_key
from xbook.sources.fetching.network import Lookup, Network
from xbook.storage.database import Database
from xbook.storage.writes import upsert


class Lookups:
    def __init__(self, db: Database, edition: str, run_id: str) -> None:
        self._db, self._edition, self._run_id = db, edition, run_id

    def stored(self, account: Account) -> Lookup | None:
        select = "SELECT body FROM profile_lookups WHERE edition = %s AND handle_key = %s"
        body = self._db.value(select, [self._edition, handle_key(account.handle)])
        lookup = Lookup.model_validate(body) if body else None
        is_someone_else = lookup and lookup.profile and account.id not in (None, lookup.profile.network_id)
        return None if is_someone_else else lookup

    def find(self, network: Network, account: Account, planned: Sequence[Account], *, refetch: bool) -> Lookup:
        """Takes along the other planned accounts that have no profile yet."""
        if (lookup := self.stored(account)) and self._is_current(account, lookup, refetch):
            return lookup
        with self._one_at_a_time(account.network):
            if (lookup := self.stored(account)) and self._is_current(account, lookup, refetch):
                return lookup
            done = self._looked_up(this_run_only=refetch) | {handle_key(account.handle)}
            others = [
                other for other in planned if other.network == account.network and handle_key(other.handle) not in done
            ]
            batch = with_known_ids(self._db, [account, *others][: network.accounts_a_lookup])
            for asked, found in network.look_up(batch):
                self.save(asked, found)
        lookup = self.stored(account)
        assert lookup
        return lookup

    def save(self, account: Account, lookup: Lookup) -> None:
        key = {"edition": self._edition, "handle_key": handle_key(account.handle)}
        with self._db.transaction():
            lookup = lookup.without(follow_renamings(self._db, filter(None, [lookup.profile])))
            row = key | {"run_id": self._run_id, "body": lookup.model_dump_json()}
            upsert(self._db, "profile_lookups", list(key), [row])
            if lookup.profile:
                known = {"network": account.network, "handle_key": key["handle_key"]}
                upsert(self._db, "network_ids", list(known), [known | {"network_id": lookup.profile.network_id}])

    def _is_current(self, account: Account, lookup: Lookup, refetch: bool) -> bool:
        """An account that was missing is asked for again when its own task comes back."""
        key = handle_key(account.handle)
        if refetch and key not in self._looked_up(this_run_only=True):
            return False
        select = "SELECT status FROM fetches WHERE edition = %s AND handle_key = %s"
        return bool(lookup.profile) or self._db.value(select, [self._edition, key]) not in ("private", "not_found")

    def _looked_up(self, *, this_run_only: bool) -> set[str]:
        select = "SELECT handle_key FROM profile_lookups WHERE edition = %s AND (run_id = %s OR NOT %s)"
        return set(self._db.column(select, [self._edition, self._run_id, this_run_only]))

    @contextmanager
    def _one_at_a_time(self, network: str) -> Iterator[None]:
        """Not a transaction's lock, since what a failed request wrote to the circuit breaker must stay."""
        name = [f"xbook profiles {network} {self._edition}"]
        self._db.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", name)
        try:
            yield
        finally:
            self._db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", name)


def with_known_ids(db: Database, accounts: Sequence[Account]) -> list[Account]:
    """Each with the id that its handle had when it was first looked up, unless the config names one."""
    keys = [handle_key(account.handle) for account in accounts]
    rows = db.rows("SELECT network, handle_key, network_id FROM network_ids WHERE handle_key = ANY(%s)", [keys])
    known = {(row.network, row.handle_key): row.network_id for row in rows}
    return [
        account.model_copy(update={"id": account.id or known.get((account.network, key))})
        for account, key in zip(accounts, keys, strict=True)
    ]
