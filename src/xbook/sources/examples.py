"""The examples that teach a claim, from a table as spreadsheets and people save it."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from xbook.embedding.text import plain_text
from xbook.errors import InputError
from xbook.memory.stance.examples import Example, Label
from xbook.posts import MAX_POST_CHARACTERS, storable
from xbook.sources.files.formats.delimited import delimited_table
from xbook.sources.files.formats.documents import Document, on_disk, open_zip
from xbook.sources.files.formats.tables import Table, plain_name
from xbook.sources.files.formats.text import as_text
from xbook.sources.files.formats.workbook import workbook_tables
from xbook.sources.rows import Row

MAX_EXAMPLES = 10_000
MAX_CHARACTERS = 16 * 2**20

_COLUMNS = ("text", "stance")
_SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(("for", "favor", "favour", "in favor", "in favour", "pro", "support", "agree"), "for"),
    **dict.fromkeys(("against", "con", "anti", "oppose", "disagree"), "against"),
    **dict.fromkeys(("none", "neutral", "neither", "unrelated"), "none"),
}


def read_examples(path: Path) -> list[Example]:
    """Every row below the header that is not empty."""
    examples: list[Example] = []
    found, size = False, 0
    for table in _tables(on_disk(path)):
        found |= table.header_row is not None
        for example in _examples_in(table) if table.header_row else ():
            examples.append(example)
            size += len(example.text)
            if len(examples) > MAX_EXAMPLES or size > MAX_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_EXAMPLES:,} examples or 16 MiB. Remove some.")
    if not found:
        raise InputError(f"{path} has no header with the columns text and stance. Start it with: text,stance")
    return examples


def _tables(document: Document) -> Iterator[Table]:
    if not document.is_zip:
        yield delimited_table(as_text(document), _is_header)
        return
    with open_zip(document) as workbook:
        yield from workbook_tables(workbook, _is_header)


def _is_header(names: list[str]) -> bool:
    return set(map(plain_name, names)).issuperset(_COLUMNS)


def _examples_in(table: Table) -> Iterator[Example]:
    table.refuse_repeated(_COLUMNS)
    first_seen: dict[str, tuple[int, Label]] = {}
    for number, cells in table.rows():
        try:
            example = _example({plain_name(name): cell for name, cell in table.by_name(cells).items()})
            row, stance = first_seen.setdefault(example.text, (number, example.stance))
            if stance != example.stance:
                raise ValueError(f"row {row} has the same text as {stance!r}. Keep one of the two")
        except ValueError as error:
            raise InputError(f"{table.name}, row {number}: {error}.") from None
        yield example


def _example(row: Row) -> Example:
    text, stance = ("" if row.get(name) is None else str(row[name]).strip() for name in _COLUMNS)
    if not stance:
        raise ValueError("it has no stance. Write for, against or none, or remove the row")
    spelling = " ".join(unicodedata.normalize("NFKC", stance).lower().removesuffix(".").split())
    if spelling not in _SPELLINGS:
        raise ValueError(f"its stance {stance[:40]!r} is not known. Write for, against or none")
    if len(text) > MAX_POST_CHARACTERS:
        raise ValueError(f"its text is over the limit of {MAX_POST_CHARACTERS:,} characters. Shorten it")
    if not plain_text(text):
        raise ValueError("its text has no words, links and mentions aside. Add some, or remove the row")
    return Example(storable(text), _SPELLINGS[spelling])
