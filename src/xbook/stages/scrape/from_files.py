"""An account's share of the input files."""

from xbook.config.accounts import Account
from xbook.memory.accounts import is_known
from xbook.memory.plans import Plan
from xbook.posts import Profile, Status
from xbook.sources.raw import RawFile, write_raw
from xbook.sources.scans import FileScan
from xbook.storage.store import Store


def read_account(store: Store, plan: Plan, account: Account) -> None:
    scan = FileScan(store.db, plan.edition, plan.window, plan.config).account(account.handle)
    # An account that earlier files held is quiet in these, not missing.
    profile = scan.profile or (Profile(handle=account.handle) if is_known(store.db, account.handle) else None)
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
