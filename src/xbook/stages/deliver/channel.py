"""What the channels share: the thing to send, and the ways in which sending ends."""

from dataclasses import dataclass
from typing import Literal, Protocol
from urllib.parse import quote

from xbook.book.edition import Book
from xbook.errors import TransientError, XbookError
from xbook.render.library import INDEX
from xbook.storage.artifacts import book_folder

NoticeKind = Literal["held", "empty"]

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Issue:
    book: Book
    base_url: str

    @property
    def link(self) -> str:
        """It leads to the current revision, however old the message."""
        return f"{self.base_url}/{quote(book_folder(self.book.edition))}/book.html"

    @property
    def library(self) -> str:
        return f"{self.base_url}/{INDEX}"

    @property
    def subject(self) -> str:
        revision = self.book.revision.number
        return self.book.title + (f" (revision {revision})" if revision > 1 else "")


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
    subject: str


class Progress(Protocol):
    """Where a channel records how far it came, so that nobody gets a message twice."""

    @property
    def reached(self) -> list[str]: ...

    def leaving(self) -> None:
        """From here until an answer comes, the message may have arrived."""

    def answered(self, accepted: list[str]) -> None: ...


class Busy(TransientError):
    """The other side did not take the message, and may later."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


class NoAnswer(XbookError):
    """The message left, and may have arrived."""
