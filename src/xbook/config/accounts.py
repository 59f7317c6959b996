"""An entry of target_accounts."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator

from xbook.config.section import Entry, Listed, Lowered, Words
from xbook.posts import Handle

Priority = Literal["high", "medium", "low"]

_PROFILE_ADDRESS = re.compile(r"(?:https?://)?(?:www\.|mobile\.)?(?:x|twitter)\.com/(\w+)/?(?:\?.*)?", re.I)


def _handle_in(value: object) -> object:
    match = _PROFILE_ADDRESS.fullmatch(value.strip()) if isinstance(value, str) else None
    return match[1] if match else value


class Account(Entry):
    handle: Annotated[Handle, BeforeValidator(_handle_in)]
    priority: Annotated[Priority, Lowered] = "medium"
    themes_of_interest: Annotated[tuple[Words, ...], Listed] = ()
