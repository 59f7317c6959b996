"""A feed snapshot, which lists posts under their accounts."""

from xbook.posts import Embedded, Post, Profile
from xbook.sources import rows
from xbook.sources.files.drafts import Draft, handle_from
from xbook.sources.files.forms.clock import Clock
from xbook.sources.rows import Entry, Row


def feed_draft(account: Row, row: Row, place: str, clock: Clock) -> Draft:
    handle, given_id = handle_from(account.get("handle")), rows.id_in(row, "id")
    text = rows.unescaped(rows.text_in(row, "text")).strip()
    posted_at = clock.read(row.get("createdAt"), "createdAt", given_id, place)
    post_id = given_id or rows.content_id(handle, posted_at, text)

    def build() -> Entry:
        quoted_id = rows.id_in(row, "quotedTweetId")
        quoted = Embedded(post_id=quoted_id) if quoted_id or row.get("isQuote") is True else None
        parent, repost = rows.mentioned_first(text), rows.split_repost(text)
        post = Post(
            post_id=post_id,
            handle=handle,
            posted_at=posted_at,
            kind="repost" if repost else rows.kind_of(quoted, parent),
            text="" if repost else text,
            embedded=Embedded(handle=repost[0], text=repost[1], quoted=quoted) if repost else quoted,
            parent=Embedded(**parent) if parent else None,
            url=row.get("url") or rows.address(handle, given_id),
            engagement=rows.engagement_in(row, "likes", "retweets", "replies"),
        )
        profile = Profile(handle=handle, display_name=account.get("name") or None, bio=account.get("bio") or None)
        return Entry(post, profile)

    return Draft(place, handle, None, post_id, posted_at, build)
