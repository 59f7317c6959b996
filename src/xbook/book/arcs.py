"""The course of a story over an anthology's weeks. Days are calendar days in the book's time zone."""

from datetime import date
from typing import Literal

from xbook.posts import Record


class Stretch(Record):
    """Consecutive days on which a story was about one thing."""

    first: date
    last: date
    posts: int
    accounts: int
    daily: float
    """Its posts for each day that memory covers."""
    daily_before: float | None
    """The same for the stretch before, where there is one."""
    subject: str
    """The phrase that sets it apart from the story's other days. Empty where none does."""
    joined: tuple[str, ...]
    """Accounts that were being read before it, and had not yet posted on the story."""


class Arc(Record):
    first: date
    last: date
    days: int
    """How many days had a post on it."""
    peak: date
    peak_posts: int
    leader: str
    leader_posts: int
    opener: str
    """Who posted first."""
    beginning: Literal["began", "under way", "unknown"]
    """Unknown where memory does not reach back far enough to tell."""
    ending: Literal["running", "ended", "unknown"]
    silent_days: int
    """Between its last post and the end of memory."""
