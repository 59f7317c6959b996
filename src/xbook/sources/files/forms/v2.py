"""A saved post of X's API v2: in a page, as twarc2 keeps it, or flattened."""

from functools import partial

from xbook.sources import rows
from xbook.sources.api_v2.includes import Includes
from xbook.sources.api_v2.post import first_id, read_post
from xbook.sources.files.drafts import Draft, FileProblem, handle_from, no_author
from xbook.sources.rows import Row

_LISTS = ("referenced_tweets", "referenced_posts", "edit_history_tweet_ids", "edit_history_post_ids")
_OBJECTS = ("note_tweet", "note_post", "public_metrics", "__twarc")


def is_page(row: Row) -> bool:
    return isinstance(row.get("includes"), dict) or "result_count" in rows.object_in(row, "meta") or "__twarc" in row


def is_v2(row: Row, *, in_page: bool) -> bool:
    if "text" not in row or "id" not in row:
        return False
    # A table's columns cannot say what references do.
    if "created_at" in row and rows.objects_in(row, "referenced_tweets", "referenced_posts"):
        return True
    if "handle" in row or "screen_name" in row:
        return False
    return (
        in_page
        or any(isinstance(row.get(key), list) for key in _LISTS)
        or any(isinstance(row.get(key), dict) for key in _OBJECTS)
        or ("created_at" in row and "username" in row and "urls" in rows.object_in(row, "entities"))
        or ("author_id" in row and "username" in rows.object_in(row, "author"))
    )


def v2_draft(row: Row, place: str, includes: Includes) -> Draft:
    if "created_at" not in row:
        raise FileProblem("it has no created_at. Fetch the posts again with that field, and with expansions=author_id")
    handle, post_id = includes.handle_of(row), first_id(row)
    if handle is None:
        raise no_author("Fetch the posts again with expansions=author_id")
    if post_id is None:
        raise ValueError("it has no id. Fetch it again")
    network_id = rows.id_in(row, "author_id") or rows.id_in(rows.object_in(row, "author"), "id")
    build = partial(read_post, row, includes)
    return Draft(place, handle_from(handle), network_id, post_id, rows.time_in(row, "created_at"), build)
