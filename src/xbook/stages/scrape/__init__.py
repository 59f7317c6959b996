"""Writes one account's raw file, from files or from its network."""

import uuid

from xbook.memory.analyses import recording_failure
from xbook.memory.plans import load_plan
from xbook.sources.fetching.pace import Turn
from xbook.stages.scrape.from_files import read_account
from xbook.storage.store import Store


def scrape_account(store: Store, edition: str, handle: str, *, refetch: bool = False, turn: Turn | None = None) -> None:
    """Files cost nothing to read again, so `refetch` changes nothing for them.

    Raises ComeBackLater only where `turn` can be rescheduled. Without a turn, the call is a run of its own.
    """
    plan = load_plan(store.db, edition)
    account = plan.account(handle)
    if account is None:
        return  # A later run planned the edition without it.
    with recording_failure(store.db, edition, handle, "scrape"):
        if plan.config.source.files:
            read_account(store, plan, account)
            return
        from xbook.stages.scrape.from_network import AccountFetch

        wait = AccountFetch(store, plan, account, turn or Turn(uuid.uuid4().hex), refetch=refetch).run()
    # Raised out here, since waiting is no failure.
    if wait:
        raise wait
