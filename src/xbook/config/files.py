"""The keys of the source section that concern files."""

from typing import Annotated

from xbook.config.section import Listed, Section, Words


class FileSource(Section):
    files: Annotated[tuple[Words, ...], Listed] = ()
