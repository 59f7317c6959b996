"""An X list as the set of accounts. An edition keeps the members that it first read."""

import json

from xbook.config.accounts import Account
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.memory.tombstones import follow_renamings
from xbook.posts import MAX_ACCOUNTS, handle_key
from xbook.sources.fetching.failures import Unavailable
from xbook.sources.fetching.lookups import Lookups, with_known_ids
from xbook.sources.rows import Row, objects_in
from xbook.sources.x_api.client import XClient, next_token, open_x
from xbook.sources.x_api.problems import errors_in, unavailable
from xbook.sources.x_api.profiles import lookup_of
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert


def with_list_members(store: Store, config: Config, edition: str, run_id: str) -> tuple[Account, ...]:
    """The target_accounts, then the list's other members."""
    list_id = str(config.source.x.list)
    with open_x(store, config.source.x, edition) as x:
        members = _members(store.db, x, edition, run_id, list_id)
    targets = with_known_ids(store.db, config.target_accounts)
    handles, ids = {handle_key(target.handle) for target in targets}, {target.id for target in targets}
    added = [member for member in members if handle_key(member.handle) not in handles and member.id not in ids]
    if not (targets or added):
        raise InputError(f"source.x.list {list_id} has no members. Add some, or list target_accounts.")
    if len(targets) + len(added) > MAX_ACCOUNTS:
        raise InputError(
            f"source.x.list {list_id} takes the book over the limit of {MAX_ACCOUNTS:,} accounts. Split it."
        )
    return (*config.target_accounts, *added)


def _members(db: Database, x: XClient, edition: str, run_id: str, list_id: str) -> list[Account]:
    """The members' profiles come with them, and are saved for the scrape tasks."""
    key = {"edition": edition, "list_id": list_id}
    stored = db.row("SELECT * FROM list_readings WHERE edition = %(edition)s AND list_id = %(list_id)s", key)
    members: dict[str, str | None] = stored.members if stored else {}
    token, tokens_used = stored.next_token if stored else None, set[str | None]()
    while token not in tokens_used and (token or not members) and len(members) <= MAX_ACCOUNTS:
        tokens_used.add(token)
        body = _page(x, list_id, token)
        token = next_token(body)
        with db.transaction():
            lookups = list(map(lookup_of, objects_in(body, "data")))
            forgotten = follow_renamings(db, [lookup.require_profile() for lookup in lookups])
            for lookup in lookups:
                if forgotten.has_account(profile := lookup.require_profile()):
                    continue
                members[profile.handle] = profile.network_id
                Lookups(db, edition, run_id).save(Account(handle=profile.handle), lookup)
            upsert(db, "list_readings", list(key), [key | {"members": json.dumps(members), "next_token": token}])
    return [Account(handle=handle, id=members[handle]) for handle in sorted(members, key=str.lower)]


def _page(x: XClient, list_id: str, token: str | None) -> Row:
    try:
        body = x.users("list", f"/2/lists/{list_id}/members", {"max_results": 100, "pagination_token": token})
        if not body.get("data") and (missing := next(filter(None, map(unavailable, errors_in(body))), None)):
            raise missing
    except Unavailable as missing:
        raise InputError(
            f"source.x.list {list_id} cannot be read. {missing.reason} Check its number, and make it public."
        ) from None
    return body
