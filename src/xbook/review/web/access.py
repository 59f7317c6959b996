"""Who may read and decide, and the proof that a form came from our own page."""

import hmac
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from fastapi import HTTPException, Request

from xbook.storage.store import Store


@dataclass(frozen=True)
class Visitor:
    name: str
    may_read: bool
    may_decide: bool


class Host(Protocol):
    secret: str

    async def visitor(self, request: Request) -> Visitor | None:
        """None for someone who is not logged in."""

    def login_url(self) -> str: ...

    def open_store(self) -> AbstractContextManager[Store]:
        """Refuses a database of another version, or of another book."""

    def will_publish(self, run_ids: Sequence[str]) -> bool:
        """Whether one of these runs is under way, and has yet to publish."""


async def admit(host: Host, request: Request) -> Visitor:
    """Anything but reading needs the right to decide, and a form of ours."""
    visitor = await host.visitor(request)
    if visitor is None:
        raise HTTPException(401, "Log in to Airflow to review editions.")
    if not visitor.may_read:
        raise HTTPException(403, "Reading an edition needs the right to read its DAG.")
    if request.method != "GET":
        if not visitor.may_decide:
            raise HTTPException(403, "Deciding needs the right to edit the DAG.")
        token = str((await request.form()).get("token", ""))
        is_ours = hmac.compare_digest(token.encode(errors="replace"), form_token(host, visitor).encode())
        if not is_ours or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise HTTPException(403, "That form did not come from the review page. Open the page again.")
    return visitor


def form_token(host: Host, visitor: Visitor) -> str:
    """Another site can make a browser send its cookie, but cannot read this from the page."""
    return hmac.new(host.secret.encode(), f"xbook review form for {visitor.name}".encode(), "sha256").hexdigest()
