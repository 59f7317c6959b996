"""Posts as a model is shown them: under short ids, with other people's words set apart."""

from collections.abc import Iterable

from xbook.book import wording
from xbook.book.snapshot import Fallback
from xbook.language.sentences import LINK
from xbook.llm.request import Item, Unanswered
from xbook.posts import Embedded, Post

_OWN_CHARACTERS = 2400
_CONTEXT_CHARACTERS = 200
_BRIEF_CHARACTERS = 140


class Shown:
    """A 19-digit id costs seven tokens, and models miscopy it."""

    def __init__(self, posts: Iterable[Post], timezone: str | None = None) -> None:
        """With no time zone, the posts are shown without their times."""
        distinct = {post.post_id: post for post in posts}
        self.posts = {f"p{number}": post for number, post in enumerate(distinct.values(), start=1)}
        self.aliases = {alias: post.post_id for alias, post in self.posts.items()}
        self.alias_of = {post_id: alias for alias, post_id in self.aliases.items()}
        self._timezone = timezone

    def post_ids(self, aliases: Iterable[str]) -> tuple[str, ...]:
        """Leaves out ids that the model made up."""
        return tuple(dict.fromkeys(self.aliases[alias] for alias in aliases if alias in self.aliases))

    def items(self, *, authors: bool = True) -> list[Item]:
        return [self.item(alias, authors=authors) for alias in self.posts]

    def item(self, alias: str, *, authors: bool = True, **extra: object) -> Item:
        post = self.posts[alias]
        head: dict[str, object] = {"id": alias, **({"by": f"@{post.handle}"} if authors else {}), **extra}
        full = head | self._when(post) | ({"text": _cut(post.text, _OWN_CHARACTERS)} if post.text else {})
        if post.embedded:
            full["reposts" if post.kind == "repost" else "quotes"] = self._other(post.embedded)
        if post.parent:
            full["replies_to"] = self._other(post.parent)
        gist = {"text": post.text} if post.text else {"reposts": post.context}
        return Item(full, head | {key: _cut(text, _BRIEF_CHARACTERS) for key, text in gist.items()})

    def _when(self, post: Post) -> dict[str, object]:
        if self._timezone is None:
            return {}
        day = wording.day_and_month(wording.local(post.posted_at, self._timezone))
        return {"at": f"{day} {wording.clock(post.posted_at, self._timezone)}"}

    def _other(self, other: Embedded) -> str:
        text = other.text or (other.quoted.text if other.quoted else None)
        author = f"@{other.handle}" if other.handle else "someone"
        alias = self.alias_of.get(other.post_id or "")
        author += f" ({alias})" if alias else ""
        return f"{author}: {_cut(text, _CONTEXT_CHARACTERS) if text else '(not available)'}"


def fallback(piece: str, failure: Unanswered) -> Fallback:
    return Fallback(piece=piece, reason=failure.reason, may_pass=failure.may_pass)


def _cut(text: str, most: int) -> str:
    text = LINK.sub("(link)", text)
    if len(text) <= most:
        return text
    # In a script without spaces, the last one may be far back.
    space = text.rfind(" ", most // 2, most)
    return f"{text[: space if space >= 0 else most]}…"
