"""The storage section. The address and keys of S3 are a connection, not config."""

import re
from typing import Annotated

from pydantic import AfterValidator

from xbook.config.section import Identifier, Section, Words

S3_SCHEME = "s3://"


def is_in_bucket(location: str) -> bool:
    return location.startswith(S3_SCHEME)


def _folder_or_bucket(location: str) -> str:
    if "://" not in location and not location.lower().startswith("s3:"):
        return location
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[^/?#]+)*/?", location):
        # The value is not repeated, since it may hold a key.
        raise ValueError("write a path or s3://bucket/prefix, and put the endpoint and keys in the connection")
    return location.rstrip("/")


Location = Annotated[Words, AfterValidator(_folder_or_bucket)]


class Storage(Section):
    location: Location | None = None
    """XBOOK_HOME by default."""
    connection: Identifier = "xbook_s3"
