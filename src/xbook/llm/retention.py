"""Removes the text that model calls leave behind. The rows of tokens and cost hold none, and stay."""

from collections.abc import Collection

from xbook.llm.transcripts import transcript_folder, transcript_key
from xbook.storage.store import Store


def expire(store: Store, editions: Collection[str]) -> None:
    store.db.execute("DELETE FROM model_replies WHERE split_part(edition, '/', 1) = ANY(%s)", [list(editions)])
    for edition in editions:
        store.artifacts.delete(transcript_folder(edition))


def forget_posts(store: Store, post_ids: Collection[str]) -> None:
    """The transcripts of tool-calling agents all go, since any of them may hold the posts."""
    if not post_ids:
        return
    store.db.execute("DELETE FROM model_replies WHERE post_ids && %s::text[]", [list(post_ids)])
    calls = store.db.rows(
        "SELECT edition, role, call_id, prompt FROM model_calls WHERE post_ids && %s::text[] OR post_ids IS NULL",
        [list(post_ids)],
    )
    for call in calls:
        store.artifacts.delete(transcript_key(*call))
