"""The keys of the source section that concern files. docs/input.md describes them."""

import io
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from xbook.config.accounts import Author
from xbook.config.section import Listed, Section, TimeZone, Words
from xbook.config.storage import Location

DateOrder = Literal["day_first", "month_first"]


def _known_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name).read()
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding: use a name such as cp1252 or shift_jis") from None
    return name


_Underscored = BeforeValidator(lambda value: re.sub("[ -]", "_", value.lower()) if isinstance(value, str) else value)


class Columns(Section):
    """The user's name for each column that xbook does not know by itself."""

    text: Words | None = None
    posted_at: Words | None = None
    handle: Words | None = None
    post_id: Words | None = None
    url: Words | None = None
    kind: Words | None = None
    user_id: Words | None = None
    display_name: Words | None = None
    bio: Words | None = None
    followers: Words | None = None
    following: Words | None = None
    likes: Words | None = None
    reposts: Words | None = None
    replies: Words | None = None
    reply_to_id: Words | None = None
    reply_to_handle: Words | None = None
    reply_to_user_id: Words | None = None
    quoted_id: Words | None = None
    quoted_handle: Words | None = None
    quoted_text: Words | None = None
    reposted_id: Words | None = None
    reposted_handle: Words | None = None
    reposted_text: Words | None = None
    is_repost: Words | None = None
    is_quote: Words | None = None


class FileSource(Section):
    files: Annotated[tuple[Location, ...], Listed] = ()
    author: Author | None = None
    """Who wrote the posts that name no author."""
    authors: dict[str, Author] = {}  # noqa: RUF012 (pydantic copies it)
    """The same, by the name of a file or of a folder around it."""
    columns: Columns = Columns()
    date_order: Annotated[DateOrder | None, _Underscored] = None
    timezone: TimeZone | None = None
    """Of times that name none. UTC by default."""
    encoding: Annotated[Words, AfterValidator(_known_encoding)] | None = None
    """Of files that are not Unicode."""
