"""What was forgotten, as ids and hashes. Every post passes through here on its way in, so that it stays out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from xbook.config.accounts import Account
from xbook.embedding.text import plain_text, text_hash
from xbook.posts import HANDLE_PATTERN, Embedded, Post, Profile, handle_key
from xbook.storage.database import Database

_NAMING = re.compile(rf"(@|\b(?:x|twitter)\.com/|\bbsky\.app/profile/)({HANDLE_PATTERN})", re.I)
# A repost's copy is often cut near 140 characters.
_MARKED_CHARACTERS = 80


def handle_mark(handle: str) -> str:
    return text_hash(f"handle {handle_key(handle)}")


def id_mark(network_id: str) -> str:
    return text_hash(f"id {network_id}")


def copy_mark(handle: str | None, text: str | None) -> str | None:
    words = plain_text(text or "")[:_MARKED_CHARACTERS]
    return text_hash(f"copy {handle_key(handle)} {words}") if handle and words else None


@dataclass(frozen=True)
class Tombstones:
    post_ids: frozenset[str]
    marks: frozenset[str]

    def has_handle(self, handle: str | None) -> bool:
        return bool(self.marks and handle and handle_mark(handle) in self.marks)

    def has_account(self, account: Account | Profile) -> bool:
        network_id = account.id if isinstance(account, Account) else account.network_id
        return self.has_handle(account.handle) or bool(network_id and id_mark(network_id) in self.marks)

    def remaining(self, accounts: Iterable[Account]) -> tuple[Account, ...]:
        return tuple(account for account in accounts if not self.has_account(account))

    def has_post(self, post: Post | Embedded) -> bool:
        if self.has_handle(post.handle):
            return True
        if post.post_id is None:
            return copy_mark(post.handle, post.text) in self.marks
        return post.post_id in self.post_ids or self._has_did_in(post.post_id)

    def _has_did_in(self, post_id: str) -> bool:
        return post_id.startswith("at://") and id_mark(post_id.split("/")[2]) in self.marks

    def masked(self, text: str) -> str:
        """Blanks forgotten handles. The length is kept, since passages are stored as offsets."""
        return _NAMING.sub(self._blanked, text) if self.marks else text

    def _blanked(self, naming: re.Match[str]) -> str:
        lead, handle = naming.groups()
        # "@name-led" and "@name.Then" name it. A Bluesky handle or an e-mail address that starts alike does not.
        is_longer = handle.count(".") > 1 or re.match(r"\w@", naming.string[max(naming.start() - 1, 0) : naming.end()])
        first = handle if is_longer else re.split(r"[.-]", handle)[0]
        length = next((len(name) for name in (handle, first) if self.has_handle(name)), 0)
        return f"{lead}{'_' * length}{handle[length:]}"

    def cleaned(self, post: Post) -> Post | None:
        """None for a forgotten post, and for a repost of one, which has nothing else to it."""
        if self.has_post(post) or (post.kind == "repost" and post.embedded and self.has_post(post.embedded)):
            return None
        embedded, parent = self.cleaned_copy(post.embedded), self.cleaned_copy(post.parent)
        return post.model_copy(update={"text": self.masked(post.text), "embedded": embedded, "parent": parent})

    def cleaned_copy(self, copy: Embedded | None) -> Embedded | None:
        if copy is None:
            return None
        if self.has_post(copy):
            is_nameless = self.has_handle(copy.handle) or self._has_did_in(copy.post_id or "")
            return Embedded(handle=None if is_nameless else copy.handle, unavailable=True)
        text = copy.text and self.masked(copy.text)
        return copy.model_copy(update={"text": text, "quoted": self.cleaned_copy(copy.quoted)})

    def cleaned_posts(self, posts: Iterable[Post]) -> tuple[Post, ...]:
        return tuple(filter(None, map(self.cleaned, posts)) if self.post_ids or self.marks else posts)

    def cleaned_profile(self, profile: Profile | None) -> Profile | None:
        if profile is None or self.has_account(profile):
            return None
        texts = {"display_name": profile.display_name, "bio": profile.bio}
        return profile.model_copy(update={name: text and self.masked(text) for name, text in texts.items()})


def load_tombstones(db: Database) -> Tombstones:
    return Tombstones(
        frozenset(db.column("SELECT post_id FROM forgotten_posts")),
        frozenset(db.column("SELECT mark FROM forgotten_marks")),
    )


def bury_posts(db: Database, post_ids: Iterable[str], reason: str) -> None:
    rows = [(post_id, reason) for post_id in sorted(set(post_ids))]
    db.execute_many("INSERT INTO forgotten_posts (post_id, reason) VALUES %s ON CONFLICT DO NOTHING", rows)


def bury_marks(db: Database, marks: Iterable[str | None]) -> None:
    rows = [(mark,) for mark in sorted(set(filter(None, marks)))]
    db.execute_many("INSERT INTO forgotten_marks (mark) VALUES %s ON CONFLICT DO NOTHING", rows)


def follow_renamings(db: Database, profiles: Iterable[Profile]) -> Tombstones:
    """A forgotten account that shows up under a new handle is forgotten under that one too."""
    known = load_tombstones(db)
    marks = {handle_mark(profile.handle) for profile in profiles if known.has_account(profile)} - known.marks
    bury_marks(db, marks)
    return Tombstones(known.post_ids, known.marks | marks)
