"""Excel's xlsx."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any

from xbook.errors import InputError
from xbook.posts import MAX_POST_CHARACTERS
from xbook.sources.files.formats.documents import Zip
from xbook.sources.files.formats.tables import MOST_TITLE_ROWS, Cells, IsHeader, Table, names_of

_MAX_ROWS = 2**20
_MAX_STRINGS = 4 * _MAX_ROWS
_MAX_STRINGS_BYTES = 128 * 2**20
_MAX_ROW_BYTES = 8 * 2**20
_ROW_OR_STRING_END = re.compile(rb"</(?:\w{1,9}:)?(?:row|si)>")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def workbook_tables(workbook: Zip, is_header: IsHeader) -> Iterator[Table]:
    """Each sheet that is not empty."""
    from openpyxl import load_workbook

    _refuse_oversized(workbook)
    with _explaining_failure(str(workbook.path)), warnings.catch_warnings(action="ignore"):
        book = load_workbook(workbook.file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        for sheet in book.worksheets:
            name = f"{workbook.path}, sheet {sheet.title!r}"
            top = [(number, names_of(cells)) for number, cells in islice(_rows(sheet, name, 0), MOST_TITLE_ROWS)]
            if found := next(((number, names) for number, names in top if is_header(names)), None):
                yield Table(name, found[1], found[0], partial(_rows, sheet, name, found[0]))
            elif likeliest := max((names for _, names in top), key=len, default=None):
                yield Table(name, likeliest, None, lambda: iter(()))


def _rows(sheet: Any, name: str, header_row: int) -> Iterator[tuple[int, Cells]]:
    # Many programs write a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    with _explaining_failure(name):
        for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
            if number > _MAX_ROWS:
                raise InputError(f"{name} is over Excel's limit of {_MAX_ROWS:,} rows. Save it as CSV.")
            if number > header_row:
                yield number, [_unescaped(cell) if isinstance(cell, str) else cell for cell in cells]


def _unescaped(cell: str) -> str:
    return _ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), cell).replace("\r\n", "\n")


def _refuse_oversized(workbook: Zip) -> None:
    """openpyxl holds a whole row in memory, and all of the strings and styles."""
    names = [name for name in workbook.entries if name.suffix.lower() in (".xml", ".rels")]
    for name, part in zip(names, workbook.members(names), strict=True):
        size = unbroken = count = 0
        for chunk in part.chunks():
            ends = len(_ROW_OR_STRING_END.findall(chunk))
            size, count, unbroken = size + len(chunk), count + ends, 0 if ends else unbroken + len(chunk)
            if unbroken > _MAX_ROW_BYTES:
                raise InputError(
                    f"{workbook.path} holds a row, cell or part over the limit of 8 MiB "
                    f"({MAX_POST_CHARACTERS:,} characters for one post). Shorten it, or save the sheet as CSV."
                )
            if count > _MAX_STRINGS or (size > _MAX_STRINGS_BYTES and "worksheets" not in name.parts):
                raise InputError(
                    f"{workbook.path} is over a workbook's limit of 128 MiB of text or {_MAX_STRINGS:,} strings. "
                    "Save the sheet as CSV."
                )


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(f"{name} is not a sound workbook ({error!r:.80}). Save it again as xlsx or CSV.") from None
