"""A post as every source delivers it, with its author's words apart from other people's."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

MAX_ACCOUNTS = 1_000
MAX_EDITION_POSTS = 50_000
MAX_POST_CHARACTERS = 100_000

# Dots and hyphens are for Bluesky. A handle names a folder, so it cannot start with either.
HANDLE_PATTERN = r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,200}[A-Za-z0-9_])?"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9._~:/?#@!$&*+,;=%-]+")

Kind = Literal["post", "reply", "quote", "repost"]
Status = Literal["ok", "quiet", "partial", "rate_limited", "private", "not_found", "failed"]
Sentiment = Literal["negative", "neutral", "positive"]
Side = Literal["for", "against"]


def storable(text: str, replacement: str = "\ufffd") -> str:
    """Postgres holds neither NUL nor half a surrogate pair."""
    return _UNSTORABLE.sub(replacement, text)


def _storable_if_text(value: object) -> object:
    return storable(value) if isinstance(value, str) else value


def _bare_handle(value: str) -> str:
    handle = value.strip().removeprefix("@")
    if not re.fullmatch(HANDLE_PATTERN, handle):
        raise ValueError(f"{value[:40]!r} is not a handle: use letters, digits and underscores, as in @name")
    return handle


def _web_address_or_none(value: str | None) -> str | None:
    """A post's address becomes a link in every format, so anything but a plain web address is dropped."""
    return value if value and _WEB_ADDRESS.fullmatch(value) else None


Text = Annotated[str, Field(max_length=MAX_POST_CHARACTERS), BeforeValidator(_storable_if_text)]
Handle = Annotated[str, AfterValidator(_bare_handle)]
PostId = Annotated[str, Field(pattern=r"^[!-~]{1,300}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]
UtcTime = Annotated[AwareDatetime, AfterValidator(lambda moment: moment.astimezone(UTC))]


class Record(BaseModel):
    """An immutable value that is stored as JSON."""

    # Most tasks use few of these types, so each builds its validator on first use.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Embedded(Record):
    """Someone else's post, as far as the source shows it."""

    post_id: PostId | None = None
    handle: Handle | None = None
    text: Text | None = None
    quoted: "Embedded | None" = None
    unavailable: bool | None = None
    """True where the source says that it is deleted, protected or withheld."""


class Engagement(Record):
    likes: Count = 0
    reposts: Count = 0
    replies: Count = 0

    @property
    def total(self) -> int:
        return self.likes + self.reposts + self.replies


class Profile(Record):
    handle: Handle
    network: str = "x"
    network_id: PostId | None = None
    display_name: Text | None = None
    bio: Text | None = None
    follower_count: Count | None = None
    following_count: Count | None = None


class Post(Record):
    post_id: PostId
    handle: Handle
    posted_at: UtcTime
    kind: Kind
    text: Text
    """The account's own words: empty for a repost."""
    embedded: Embedded | None = None
    """The post reposted or quoted."""
    parent: Embedded | None = None
    """The post replied to."""
    url: Annotated[str | None, AfterValidator(_web_address_or_none)] = None
    engagement: Engagement | None = None

    @property
    def order(self) -> tuple[datetime, int, str]:
        """Time, then id. Comparing lengths first puts numeric ids in numeric order."""
        return self.posted_at, len(self.post_id), self.post_id

    @property
    def context(self) -> str:
        """Other people's words that the post carries."""
        if self.embedded is None:
            return ""
        nested = self.embedded.quoted.text if self.embedded.quoted else None
        return "\n".join(text for text in (self.embedded.text, nested) if text)


def handle_key(handle: str) -> str:
    """Handles are compared without case or a leading @."""
    return handle.removeprefix("@").lower()
