"""The delivery section. The mail server and the webhook's address are connections, not config."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from xbook.config.section import Listed, Section, Words

Channel = Literal["email", "webhook"]

# How `xbook run` tells its tasks of --to and of --approve.
BACKFILL_VARIABLE = "XBOOK_RUN_IS_BACKFILL"
APPROVAL_VARIABLE = "XBOOK_RUN_APPROVES"

_MAILBOX = re.compile(r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~.-]{1,64}@[A-Za-z0-9.-]{1,253}")
_BASE_URL = re.compile(r"https?://[A-Za-z0-9.\[\]:-]+(?:/[A-Za-z0-9._~%/-]*)?")


def _mailbox(address: str) -> str:
    local, _, domain = address.partition("@")
    if not _MAILBOX.fullmatch(address) or "" in (*local.split("."), *domain.split(".")):
        raise ValueError(f"{address[:80]!r} is not an e-mail address: write one bare address, as in ana@example.org")
    return address


def _base_url(address: str) -> str:
    if not _BASE_URL.fullmatch(address) or len(address) > 500:
        raise ValueError("it must be a web address with no login or query, as in https://books.example.org")
    return address.rstrip("/")


Mailbox = Annotated[Words, AfterValidator(_mailbox)]


class Email(Section):
    sender: Mailbox
    to: Annotated[tuple[Mailbox, ...], Listed, Field(min_length=1, max_length=1000)]


class Delivery(Section):
    base_url: Annotated[Words, AfterValidator(_base_url)] | None = None
    """Where readers find the folders books/ and library/."""
    email: Email | None = None
    webhook: bool = False
    notices: bool = False
    revisions: bool = False

    @property
    def channels(self) -> list[Channel]:
        chosen: dict[Channel, object] = {"email": self.email, "webhook": self.webhook}
        return [channel for channel, is_chosen in chosen.items() if is_chosen]

    @model_validator(mode="after")
    def _messages_need_a_link(self) -> Self:
        if self.channels and not self.base_url:
            raise ValueError("base_url is missing: add the address at which readers find the books")
        return self
