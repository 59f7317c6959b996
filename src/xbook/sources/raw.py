"""raw_data/{account}/{date}.json: one account's posts for one edition."""

from typing import Literal

from xbook.config.calendar import Window
from xbook.posts import Post, Profile, Record, Status


class RawFile(Record):
    format: Literal[1] = 1
    edition: str
    window: Window
    handle: str
    status: Status
    profile: Profile | None
    """None for an account that was not found."""
    posts: tuple[Post, ...]
