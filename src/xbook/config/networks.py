"""The keys of the source section that concern X and Bluesky. docs/sources.md describes them."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from xbook.config.section import Positive, Section

_LIST = re.compile(r"(?:(?:https?://)?(?:www\.|mobile\.)?(?:x|twitter)\.com/i/lists/)?(\d{1,19})(?:[/?].*)?", re.I)

Dollars = Annotated[float, Field(ge=0, le=100)]


def _list_id(value: str) -> str:
    match = _LIST.fullmatch(value.strip())
    if not match:
        raise ValueError(f"{value[:60]!r} is not an X list: write its number, or its address, x.com/i/lists/…")
    return match[1]


class XSource(Section):
    list: Annotated[str, AfterValidator(_list_id)] | None = None
    """Its members are followed, beside the target_accounts."""
    max_posts_per_edition: Annotated[Positive, Field(ge=30)] = 10_000
    """The smallest page, with the posts that it refers to, can hold 30."""
    store_sensitive_stances: bool = False
    price_per_post: Dollars = 0.005
    price_per_user: Dollars = 0.010


class NetworkSource(Section):
    x: XSource = XSource()
    cutoff_minutes: Annotated[float, Field(gt=0, le=1440)] = 45
    spread_minutes: Annotated[float, Field(ge=0, le=1440)] = 0
    recheck_posts_per_day: Annotated[int, Field(ge=0, le=1_000_000)] = 0

    @model_validator(mode="after")
    def _spread_ends_before_the_cutoff(self) -> Self:
        if self.spread_minutes >= self.cutoff_minutes:
            raise ValueError("spread_minutes must be below cutoff_minutes: lower the first or raise the second")
        return self
