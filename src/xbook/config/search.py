"""The search section. Weaviate's address and key are a connection, not config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from xbook.config.section import Lowered, Section


def _collection_name(name: str) -> str:
    if not (name.isascii() and name.isalnum() and name[0].isalpha() and len(name) <= 60):
        raise ValueError(f"{name!r} cannot name a collection: write up to 60 letters and digits, a letter first")
    return name[0].upper() + name[1:]


class Search(Section):
    backend: Annotated[Literal["postgres", "weaviate"], Lowered] = "postgres"
    collection: Annotated[str, AfterValidator(_collection_name)] = "Xbook"
    grpc_host: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")] | None = None
    grpc_port: Annotated[int, Field(gt=0, le=65_535)] = 50_051

    def collection_of(self, book: str | None) -> str:
        """Weaviate allows no hyphen, and the books a-b and a_b must not share a collection."""
        return f"{self.collection}_{book.replace('_', '__').replace('-', '_0')}" if book else self.collection
