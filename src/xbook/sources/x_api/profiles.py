"""X profiles, a hundred to a request."""

import re
from collections.abc import Iterator, Sequence

from xbook.config.accounts import Account
from xbook.posts import Profile
from xbook.sources.api_v2.includes import profile_of
from xbook.sources.fetching.failures import Outage, Refused, Unavailable
from xbook.sources.fetching.network import Lookup
from xbook.sources.rows import Row, object_in, objects_in
from xbook.sources.x_api.client import MOST_IDS, XClient
from xbook.sources.x_api.problems import errors_in, subject_of, unavailable

_HANDLE = re.compile(r"[A-Za-z0-9_]{1,15}")


def look_up(x: XClient, accounts: Sequence[Account]) -> Iterator[tuple[Account, Lookup]]:
    by_id, by_handle = [], []
    for account in accounts:
        if account.id:
            by_id.append((account.id, account))
        elif _HANDLE.fullmatch(account.handle):
            by_handle.append((account.handle, account))
        else:
            # X would refuse the whole batch for it.
            yield account, Lookup(reason="An X handle has at most 15 letters, digits and underscores.")
    try:
        yield from _answers(x, "/2/users", "id", by_id)
    except (Refused, Unavailable):
        yield from _without_lookup_by_id(x, [account for _, account in by_id])
    yield from _answers(x, "/2/users/by", "username", by_handle)


def lookup_of(user: Row) -> Lookup:
    try:
        metrics = object_in(user, "public_metrics")
        return Lookup(profile=profile_of(user), post_count=metrics.get("post_count", metrics.get("tweet_count")))
    except ValueError:
        raise Outage("X sent a profile that cannot be read.") from None


def _without_lookup_by_id(x: XClient, accounts: Sequence[Account]) -> Iterator[tuple[Account, Lookup]]:
    """The id still decides whose timeline is read, and that timeline says whether the account is gone."""
    by_handle = [(account.handle, account) for account in accounts if _HANDLE.fullmatch(account.handle)]
    answers = _answers(x, "/2/users/by", "username", by_handle)
    found = {lookup.profile.network_id: lookup for _, lookup in answers if lookup.profile}
    for account in accounts:
        yield account, found.get(account.id) or Lookup(profile=Profile(handle=account.handle, network_id=account.id))


def _answers(x: XClient, path: str, key: str, sought: list[tuple[str, Account]]) -> Iterator[tuple[Account, Lookup]]:
    for start in range(0, len(sought), MOST_IDS):
        batch = sought[start : start + MOST_IDS]
        body = x.users("profiles", path, {f"{key}s": ",".join(dict(batch))})
        users = {str(user.get(key)).lower(): user for user in objects_in(body, "data")}
        errors = {subject_of(error): unavailable(error) for error in errors_in(body)}
        for name, account in batch:
            if user := users.get(name.lower()):
                yield account, lookup_of(user)
            elif missing := errors.get(name.lower()):
                yield account, Lookup(status=missing.status, reason=missing.reason)
            else:
                yield account, Lookup(reason="X did not return the account.")
