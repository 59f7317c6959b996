"""The post in a row of named cells, once its id, author and time are settled."""

from functools import lru_cache

from xbook.posts import Post, Profile
from xbook.sources import rows
from xbook.sources.files.drafts import handle_from
from xbook.sources.files.forms import twarc_csv
from xbook.sources.files.forms.cells import count_from, is_blank, is_true
from xbook.sources.files.forms.columns import Layout
from xbook.sources.files.forms.ids import shows_link_is_shared
from xbook.sources.files.forms.marks import split_quote
from xbook.sources.links import STATUS_LINK, handle_linked, is_anothers, without_cut_link
from xbook.sources.rows import Entry, Row

_KINDS = dict.fromkeys(("repost", "reposted", "retweet", "retweeted", "rt"), "repost")
_KINDS |= dict.fromkeys(("quote", "quoted", "quote tweet", "quote_tweet"), "quote")
_KINDS |= dict.fromkeys(("reply", "replied_to"), "reply")
_COUNTS = frozenset(("likes", "reposts", "replies"))
_PROFILE_FIELDS = frozenset(("display_name", "bio", "followers", "following"))
_REFERENCE_FIELDS = frozenset(
    {f"{role}_{part}" for role in ("quoted", "reposted") for part in ("id", "handle", "text")}
    | {"kind", "is_repost", "repost_or_count", "is_quote", "reply_to_id", "reply_to_handle", "reply_to_user_id"}
)


def build_entry(cells: Row, layout: Layout) -> Entry:
    """`cells` has xbook's names for its keys. An empty id stands for one that was rounded."""
    if "twarc" in layout:
        cells = twarc_csv.restored(cells)
    whole, version_id = _text(cells, "text", layout), cells["version_id"]
    repost = rows.split_repost(whole)
    text, quoted = split_quote(repost[1] if repost else whole)
    reposted: Row | None = {"handle": repost[0]} if repost else None
    parent = rows.mentioned_first(text)
    if not _REFERENCE_FIELDS.isdisjoint(layout):
        reposted, quoted, parent = _with_columns(cells, layout, reposted, quoted, parent)
    url = cells.get("url")
    url = url.strip() if isinstance(url, str) else None
    linked = STATUS_LINK.match(url or "")
    if linked and linked[2] != version_id and is_anothers(linked, cells["handle"]):
        url = None  # A citation would lead to someone else's words.
    if reposted is not None:
        # Where the link and the id differ, the link leads to the original.
        original_id = linked[2] if linked and linked[2] != version_id else None
        quoted = {
            "post_id": original_id,
            "handle": handle_linked(linked) if linked and original_id else None,
            "text": without_cut_link(text) if whole else None,
            "quoted": quoted,
        } | reposted
        text, url, parent = "", None, None
    if url and version_id and shows_link_is_shared(version_id, cells["posted_at"], url):
        url = None
    post = {
        "post_id": cells["post_id"],
        "handle": cells["handle"],
        "posted_at": cells["posted_at"],
        "kind": "repost" if reposted is not None else rows.kind_of(quoted, parent),
        "text": text,
        "embedded": quoted,
        "parent": parent,
        "url": url or rows.address(cells["handle"], version_id),
        "engagement": None if _COUNTS.isdisjoint(layout) else _engagement(cells, layout),
    }
    version = twarc_csv.version_of(version_id, cells["edit_ids"]) if "edit_ids" in layout else 0
    return Entry(Post.model_validate(post), _profile(cells, layout), version)


def _with_columns(
    cells: Row, layout: Layout, reposted: Row | None, quoted: Row | None, parent: Row | None
) -> tuple[Row | None, Row | None, Row | None]:
    """Columns say more than marks in the text, and overrule them."""
    kind = _KINDS.get(str(cells.get("kind")).strip().lower())
    named = _reference(cells, layout, "reposted")
    # Some tools write true or false under `retweet`, and others how often the post was reposted.
    either = cells.get("repost_or_count")
    is_flagged = is_true(cells.get("is_repost")) or (is_true(either) and str(either).strip().isalpha())
    if named is not None or kind == "repost" or is_flagged:
        reposted = (reposted or {}) | (named or {})
    named = _reference(cells, layout, "quoted")
    if named is not None or kind == "quote" or is_true(cells.get("is_quote")):
        quoted = (quoted or {}) | (named or {})
    named, answered = _reference(cells, layout, "reply_to"), cells.get("reply_to_user_id")
    if named is None and kind != "reply":
        return reposted, quoted, None if "reply_to_id" in layout else parent
    if answered and answered == cells["user_id"]:
        parent = {"handle": cells["handle"]}
    return reposted, quoted, (parent or {}) | (named or {})


def _reference(cells: Row, layout: Layout, role: str) -> Row | None:
    post_id, handle = cells.get(f"{role}_id"), cells.get(f"{role}_handle")
    known = {
        "post_id": post_id,
        "handle": None if is_blank(handle) else handle_from(handle),
        "text": None if is_blank(cells.get(f"{role}_text")) else _text(cells, f"{role}_text", layout),
    }
    known = {key: value for key, value in known.items() if value}
    return known if known or post_id is not None else None


def _text(cells: Row, field: str, layout: Layout) -> str:
    value = cells.get(field)
    if type(value) is str:
        return rows.unescaped(value).strip()
    if value is None:
        raise ValueError(f"it has no {layout[field]}. Add one, or remove the row")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"its {layout[field]} is not text. Put it in quotes, or format the column as text")
    return str(value)


def _engagement(cells: Row, layout: Layout) -> Row | None:
    counts = ((name, count_from(cells[name], column)) for name, column in layout.items() if name in _COUNTS)
    return {name: count for name, count in counts if count is not None} or None


def _profile(cells: Row, layout: Layout) -> Profile:
    if _PROFILE_FIELDS.isdisjoint(layout):
        return _bare_profile(cells["handle"], cells["user_id"])
    name, bio = (None if is_blank(cells.get(key)) else _text(cells, key, layout) for key in ("display_name", "bio"))
    return Profile(
        handle=cells["handle"],
        network_id=cells["user_id"],
        display_name=name,
        bio=bio,
        follower_count=count_from(cells.get("followers"), layout.get("followers", "")),
        following_count=count_from(cells.get("following"), layout.get("following", "")),
    )


@lru_cache(maxsize=4096)
def _bare_profile(handle: str, network_id: str | None) -> Profile:
    return Profile(handle=handle, network_id=network_id)
