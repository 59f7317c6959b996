"""Works out, from the tombstones, which stored posts go and which lose a part."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from xbook.config.calendar import days_of
from xbook.memory.posts import load_posts
from xbook.memory.tombstones import Tombstones, bury_marks, bury_posts, copy_mark, id_mark, load_tombstones
from xbook.posts import HANDLE_PATTERN, Embedded, Post
from xbook.storage.database import Database
from xbook.upkeep.forgetting.wording import Wording

Story = tuple[str, int]
"""An edition and a theme."""

REMOVED = "(removed)"
# With no @, a word names an account only in these fields. Elsewhere it may be one of ours, such as "quote".
HANDLE_FIELDS = ("handle", "speaker", "other_handle", "responds_to", "leader", "opener", "joined")

_KEYED_BY_HANDLE = ("account_ids", "display_names")
_POSTS_A_QUERY = 5000
_POSTS = (
    "SELECT post_id, handle, posted_at, kind, coalesce(text, '') AS text, embedded, parent "
    "FROM posts JOIN accounts USING (account_id) WHERE post_id > %s ORDER BY post_id LIMIT %s"
)
_STORIES = """
SELECT edition, theme_id, array_agg(post_id) AS post_ids,
    ARRAY(SELECT theme_id FROM themes WHERE merged_into = post_themes.theme_id) AS merged
FROM post_themes WHERE recorded_to IS NULL GROUP BY edition, theme_id HAVING array_agg(post_id) && %s::text[]
"""
_POSITIONS = """
SELECT handle_key, named, account_id, claim_id, min(posted_at) AS since
FROM ranked_observations JOIN (SELECT DISTINCT account_id, handle_key FROM analyses) handles USING (account_id),
    unnest(ARRAY[claim_id, recorded_claim_id]) named
WHERE post_id = ANY(%s) GROUP BY 1, 2, 3, 4
"""
_EDITIONS = """
SELECT edition FROM editions WHERE EXISTS (
    SELECT FROM posts WHERE post_id = ANY(%(ids)s) AND posted_at >= window_start AND posted_at < window_end)
UNION SELECT edition FROM revisions WHERE post_ids && %(ids)s::text[]
"""


@dataclass(frozen=True)
class Removal:
    tombstones: Tombstones
    account_ids: list[int]
    changed: dict[str, Post]
    """Other people's posts that embed, answer or name what goes, as they are to be kept."""
    carriers: set[str]
    """Those of them that lose embedded words, which a model may have paraphrased."""
    editions: set[str]
    """Those that read or cited any of it."""
    wording: Wording
    stories: dict[Story, Wording] = field(default_factory=dict)
    """For each story that loses words, those that its other posts lack."""
    positions: dict[tuple[str, str], Any] = field(default_factory=dict)
    """By handle and claim, those that lose evidence: the `account_id`, today's `claim_id`, and `since` when."""
    stale_names: set[str] = field(default_factory=set)
    """The titles and claims that went. Each step adds to them, for the later steps to look for."""
    stale_in: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By edition, names that went there, but that another edition may have had from its own posts."""

    def retire(self, name: str, story: Story) -> bool:
        """Whether the name came from what goes. If so, it is noted."""
        if is_stale := self.gave(name, story):
            self.stale_in[story[0]].add(name)
            self.stale_names.update([name] if self.gave(name) else [])
        return is_stale

    def within(self, edition: str) -> "Removal":
        """An anthology takes its names from the days in its range."""
        first, last = map(str, days_of(edition))
        local = (names for other, names in self.stale_in.items() if other == edition or first <= other <= last)
        return replace(self, stale_names=self.stale_names.union(*local))

    @property
    def gone(self) -> list[str]:
        return sorted(self.tombstones.post_ids)

    @property
    def touched(self) -> list[str]:
        return [*self.gone, *self.changed]

    def names_account(self, text: str) -> bool:
        """With or without the @, so an ordinary word can match."""
        words = {*re.findall(HANDLE_PATTERN, text), *re.findall(r"\w+", text)} if self.tombstones.marks else ()
        return any(map(self.tombstones.has_handle, words))

    def gave(self, name: str, story: Story | None = None) -> bool:
        """Whether a title or a theme's name came from what goes."""
        names_author = self.tombstones.has_handle(name) or (name.startswith("From ") and self.names_account(name))
        wordings = [self.wording, *filter(None, [story and self.stories.get(story)])]
        return names_author or self.tombstones.masked(name) != name or any(each.gave(name) for each in wordings)

    def shows_in(self, text: str) -> bool:
        return (
            self.wording.is_repeated_in(text)
            or self.tombstones.masked(text) != text
            or text in self.stale_names
            or any(name in text for name in self.stale_names if " " in name)
            or not self.tombstones.post_ids.isdisjoint(re.findall(r"\bpost (\S*[^\s.,;:)])", text))
        )

    def shows_in_json(self, body: str) -> bool:
        try:
            strings = set(_strings(json.loads(body)))
        except ValueError:
            return self.shows_in(body)
        return any(
            self.shows_in(text) or (name in HANDLE_FIELDS and self.tombstones.has_handle(text))
            for name, text in strings
        )


