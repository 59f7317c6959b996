"""Accounts, and what was observed of their profiles."""

from datetime import datetime

from xbook.posts import Profile
from xbook.storage.database import Database
from xbook.storage.writes import upsert

PROFILE_FIELDS = ("display_name", "bio", "follower_count", "following_count")


def is_known(db: Database, handle: str) -> bool:
    return bool(db.value("SELECT 1 FROM accounts WHERE lower(handle) = lower(%s)", [handle]))


def observe_account(db: Database, profile: Profile, observed_at: datetime) -> int:
    """The account's permanent id, matched by the network's id, else by handle."""
    seen = profile.model_dump() | {"at": observed_at}
    with db.transaction(lock="accounts"):
        account_id: int | None = db.value(
            "SELECT account_id FROM accounts WHERE network = %(network)s AND (network_id = %(network_id)s "
            "OR lower(handle) = lower(%(handle)s) AND (network_id IS NULL OR %(network_id)s IS NULL)) "
            "ORDER BY network_id = %(network_id)s DESC NULLS LAST, handle_seen_at DESC",
            seen,
        ) or db.value(
            "INSERT INTO accounts (network, network_id, handle, handle_seen_at) "
            "VALUES (%(network)s, %(network_id)s, %(handle)s, %(at)s) RETURNING account_id",
            seen,
        )
        seen["id"] = account_id
        db.execute(
            "UPDATE accounts SET network_id = %(network_id)s "
            "WHERE account_id = %(id)s AND network_id IS NULL AND %(network_id)s IS NOT NULL;"
            "UPDATE accounts SET handle = %(handle)s, handle_seen_at = %(at)s, "
            "updated_at = CASE WHEN handle = %(handle)s THEN updated_at ELSE now() END "
            "WHERE account_id = %(id)s "
            "AND (handle_seen_at < %(at)s OR handle_seen_at = %(at)s AND handle <> %(handle)s)",
            seen,
        )
        observation = {"account_id": account_id, "observed_at": observed_at}
        observation |= {name: seen[name] for name in PROFILE_FIELDS}
        upsert(db, "profile_observations", ["account_id", "observed_at"], [observation])
    assert account_id is not None
    return account_id
