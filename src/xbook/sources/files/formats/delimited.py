"""CSV and its kin."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TextIO

from xbook.errors import InputError
from xbook.posts import MAX_POST_CHARACTERS
from xbook.sources.files.formats.tables import MOST_TITLE_ROWS, Cells, IsHeader, Table, names_of
from xbook.sources.files.formats.text import TextDocument

MAX_ROW_CHARACTERS = 2**21

_DELIMITERS = ",;\t|"
_MAX_HEADER_CHARACTERS = 2**16


def delimited_table(text: TextDocument, is_header: IsHeader) -> Table:
    """The delimiter is the one that yields the header: commas in the posts mislead a sniffer."""
    likeliest: list[str] = []
    with text.open() as file:
        lines = _Lines(file, str(text))
        for number, line in enumerate(islice(lines, MOST_TITLE_ROWS), start=1):
            lines.start_row(number + 1)
            for delimiter in _DELIMITERS:
                cells = csv.reader([line[:_MAX_HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True)
                names = names_of(next(cells, []))
                if is_header(names):
                    is_quoted = delimiter != "\t" or not _has_bare_quotes(text, number, line.count("\t"))
                    below = partial(_rows, text, delimiter, number, is_quoted)
                    return Table(str(text), names, number, below, delimiter)
                if len(likeliest) < 3 and len(names) > len(likeliest):
                    likeliest = names
    return Table(str(text), likeliest, None, lambda: iter(()))


def _has_bare_quotes(text: TextDocument, header_row: int, tabs: int) -> bool:
    """Many TSV files quote nothing. Each line is then a whole row, and some are not valid as quoted cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    found = False
    with text.open() as file:
        for line in islice(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), header_row, None):
            if line.count("\t") != tabs and line.strip():
                return False
            # A last line with no end may be that of a quoted file that was cut short.
            if not found and '"' in line:
                try:
                    next(csv.reader([line], delimiter="\t", skipinitialspace=True, strict=True))
                except csv.Error as error:
                    found = line.endswith("\n") or "end of data" not in str(error)
    return found


def _rows(text: TextDocument, delimiter: str, header_row: int, is_quoted: bool) -> Iterator[tuple[int, Cells]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    with text.open() as file:
        for _ in range(header_row):
            file.readline()
        lines = _Lines(file, str(text))
        lines.start_row(header_row + 1)
        quote = '"' if is_quoted else None
        try:
            for cells in csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True):
                yield lines.row, cells
                lines.start_row(lines.row + 1)
        except csv.Error as error:
            raise InputError(
                f"{text}, row {lines.row}: its quotation marks do not pair up ({error}). "
                'Put the whole text in quotes, and write a quote inside it as "".'
            ) from None


class _Lines:
    """Stops a row that never ends, be it one line or many."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name
        self.start_row(1)

    def start_row(self, number: int) -> None:
        self.row, self._room = number, MAX_ROW_CHARACTERS

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                raise InputError(
                    f"{self._name}, row {self.row}: it is over the limit of {MAX_ROW_CHARACTERS:,} characters "
                    f"({MAX_POST_CHARACTERS:,} for one post). Shorten it, or close its quotation mark."
                )
            yield line
