"""An account's share of the input files."""

from xbook.config.accounts import Account
from xbook.memory.plans import Plan
from xbook.posts import Profile, Status, handle_key
from xbook.sources.raw import RawFile, write_raw
from xbook.sources.scans import FileScan
from xbook.storage.database import Database
from xbook.storage.store import Store


def read_account(store: Store, plan: Plan, account: Account) -> None:
    scan = FileScan(store.db, plan.edition, plan.window, plan.config, store.places).account(account.handle)
    profile = scan.profile or (
        Profile(handle=account.handle) if _is_quiet(store.db, plan.edition, account.handle) else None
    )
    status: Status = "ok" if scan.posts else "quiet" if profile else "not_found"
    raw = RawFile(
        edition=plan.edition,
        window=plan.window,
        handle=account.handle,
        status=status,
        profile=profile,
        posts=scan.posts,
    )
    write_raw(store.artifacts, raw)


def _is_quiet(db: Database, edition: str, handle: str) -> bool:
    """An account that is not in the files is missing, unless an edition had found it. A rerun says the same."""
    select = (
        "SELECT account_id IS NOT NULL FROM analyses WHERE handle_key = %(handle)s AND edition <= %(edition)s "
        "ORDER BY edition DESC LIMIT 1"
    )
    return bool(db.value(select, {"handle": handle_key(handle), "edition": edition}))
