"""An entry of target_accounts."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from xbook.config.section import Entry, Listed, Lowered, Words
from xbook.posts import Handle

Priority = Literal["high", "medium", "low"]
NetworkName = Literal["x", "bluesky"]

_PROFILE_ADDRESSES = (
    re.compile(
        r"(?:https?://)?(?:www\.|mobile\.)?(?:x|twitter)\.com/@?(\w+)(?:/with_replies|/media)?/?(?:\?.*)?", re.I
    ),
    re.compile(r"(?:https?://)?(?:www\.)?bsky\.app/profile/@?([^/?\s]+)/?(?:\?.*)?", re.I),
)
_IDS = {"x": (r"\d{1,19}", "a number"), "bluesky": (r"did:[a-z]+:[\w.:%-]{1,200}", "a DID, such as did:plc:…")}


def _handle_in(value: object) -> object:
    if not isinstance(value, str):
        return value
    matches = (address.fullmatch(value.strip()) for address in _PROFILE_ADDRESSES)
    handle = next((match[1] for match in matches if match), value)
    if handle.startswith("did:"):
        raise ValueError("this is a DID: write the account's handle here, and the DID as its id")
    return handle


Author = Annotated[Handle, BeforeValidator(_handle_in)]
"""A handle, which may be written as a profile's address."""


class Account(Entry):
    handle: Author
    priority: Annotated[Priority, Lowered] = "medium"
    themes_of_interest: Annotated[tuple[Words, ...], Listed] = ()
    network: Annotated[NetworkName, Lowered] = "x"
    """Bluesky for a handle with a dot, which no X handle has."""
    id: Words | None = None
    """The network's id. It decides whose posts are read, whoever holds the handle."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        fields = {"handle": value} if isinstance(value, str) else value
        if not isinstance(fields, dict) or not isinstance(fields.get("handle"), str):
            return fields
        try:
            handle = str(_handle_in(fields["handle"])).strip()
        except ValueError:
            return fields  # The field reports it, under its own key.
        if "." in handle:
            return {"network": "bluesky", **fields}
        if str(fields.get("network")).strip().lower() == "bluesky":
            return fields | {"handle": f"{handle}.bsky.social"}
        return fields

    @model_validator(mode="after")
    def _id_fits_the_network(self) -> Self:
        pattern, form = _IDS[self.network]
        if self.id and not re.fullmatch(pattern, self.id):
            raise ValueError(f"the id of @{self.handle} must be {form}")
        return self
