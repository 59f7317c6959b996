"""One account's fetch from X or Bluesky, taken up wherever it was left."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.errors import InputError, XbookError
from xbook.memory.plans import Plan
from xbook.posts import Profile, Status, handle_key
from xbook.sources.bluesky.network import open_bluesky
from xbook.sources.fetching.checkpoints import Checkpoint, Progress
from xbook.sources.fetching.failures import (
    ComeBackLater,
    LimitReached,
    Outage,
    OutageAhead,
    RateLimited,
    Refused,
    Unavailable,
)
from xbook.sources.fetching.lookups import Lookups, with_known_ids
from xbook.sources.fetching.network import Lookup, Network
from xbook.sources.fetching.pace import Pace, Turn
from xbook.sources.fetching.requirements import require_closing
from xbook.sources.fetching.staleness import warn_of_stale_networks
from xbook.sources.raw import RawFile, read_raw, write_raw
from xbook.sources.x_api.client import open_x
from xbook.sources.x_api.network import XNetwork
from xbook.stages.scrape.timing import cutoff_for, pace_for, wait_for_start
from xbook.storage.store import Store

_MOST_PAGES_A_TRY = 1000
_CLOCKS_DIFFER_BY = timedelta(seconds=5)

log = logging.getLogger(__name__)


class AccountFetch:
    def __init__(self, store: Store, plan: Plan, account: Account, turn: Turn, *, refetch: bool) -> None:
        self._store, self._plan, self._account, self._turn, self._refetch = store, plan, account, turn, refetch
        self._checkpoint = Checkpoint(store.db, plan.edition, account)
        self._lookups = Lookups(store.db, plan.edition, turn.run_id)
        raw = read_raw(store.artifacts, account.handle, plan.edition)
        self._earlier = raw if raw and (raw.source, raw.window) == (account.network, plan.window) else None

    def run(self) -> ComeBackLater | None:
        """Returns the wait that the task should be rescheduled for, if there is one."""
        if not self._turn.can_reschedule:
            require_closing(self._plan.edition, self._plan.window, self._turn.clock.now() + _CLOCKS_DIFFER_BY)
        progress = self._progress_to_resume()
        cutoff = self._cutoff(progress)
        pace = pace_for(self._plan, self._turn, cutoff)
        try:
            if progress and (wait := self._attempt(progress, cutoff, pace)):
                log.info("@%s waits. %s", self._account.handle, wait)
                self._checkpoint.record("waiting", wait.reason, wait)
                return wait
        except XbookError as error:
            self._checkpoint.record("failed", str(error))
            raise
        self._check_for_staleness(pace)
        return None

    def _progress_to_resume(self) -> Progress | None:
        """None where the raw file already holds all that can be had."""
        progress, earlier, account = self._checkpoint.progress(), self._earlier, self._account
        pays_again = self._refetch and not (progress and progress.run_id == self._turn.run_id)
        whose = progress.network_id if progress else earlier and earlier.profile and earlier.profile.network_id
        is_other = (account.id and whose not in (None, account.id)) or (
            progress and progress.network != account.network
        )
        if is_other:
            self._earlier = None
        elif not pays_again:
            if progress and not progress.closed:
                return progress
            if earlier and (earlier.is_complete or (progress and progress.finished)):
                return None
        self._checkpoint.start_over(self._turn.run_id)
        return self._checkpoint.progress()

    def _cutoff(self, progress: Progress | None) -> datetime:
        if progress and progress.deadline and progress.turn == self._turn.key:
            return progress.deadline
        cutoff = cutoff_for(self._store.db, self._plan, self._turn)
        if progress:
            self._checkpoint.set_deadline(self._turn.key, cutoff)
        return cutoff

    def _attempt(self, progress: Progress, cutoff: datetime, pace: Pace) -> ComeBackLater | None:
        try:
            wait_for_start(self._plan, self._account, self._turn, cutoff, pace)
            with self._open(self._account, pace) as network:
                gap = self._read(network, progress)
        except ComeBackLater as wait:
            if self._turn.can_reschedule and wait.at <= cutoff:
                return wait
            self._stop_short(wait)
        except LimitReached as limit:
            self._stop_short(limit)
        except Unavailable as missing:
            self._checkpoint.rewind()
            self._conclude(missing.status, str(missing))
        except Outage as outage:
            place = f"page {self._checkpoint.pages_read() + 1} of edition {self._plan.edition}"
            raise Outage(f"@{self._account.handle}, {place}: {outage} Another try resumes there.") from None
        else:
            with self._store.db.transaction():
                self._conclude("partial" if gap else "ok" if self._checkpoint.posts() else "quiet", gap)
                self._checkpoint.close()
        return None

    def _read(self, network: Network, progress: Progress) -> str | None:
        """Reads to the end of the window. Returns why some of its posts cannot be had, if so."""
        lookup = self._lookups.find(network, self._account, self._plan.accounts, refetch=self._refetch)
        self._follow(lookup.require_profile())
        cursor, finished, gap = progress.cursor, progress.finished, progress.gap
        for _ in range(_MOST_PAGES_A_TRY):
            if finished:
                self._fill_in(network)
                return gap
            page = network.page(lookup, self._plan.window, cursor)
            self._checkpoint.save_page(page)
            cursor, finished, gap = page.cursor, page.cursor is None, gap or page.gap
        raise LimitReached(f"Its timeline did not end within {_MOST_PAGES_A_TRY:,} pages.")

    def _fill_in(self, network: Network) -> None:
        try:
            for posts in network.fill_in(self._checkpoint.posts()):
                self._checkpoint.save_posts(posts)
        except (Refused, Unavailable) as refusal:
            # This concerns other people's posts, and says nothing of the account.
            log.warning("Some posts that @%s's reposts quote are missing. %s", self._account.handle, refusal)

    def _follow(self, profile: Profile) -> None:
        old, new = self._account.handle, profile.handle
        if handle_key(new) != handle_key(old):
            namesake = self._plan.account(new)
            if namesake and with_known_ids(self._store.db, [namesake])[0].id in (None, profile.network_id):
                raise InputError(f"@{old} is now @{new}, which is followed too. Remove @{old} from target_accounts.")
            log.warning("@%s is now @%s, and is still followed. Change its handle in target_accounts.", old, new)
        self._checkpoint.set_network_id(profile.network_id)

    def _stop_short(self, cause: ComeBackLater | LimitReached) -> None:
        has_posts, wait = bool(self._checkpoint.posts()), cause if isinstance(cause, ComeBackLater) else None
        if isinstance(cause, OutageAhead) and not has_posts:
            raise Outage(f"@{self._account.handle} was not asked for, since other accounts just failed: {cause}")
        status: Status = "rate_limited" if isinstance(cause, RateLimited) and not has_posts else "partial"
        reason = f"{cause} Run the edition again later, or clear this task, to complete it."
        if self._earlier and self._earlier.is_complete:
            log.warning("@%s was not fetched again, so its earlier posts stand. %s", self._account.handle, reason)
            self._checkpoint.record(status, reason, wait)
        else:
            self._conclude(status, reason, wait)

    def _conclude(self, status: Status, reason: str | None, wait: ComeBackLater | None = None) -> None:
        raw = RawFile(
            edition=self._plan.edition,
            window=self._plan.window,
            handle=self._account.handle,
            source=self._account.network,
            status=status,
            profile=(self._lookups.stored(self._account) or Lookup()).profile,
            posts=tuple(self._checkpoint.posts()),
        )
        write_raw(self._store.artifacts, raw)
        self._checkpoint.record(status, reason, wait)
        if reason:
            log.warning("@%s is %s. %s", self._account.handle, status.replace("_", " "), reason)

    def _check_for_staleness(self, pace: Pace) -> None:
        networks: dict[str, Network] = {}

        def has_posted(account: Account, window: Window) -> bool:
            if account.network not in networks:
                networks[account.network] = stack.enter_context(self._open(account, pace))
            return networks[account.network].has_posted(self._lookups.stored(account) or Lookup(), window)

        # This only decides on a warning, so it must not fail an account that was read.
        with ExitStack() as stack, suppress(XbookError):
            plan = self._plan
            warn_of_stale_networks(self._store.db, plan.edition, plan.window, plan.accounts, has_posted)

    @contextmanager
    def _open(self, account: Account, pace: Pace) -> Iterator[Network]:
        edition, caller = self._plan.edition, handle_key(self._account.handle)
        if account.network == "bluesky":
            with open_bluesky(self._store.db, f"{edition} {caller}", pace) as bluesky:
                yield bluesky
        else:
            with open_x(self._store, self._plan.config.source.x, edition, caller, pace) as x:
                yield XNetwork(x)
