"""What delimited text and workbooks share: a header, perhaps under a title, and rows below it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xbook.errors import InputError

MOST_TITLE_ROWS = 50

Cells = Sequence[Any]
IsHeader = Callable[[list[str]], bool]

_NOT_IN_NAMES = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Table:
    name: str
    """The file, and in a workbook the sheet."""
    header: list[str]
    """Where no row is the header that was looked for, the likeliest one."""
    header_row: int | None
    below: Callable[[], Iterator[tuple[int, Cells]]]
    """Rows with their numbers as a spreadsheet shows them."""
    delimiter: str | None = None

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Without empty rows, or the header again where files were joined."""
        header, first = self.header, self.header[0].strip()
        for number, cells in self.below():
            if any(map(_is_filled, cells)) and not (first in str(cells[0]) and names_of(cells) == header):
                yield number, cells

    def refuse_repeated(self, names: Collection[str]) -> None:
        known = [plain_name(name) for name in self.header]
        for name in names:
            if known.count(plain_name(name)) > 1:
                raise InputError(f"{self.name}, row {self.header_row}: {name} heads two columns. Rename one.")

    def by_name(self, cells: Cells) -> dict[str, Any]:
        if self.delimiter and len(cells) > len(self.header) and any(map(_is_filled, cells[len(self.header) :])):
            raise ValueError(
                f"it has more cells than the header. Put a text that holds {self.delimiter!r} in double quotes"
            )
        return dict(zip(self.header, cells, strict=False))


def plain_name(name: str) -> str:
    """`Created At`, `createdAt` and `created_at` are one name."""
    return _NOT_IN_NAMES.sub("", unicodedata.normalize("NFKC", name)).casefold()


def names_of(cells: Cells) -> list[str]:
    names = ["" if cell is None else str(cell).replace("\ufeff", "").strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
