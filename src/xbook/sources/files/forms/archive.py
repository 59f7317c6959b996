"""What an account archive keeps beside its posts: who wrote them, and the rest of the long ones."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from xbook.errors import InputError
from xbook.posts import Profile
from xbook.sources import rows
from xbook.sources.files.copies import gist
from xbook.sources.files.formats.documents import Document
from xbook.sources.files.formats.json_values import json_values
from xbook.sources.files.formats.text import as_text
from xbook.sources.files.listing import ARCHIVE_ACCOUNT, ARCHIVE_NOTES, ARCHIVE_PROFILE
from xbook.sources.links import links_in, written_text
from xbook.sources.rows import Row

_LEADING_MENTIONS = re.compile(r"(?:@\w+\s+)*")
_SECONDS_APART = (0, -1, 1, -2, 2)


def archive_author(posts: Document) -> Profile | None:
    account = next(_rows(posts, ARCHIVE_ACCOUNT, "account"), None)
    if account is None:
        return None
    about = rows.object_in(next(_rows(posts, ARCHIVE_PROFILE, "profile"), {}), "description")
    try:
        return Profile(
            handle=rows.text_in(account, "username"),
            network_id=rows.id_in(account, "accountId"),
            display_name=account.get("accountDisplayName") or None,
            bio=about.get("bio") or None,
        )
    except ValueError as error:
        raise InputError(rows.fault_at(str(posts.path.with_name(ARCHIVE_ACCOUNT)), error).message) from None


class Notes:
    """A note does not name its post, so the two are matched by their time and first words."""

    def __init__(self, posts: Document) -> None:
        self._by_second: dict[int, list[str]] = defaultdict(list)
        for number, note in enumerate(_rows(posts, ARCHIVE_NOTES, "noteTweet"), start=1):
            core = rows.object_in(note, "core")
            urls = rows.objects_in(core, "urls")
            links = links_in({"url": url.get("shortUrl"), "expanded_url": url.get("expandedUrl")} for url in urls)
            try:
                second = int(rows.time_in(note, "createdAt").timestamp())
                self._by_second[second].append(written_text(rows.text_in(core, "text"), links))
            except ValueError as error:
                place = f"{posts.path.with_name(ARCHIVE_NOTES)}, row {number}"
                raise InputError(rows.fault_at(place, error).message) from None

    def whole_text(self, posted_at: datetime, text: str) -> str:
        second = int(posted_at.timestamp())
        for note in (note for apart in _SECONDS_APART for note in self._by_second.get(second + apart, ())):
            if (start := gist(text)) and gist(note).startswith(start):
                # A reply's note leaves out those whom it answers.
                mentions = _LEADING_MENTIONS.match(text)
                return note if note.startswith("@") or not mentions else mentions[0] + note
        return text


def _rows(posts: Document, name: str, wrapper: str) -> Iterator[Row]:
    if document := posts.sibling(name):
        for value in json_values(as_text(document)):
            if isinstance(value, dict):
                yield rows.object_in(value, wrapper) or value
