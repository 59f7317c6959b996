"""Which column holds what."""

from collections.abc import Iterable

from xbook.config.files import Columns
from xbook.sources.files.formats.tables import plain_name

Layout = dict[str, str]
"""From xbook's name for a column to the file's."""

# The likeliest name comes first. Case, spaces and punctuation are ignored.
_NAMES = {
    "text": "full_text note_tweet.text tweet_text post_text raw_content text content tweet_content "
    "post_content tweet message body post",
    "posted_at": "posted_at created_at tweet_created_at tweet_date post_date datetime timestamp published_at "
    "tweet_time date_posted created_at_utc created_utc timestamp_utc datetime_utc created date time utc",
    "time_of_day": "time",
    "utc_offset": "timezone",
    "handle": "handle screen_name author.username user.username user.screen_name author.screen_name author.handle "
    "user.handle twitter_handle username poi_name account author user",
    "post_id": "post_id id_str tweet_id status_id id",
    "url": "tweet_url post_url status_url permalink tweet_permalink post_link tweet_link twitter_url url link",
    "kind": "kind tweet_type post_type type",
    "user_id": "user_id_str user_id author_id poi_id account_id",
    "display_name": "display_name author.name user.display_name",
    "bio": "bio author.description user.description",
    "followers": "followers followers_count follower_count author.public_metrics.followers_count "
    "user.followers_count author.followers",
    "following": "following_count friends_count author.public_metrics.following_count user.friends_count",
    "likes": "likes like_count likes_count favorites favourites favorite_count public_metrics.like_count",
    "reposts": "reposts retweets repost_count retweet_count retweets_count public_metrics.retweet_count "
    "public_metrics.repost_count",
    "replies": "replies reply_count replies_count public_metrics.reply_count",
    "reply_to_id": "in_reply_to_status_id_str in_reply_to_status_id in_reply_to_tweet_id in_reply_to_id reply_to_id "
    "reply_to_status_id replied_to_tweet_id referenced_tweets.replied_to.id parent.post_id parent_id "
    "in_reply_to_post_id",
    "reply_to_handle": "in_reply_to_screen_name in_reply_to_username in_reply_to_user.username reply_to_handle "
    "reply_to_screen_name parent.handle",
    "reply_to_user_id": "in_reply_to_user_id_str in_reply_to_user_id replied_to_user_id reply_to_user_id",
    "quoted_id": "quoted_status_id_str quoted_status_id quoted_tweet_id quoted_id quote.id referenced_tweets.quoted.id",
    "quoted_handle": "quoted_handle quoted_username quoted_screen_name quoted_tweet.user.username "
    "quoted_tweet.author.username quote.author.username",
    "quoted_text": "quoted_text quoted_tweet.raw_content quoted_tweet.content quoted_tweet.text quote.text",
    "reposted_id": "retweeted_status_id retweeted_tweet_id retweet_status_id retweet_id reposted_id "
    "referenced_tweets.retweeted.id",
    "reposted_handle": "reposted_handle retweeted_username retweet_screen_name retweeted_tweet.user.username "
    "retweeted_tweet.author.username retweet.author.username",
    "reposted_text": "reposted_text retweet_text retweeted_tweet.raw_content retweeted_tweet.content "
    "retweeted_tweet.text",
    "is_repost": "is_repost is_retweet",
    "repost_or_count": "retweet",
    "is_quote": "is_quote is_quote_status",
    "edit_ids": "edit_history_tweet_ids edit_history_post_ids",
    "twarc_links": "entities.urls",
    "twarc": "__twarc.version referenced_tweets.retweeted.id",
}
KNOWN_NAMES = {field: names.split() for field, names in _NAMES.items()}

_PLAIN_NAMES = {field: [plain_name(name) for name in names] for field, names in KNOWN_NAMES.items()}
_SHORTER_TEXTS = ("fulltext", "text")
_MOST_NAMES_SHOWN = 12


def layout_of(header: Iterable[str], configured: Columns) -> Layout:
    """A configured name that this file lacks gives way to the known ones, so files of several kinds can mix."""
    present = {plain_name(name): name for name in header}
    present.pop("", None)
    layout = {field: present[key] for field, name in configured if name and (key := plain_name(name)) in present}
    taken = set(layout.values())
    for field, names in _PLAIN_NAMES.items():
        found = (present[name] for name in names if name in present and present[name] not in taken)
        if field not in layout and (column := next(found, None)):
            layout[field] = column
    # A column for whole texts is often filled only for the long posts.
    shorter = (present[name] for name in _SHORTER_TEXTS if name in present)
    if not configured.text and (column := next((name for name in shorter if name not in layout.values()), None)):
        layout["short_text"] = column
    if layout.get("time_of_day") == layout.get("posted_at"):
        layout.pop("time_of_day", None)
    return layout


def holds_posts(layout: Layout) -> bool:
    return "text" in layout and "posted_at" in layout


def what_is_missing(header: list[str], configured: Columns) -> str:
    layout = layout_of(header, configured)
    missing = [field for field in ("text", "posted_at") if field not in layout] or ["text"]
    shown = ", ".join(repr(name[:30]) for name in header[:_MOST_NAMES_SHOWN] if name)
    keys = " and ".join(f"source.columns.{field}" for field in missing)
    return (
        f"no column for {' or '.join(missing)} among {shown}{', …' * (len(header) > _MOST_NAMES_SHOWN)}. "
        f"Add what is missing, or give its name in the config as {keys}"
    )
