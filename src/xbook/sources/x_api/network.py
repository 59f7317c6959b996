"""X, as the scrape stage reads it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.posts import Embedded, Post
from xbook.sources.api_v2 import read_page
from xbook.sources.fetching.network import Lookup, TimelinePage
from xbook.sources.rows import Row, objects_in
from xbook.sources.x_api import profiles, timeline
from xbook.sources.x_api.client import MOST_IDS, XClient


class XNetwork:
    accounts_a_lookup = MOST_IDS

    def __init__(self, x: XClient) -> None:
        self._x = x

    def look_up(self, accounts: Sequence[Account]) -> Iterator[tuple[Account, Lookup]]:
        return profiles.look_up(self._x, accounts)

    def page(self, account: Lookup, window: Window, cursor: str | None) -> TimelinePage:
        return timeline.timeline_page(self._x, account, window, cursor)

    def has_posted(self, account: Lookup, window: Window) -> bool:
        return timeline.has_posted(self._x, account.require_profile(), window)

    def fill_in(self, posts: Sequence[Post]) -> Iterator[list[Post]]:
        """X expands one level, so a repost of a quote comes without the post that is quoted."""
        lacking: dict[str, list[tuple[Post, Embedded, Embedded]]] = defaultdict(list)
        for post in posts:
            if post.embedded and (quoted := post.embedded.quoted) and quoted.post_id and _is_unread(quoted):
                lacking[quoted.post_id].append((post, post.embedded, quoted))
        for asked, body in self._x.by_ids(list(lacking), "whole"):
            found, filled = _originals(body), []
            for post_id in asked:
                for post, reposted, quoted in lacking[post_id]:
                    original = found.get(post_id) or quoted.model_copy(update={"unavailable": True})
                    filled.append(
                        post.model_copy(update={"embedded": reposted.model_copy(update={"quoted": original})})
                    )
            yield filled


def _is_unread(embedded: Embedded) -> bool:
    return embedded.text is None and not embedded.unavailable


def _originals(body: Row) -> dict[str, Embedded]:
    """By the id that was asked for, which for an edited post may not be its first."""
    return {
        str(item.get("id")): Embedded(post_id=entry.post.post_id, handle=entry.post.handle, text=entry.post.text)
        for item in objects_in(body, "data")
        for entry in read_page(body | {"data": [item]}).entries
    }
