"""What the tools of one conversation share."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from threading import Lock
from typing import Any

from xbook.agents.showing import Shown
from xbook.config.calendar import parse_moment
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.memory.posts import load_posts
from xbook.posts import Post
from xbook.storage.store import Store


class Seen(Shown):
    """The posts that tools have shown so far, which are the only ones that an answer may cite."""

    def add(self, post: Post) -> str:
        alias = self.alias_of.setdefault(post.post_id, f"p{len(self.posts) + 1}")
        self.posts[alias], self.aliases[alias] = post, post.post_id
        return alias

    def keep_first(self, count: int) -> None:
        for alias in list(self.posts)[count:]:
            del self.posts[alias], self.alias_of[self.aliases.pop(alias)]


@dataclass
class Desk:
    store: Store
    config: Config
    as_of: datetime | None = None
    """No later post or fact is shown, whatever a call asks for."""
    agent: str = "memory_tool"
    """Who is recorded as having judged what `store` adds."""
    reviewer: str | None = None
    """The person behind `update_validity`. It is set here, so that no model can claim to be one."""
    lock: Any = field(default_factory=Lock, repr=False)
    """An agent calls tools in parallel, and they share one connection."""

    @cached_property
    def seen(self) -> Seen:
        return Seen((), self.config.schedule.timezone)

    def moment(self, name: str, text: str | None) -> datetime | None:
        return parse_moment(name, text, self.config.schedule.timezone)

    def is_visible(self, moment: datetime) -> bool:
        return self.as_of is None or moment <= self.as_of

    def post_id(self, name: str) -> str:
        """Of a short id or a full one."""
        return self.seen.aliases.get(name, name)

    def posts(self, post_ids: list[str]) -> dict[str, Post]:
        stored = load_posts(self.store.db, post_ids)
        return {post_id: post for post_id, post in stored.items() if self.is_visible(post.posted_at)}

    def post(self, name: str) -> Post:
        post_id = self.post_id(name)
        if post := self.posts([post_id]).get(post_id):
            return post
        raise InputError(f"No stored post has the id {name}. Find posts with x_data_tool's search, and use their ids.")

    def account_id(self, handle: str) -> int:
        db = self.store.db
        select = "SELECT account_id FROM accounts WHERE lower(handle) = lower(%s) ORDER BY handle_seen_at DESC"
        if account_id := db.value(select, [handle]):
            return int(account_id)
        known = db.column("SELECT '@' || handle FROM accounts ORDER BY lower(handle) LIMIT 30")
        raise InputError(f"@{handle} is not a stored account. Use one such as: {', '.join(known) or '(none is)'}.")
