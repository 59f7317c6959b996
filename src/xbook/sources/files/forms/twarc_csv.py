"""Undoes what twarc-csv does to a post to fit it in a row."""

import re

from xbook.sources.links import SHORT_LINK, links_in, written_text
from xbook.sources.rows import Row

_ID = re.compile(r"\d{1,20}", re.ASCII)
_LISTED_LINK = re.compile(r'"(https?://[^"]+)"')


def first_id(edit_ids: object) -> str | None:
    found = _ID.search(str(edit_ids))
    return found[0] if found else None


def version_of(version_id: str | None, edit_ids: object) -> int:
    history = _ID.findall(str(edit_ids))
    return history.index(version_id) if version_id in history else 0


def restored(cells: Row) -> Row:
    cells = cells | {key: cells[key].replace("\\n", "\n") for key in ("text", "bio") if isinstance(cells.get(key), str)}
    if cells.get("reposted_id"):
        # The row shows the original's likes and replies, and a repost has none.
        cells |= {"likes": 0, "replies": 0}
    if not isinstance(text := cells["text"], str):
        return cells
    short, expanded = SHORT_LINK.findall(text), _LISTED_LINK.findall(str(cells.get("twarc_links")))
    if len(short) < len(expanded):
        # Several pictures share one link.
        expanded = list(dict.fromkeys(expanded))
    if len(short) == len(expanded):
        links = links_in({"url": one, "expanded_url": other} for one, other in zip(short, expanded, strict=True))
        # Escaped again, since the caller unescapes every row.
        cells["text"] = written_text(text, links, [cells["version_id"], cells.get("quoted_id")]).replace("&", "&amp;")
    return cells
