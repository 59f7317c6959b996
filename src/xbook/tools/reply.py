"""A tool's reply: JSON within context_limits.scraper, that says what it left out."""

from collections.abc import Iterable, Mapping
from typing import Any

from xbook.book.wording import local
from xbook.llm.json_text import compact_json
from xbook.llm.tokens import estimate_tokens
from xbook.posts import Post
from xbook.tools.desk import Desk

PAST_THE_LIMIT = "There are more. Raise limit, or narrow the request."

_OMITTED = "The reply is full, and leaves out {:,} more. Narrow the request to see them."
_FRAMING = estimate_tokens(compact_json({"facts": [], "posts": [], "notes": [_OMITTED.format(10**6)]}))


class Reply:
    def __init__(self, desk: Desk, *notes: str, detailed: bool = False) -> None:
        self._desk, self._notes, self._detailed = desk, list(notes), detailed
        self._room = desk.config.context_limits.scraper - _FRAMING - estimate_tokens(compact_json(notes))
        self._facts: list[Mapping[str, object]] = []
        self._posts: dict[str, object] = {}
        self._omitted = 0

    def add_posts(self, posts: Iterable[Post]) -> "Reply":
        for post in posts:
            self.add({}, post)
        return self

    def add(self, fact: Mapping[str, object], *posts: Post) -> "Reply":
        """A value that is a post becomes its short id, and the post is shown. So are `posts`."""
        seen = self._desk.seen
        seen_before = len(seen.posts)
        named = [*posts, *(value for value in fact.values() if isinstance(value, Post))]
        fresh = [] if self._omitted else [alias for alias in map(seen.add, named) if alias not in self._posts]
        row = {
            key: seen.alias_of.get(value.post_id) if isinstance(value, Post) else value
            for key, value in fact.items()
            if value is not None
        }
        for briefly in () if self._omitted else (False, True):
            views = {alias: self._view(alias, briefly) for alias in fresh}
            size = sum(estimate_tokens(compact_json(part)) + 1 for part in (row, *views.values()))
            if size <= self._room:
                self._room -= size
                self._facts += [row] if row else []
                self._posts |= views
                return self
        seen.keep_first(seen_before)
        self._omitted += 1
        return self

    def text(self) -> str:
        notes = list(self._notes)
        if self._omitted:
            notes.append(_OMITTED.format(self._omitted))
        parts = {"facts": self._facts, "posts": list(self._posts.values()), "notes": notes}
        return compact_json({name: part for name, part in parts.items() if part} or {"notes": ["Nothing matches."]})

    def _view(self, alias: str, briefly: bool) -> object:
        seen = self._desk.seen
        post = seen.posts[alias]
        extra: dict[str, Any] = {"year": local(post.posted_at, self._desk.config.schedule.timezone).year}
        if self._detailed:
            extra |= post.model_dump(include={"post_id", "kind", "url", "engagement"}, exclude_none=True)
        item = seen.item(alias, **extra)
        return item.brief if briefly else item.full
