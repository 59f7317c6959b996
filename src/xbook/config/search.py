"""The search section."""

from typing import Annotated, Literal

from xbook.config.section import Lowered, Section


class Search(Section):
    backend: Annotated[Literal["postgres", "weaviate"], Lowered] = "postgres"
