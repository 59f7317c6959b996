"""Writes one account's raw file."""

from xbook.memory.accounts import is_known
from xbook.memory.analyses import recording_failure
from xbook.memory.plans import load_plan
from xbook.posts import Profile, Status
from xbook.sources.raw import RawFile
from xbook.sources.scans import FileScan
from xbook.storage.artifacts import raw_key
from xbook.storage.store import Store


def scrape_account(store: Store, edition: str, handle: str, *, refetch: bool = False) -> None:
    """Files cost nothing to read again, so `refetch` changes nothing for them."""
    plan = load_plan(store.db, edition)
    account = plan.account(handle)
    if account is None:
        return  # A later run planned the edition without it.
    with recording_failure(store.db, edition, handle, "scrape"):
        scan = FileScan(store.db, edition, plan.window, plan.config).account(handle)
        # An account that earlier files held is quiet in these, not missing.
        profile = scan.profile or (Profile(handle=account.handle) if is_known(store.db, handle) else None)
        status: Status = "ok" if scan.posts else "quiet" if profile else "not_found"
        raw = RawFile(
            edition=edition,
            window=plan.window,
            handle=account.handle,
            status=status,
            profile=profile,
            posts=scan.posts,
        )
        store.artifacts.write(raw_key(account.handle, edition), raw.model_dump_json(indent=1).encode())
