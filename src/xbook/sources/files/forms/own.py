"""xbook's own rows: what `xbook posts` prints, and the posts of a raw_data file."""

from xbook.posts import Post, Profile
from xbook.sources import rows
from xbook.sources.files.drafts import Draft, handle_from
from xbook.sources.files.forms.clock import Clock
from xbook.sources.files.forms.ids import id_from
from xbook.sources.rows import Entry, Row

_KEYS = frozenset((*Post.model_fields, "display_name", "bio"))


def is_own(row: Row) -> bool:
    return "posted_at" in row and "handle" in row and ("embedded" in row or _KEYS.issuperset(row))


def own_draft(row: Row, place: str, clock: Clock, raw_profile: Row | None = None) -> Draft:
    """Its text is already as the author wrote it, so nothing in it is unescaped or split."""
    handle, given_id = handle_from(row["handle"]), id_from(row.get("post_id"), "post_id")
    posted_at = clock.read(row["posted_at"], "posted_at", given_id, place)
    post_id = given_id or rows.content_id(handle, posted_at, rows.text_in(row, "text"))
    about = raw_profile or {"display_name": row.get("display_name"), "bio": row.get("bio")}

    def build() -> Entry:
        embedded, parent = row.get("embedded") or None, row.get("parent") or None
        settled = {"post_id": post_id, "handle": handle, "posted_at": posted_at, "text": rows.text_in(row, "text")}
        kind = row.get("kind") or rows.kind_of(embedded, parent)
        post = Post.model_validate(row | settled | {"kind": kind, "embedded": embedded, "parent": parent})
        if post.kind == "repost" and post.text:
            raise ValueError("a repost has no words of its own. Move its text to embedded.text")
        return Entry(post, Profile.model_validate(about | {"handle": handle}))

    return Draft(place, handle, rows.id_in(about, "network_id"), post_id, posted_at, build)
