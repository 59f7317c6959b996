"""The accounts in the files. Handles that share a network id are one account."""

from collections.abc import Collection
from datetime import datetime

from xbook.errors import InputError
from xbook.posts import MAX_ACCOUNTS, handle_key
from xbook.sources.files.drafts import Draft

Name = tuple[str, str | None]
"""A handle as a file spells it, and the network's id where the file has one."""


class Authors:
    def __init__(self, followed: Collection[str] = (), *, limited: bool = False) -> None:
        """`followed` holds handle keys. `limited` is for an edition, where every account is followed if none is."""
        self._followed, self._limited = followed, limited and not followed
        self._last_post: dict[Name, datetime] = {}

    def see(self, draft: Draft) -> None:
        name = draft.handle, draft.network_id
        last = self._last_post.get(name)
        if last is None or last < draft.posted_at:
            self._last_post[name] = draft.posted_at
        if last is None and self._limited and len(self._last_post) % (MAX_ACCOUNTS + 1) == 0:
            self.refuse_too_many()

    def refuse_too_many(self) -> None:
        if self._limited and (count := len(self.accounts())) > MAX_ACCOUNTS:
            raise InputError(
                f"The files hold at least {count:,} accounts, over the limit of {MAX_ACCOUNTS:,}. "
                "List the ones to follow in target_accounts."
            )

    def renamed(self) -> dict[Name, str]:
        """The handle to use in place of each other one: the followed, else that of the newest post."""
        chosen: dict[str, Name] = {}
        for name in self._last_post:
            if name[1] and self._rank(name) >= self._rank(chosen.get(name[1], name)):
                chosen[name[1]] = name
        renamed = {
            name: chosen[name[1]][0]
            for name in self._last_post
            if name[1] and handle_key(name[0]) != handle_key(chosen[name[1]][0])
        }
        # Rows with no id follow their handle, unless another account has taken it since.
        former = {handle_key(name[0]): handle for name, handle in renamed.items()}
        for name in chosen.values() if former else ():
            former.pop(handle_key(name[0]), None)
        without_id = (name for name in self._last_post if not name[1] and handle_key(name[0]) in former)
        return renamed | {name: former[handle_key(name[0])] for name in without_id}

    def accounts(self) -> dict[str, Name]:
        """By handle key."""
        renamed, accounts = self.renamed(), dict[str, Name]()
        for name in self._last_post:
            handle = renamed.get(name, name[0])
            first = accounts.setdefault(handle_key(handle), (handle, name[1]))
            if name[1] and not first[1]:
                accounts[handle_key(handle)] = first[0], name[1]
        return accounts

    def _rank(self, name: Name) -> tuple[bool, datetime]:
        return handle_key(name[0]) in self._followed, self._last_post[name]
