"""What the config's sections are built from."""

import re
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from xbook.posts import Record, Text


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        raise ValueError(f"{name!r} cannot be used: write up to 60 letters, digits, hyphens and underscores")
    return name


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo("UTC" if name.upper() == "UTC" else name).key
    except (KeyError, ValueError, OSError):
        if known := next((zone for zone in available_timezones() if zone.lower() == name.lower()), None):
            return known
        raise ValueError(f"{name!r} is not a time zone: use a name such as UTC or Europe/Berlin") from None


Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Identifier = Annotated[str, AfterValidator(_identifier)]
Words = Annotated[Text, AfterValidator(str.strip), Field(min_length=1)]
TimeZone = Annotated[Words, AfterValidator(_known_zone)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[int, Field(gt=0, le=10_000_000)]


class Section(Record):
    # A default then has the type that it has after a trip through JSON.
    model_config = ConfigDict(extra="forbid", validate_default=True)


class Entry(Section):
    """A list entry, which may be written as its first key's value alone."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {next(iter(cls.model_fields)): value} if isinstance(value, str) else value
