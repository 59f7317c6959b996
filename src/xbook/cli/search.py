"""xbook search."""

import json
import textwrap
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from xbook.cli.output import result, say
from xbook.cli.services import config_option, opened_store
from xbook.config.calendar import parse_moment
from xbook.config.loading import load_config
from xbook.errors import InputError
from xbook.memory import search as index
from xbook.memory.accounts import is_known
from xbook.memory.posts import load_posts
from xbook.memory.search.querying import MOST_HITS
from xbook.posts import Post, handle_key
from xbook.storage.database import Database

_LONGEST_EXCERPT = 600
_WIDTH = 100


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--account", "handles", multiple=True, metavar="HANDLE", help="Only its posts. May be repeated.")
@click.option("--theme", "theme_id", type=int, metavar="ID", help="Only posts in this theme of xbook.themes.")
@click.option("--since", metavar="DATE", help="From this date or time on, in the schedule's time zone.")
@click.option("--until", metavar="DATE", help="Up to this date or time, which is excluded.")
@click.option("--limit", type=click.IntRange(1, MOST_HITS), default=10, show_default=True, help="How many posts.")
@config_option
def search(
    words: tuple[str, ...],
    as_json: bool,
    handles: tuple[str, ...],
    theme_id: int | None,
    since: str | None,
    until: str | None,
    limit: int,
    config_file: Path | None,
) -> None:
    """Find stored posts by their words and their meaning, best first."""
    text = " ".join(words)
    if not text.strip():
        raise InputError("There is nothing to search for. Give some words, a @handle or a #hashtag.")
    config = load_config(config_file)
    zone = ZoneInfo(config.schedule.timezone)
    filters = index.Filters(
        handles, theme_id, parse_moment("--since", since, zone.key), parse_moment("--until", until, zone.key)
    )
    if filters.since and filters.until and filters.since >= filters.until:
        raise InputError("--until is excluded, so it must be later than --since. For one day, give the day after.")
    with opened_store() as store:
        _warn_of_unknown(store.db, filters)
        hits = index.search(store, config, text, filters, limit)
        posts = load_posts(store.db, [hit.post_id for hit in hits])
    for hit in hits:
        if post := posts.get(hit.post_id):
            result(_json_line(post, hit.score) if as_json else _readable(post, zone))
    if not hits:
        say("No stored post matches.")


def _warn_of_unknown(db: Database, filters: index.Filters) -> None:
    for handle in filters.handles:
        if not (handle.isascii() and handle.isprintable() and is_known(db, handle_key(handle.strip()))):
            say(f"Warning: no stored account has the handle {handle!r}.")
    if filters.theme_id is not None and not db.value("SELECT 1 FROM themes WHERE theme_id = %s", [filters.theme_id]):
        say(f'Warning: there is no theme {filters.theme_id}. List them with: xbook sql "SELECT * FROM themes"')


def _json_line(post: Post, score: float) -> str:
    row = post.model_dump(mode="json", exclude={"parent", "engagement"})
    return json.dumps(row | {"score": round(score, 4)})


def _readable(post: Post, zone: ZoneInfo) -> str:
    lines = [f"@{post.handle}  {post.posted_at.astimezone(zone):%Y-%m-%d %H:%M %Z}  {post.url or post.post_id}"]
    lines += _wrapped(post.text, "  ")
    embedded, verb, margin = post.embedded, "reposts" if post.kind == "repost" else "quotes", "  "
    while embedded:
        lines.append(f"{margin}{verb} {f'@{embedded.handle}' if embedded.handle else 'another post'}:")
        margin += "> "
        lines += _wrapped(embedded.text or "(its text is unknown)", margin)
        embedded, verb = embedded.quoted, "quotes"
    return "\n".join([*lines, ""])


def _wrapped(text: str, margin: str) -> list[str]:
    text = " ".join(text.split())
    excerpt = text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}…"
    return textwrap.wrap(excerpt, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