def find_removal(db: Database) -> Removal:
    """Adds tombstones for all that goes with the named: an account's posts, and reposts of a post."""
    named = load_tombstones(db)
    accounts = [
        row
        for row in db.rows("SELECT account_id, handle, network_id FROM accounts")
        if named.has_handle(row.handle) or id_mark(row.network_id) in named.marks
    ]
    select = "SELECT post_id FROM posts WHERE account_id = ANY(%s)"
    account_ids = [account.account_id for account in accounts]
    bury_posts(db, db.column(select, [account_ids]), "account")
    named = load_tombstones(db)
    copies = [copy for post in _stored_posts(db) for copy in _with_copies(post) if named.has_post(copy)]
    bury_posts(db, filter(None, (copy.post_id for copy in copies)), "account")
    bury_marks(db, (copy_mark(copy.handle, copy.text) for copy in copies))

    named = load_tombstones(db)
    pairs = [(post, kept) for post in _stored_posts(db) if (kept := named.cleaned(post)) != post]
    bury_posts(db, (post.post_id for post, kept in pairs if kept is None), "repost")
    changed = {kept.post_id: kept for _, kept in pairs if kept}
    carriers = {post.post_id for post, kept in pairs if kept and any(map(named.has_post, _copies_in(post)))}
    editions = set(db.column(_EDITIONS, {"ids": [post.post_id for post, _ in pairs]}))
    remaining = (part for post in _stored_posts(db) if (kept := named.cleaned(post)) for part in _texts_in(kept))
    wording = Wording((copy.text for copy in copies if copy.text), remaining)
    stories, named = _stories(db, named, pairs), load_tombstones(db)
    positions = {(row.handle_key, row.named): row for row in db.rows(_POSITIONS, [list(named.post_ids)])}
    return Removal(named, account_ids, changed, carriers, editions, wording, stories, positions)


def _stories(db: Database, named: Tombstones, pairs: list[tuple[Post, Post | None]]) -> dict[Story, Wording]:
    """By the theme of today, and by each that was merged into it, which older books still name."""
    stories: dict[Story, Wording] = {}
    for row in db.rows(_STORIES, [[post.post_id for post, _ in pairs]]):
        posts = load_posts(db, row.post_ids).values()
        removed = (part.text for post in posts for part in _with_copies(post) if part.text and named.has_post(part))
        wording = Wording(removed, (text for post in named.cleaned_posts(posts) for text in _texts_in(post)))
        stories |= {(row.edition, theme_id): wording for theme_id in (row.theme_id, *row.merged)}
    return stories


def _stored_posts(db: Database) -> Iterator[Post]:
    """Those that retention has emptied too, which still name whom they answered."""
    last = ""
    while rows := db.rows(_POSTS, [last, _POSTS_A_QUERY]):
        yield from (Post.model_validate(row._asdict()) for row in rows)
        last = rows[-1].post_id


def _copies_in(post: Post) -> Iterator[Embedded]:
    for copy in (post.embedded, post.parent):
        while copy:
            yield copy
            copy = copy.quoted


def _with_copies(post: Post) -> list[Post | Embedded]:
    return [post, *_copies_in(post)]


def _texts_in(post: Post) -> Iterator[str]:
    return filter(None, (post.text, *(copy.text for copy in _copies_in(post))))


def _strings(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text, after the name of the field that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        yield from (("handle", key) for key in value if name in _KEYED_BY_HANDLE)
        for key, item in value.items():
            yield from _strings(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, name)
