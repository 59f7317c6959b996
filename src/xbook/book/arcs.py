"""The course of a story over an anthology's weeks. Days are calendar days in the book's time zone."""

from datetime import date
from typing import Literal

from xbook.posts import Record

Beginning = Literal["began", "under way", "unknown"]
Ending = Literal["running", "ended", "unknown"]


class Stretch(Record):
    """Consecutive days on which a story was about one thing."""

    first: date
    last: date
    posts: int
    accounts: int
    daily: float | None
    """Its posts for each 24 hours that memory covers. None where that is less than a day."""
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
    peak: date | None
    """None in a tie, as is `leader`."""
    peak_posts: int
    leader: str | None
    leader_posts: int
    opener: str
    """Who posted first."""
    beginning: Beginning
    """Unknown where memory does not reach back far enough to tell."""
    ending: Ending
    silent_days: int
    """Whole days between its last post and the end of memory."""
