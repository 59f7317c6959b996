"""What the scrape stage needs of a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.memory.tombstones import Tombstones
from xbook.posts import Post, Profile, Record
from xbook.sources.fetching.failures import Unavailable


class Lookup(Record):
    """An account's profile, or why it has none."""

    profile: Profile | None = None
    post_count: int | None = None
    """Of all time."""
    status: Literal["private", "not_found"] = "not_found"
    reason: str = ""

    def require_profile(self) -> Profile:
        if self.profile is None:
            raise Unavailable(self.status, self.reason)
        return self.profile

    def without(self, forgotten: Tombstones) -> "Lookup":
        profile = forgotten.cleaned_profile(self.profile)
        if self.profile and not profile:
            return Lookup(reason="The account was forgotten.")
        return self.model_copy(update={"profile": profile})


@dataclass(frozen=True)
class TimelinePage:
    posts: list[Post]
    """Those of the window."""
    cursor: str | None
    """Where the next page starts, or None after the last."""
    gap: str | None = None
    """Why some of the window's posts cannot be had."""


class Network(Protocol):
    accounts_a_lookup: int

    def look_up(self, accounts: Sequence[Account]) -> Iterator[tuple[Account, Lookup]]:
        """By id where the account has one. Yields after each request, so that its answers can be saved."""

    def page(self, account: Lookup, window: Window, cursor: str | None) -> TimelinePage: ...

    def fill_in(self, posts: Sequence[Post]) -> Iterator[list[Post]]:
        """Batches of those posts that lacked a part of what they embed, now with it."""

    def has_posted(self, account: Lookup, window: Window) -> bool: ...
