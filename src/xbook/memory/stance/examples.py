"""The examples that teach a claim, from a CSV file as spreadsheets and people save it."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from xbook.embedding.text import plain_text
from xbook.errors import InputError
from xbook.posts import MAX_POST_CHARACTERS

Label = Literal["for", "against", "none"]

MAX_EXAMPLES = 10_000
MAX_FILE_BYTES = 16 * 2**20

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 30
_SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(("for", "favor", "favour", "in favor", "in favour", "pro", "support", "agree"), "for"),
    **dict.fromkeys(("against", "con", "anti", "oppose", "disagree"), "against"),
    **dict.fromkeys(("none", "neutral", "neither", "unrelated"), "none"),
}


@dataclass(frozen=True)
class Example:
    text: str
    stance: Label


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header_row: int
    columns: list[str]


def read_examples(path: Path) -> list[Example]:
    """Every row below the header that is not empty. Rows are numbered as a spreadsheet shows them."""
    content = _content(path)
    layout = _layout(content, path)
    examples: list[Example] = []
    first_seen: dict[str, tuple[int, Label]] = {}
    number = layout.header_row
    try:
        for cells in islice(_rows(content, layout.delimiter, strict=True), layout.header_row, None):
            if any(cell.strip() for cell in cells) and _names(cells) != layout.columns:
                example = _example(cells, layout)
                row, stance = first_seen.setdefault(example.text, (number + 1, example.stance))
                if stance != example.stance:
                    raise ValueError(f"row {row} has the same text as {stance!r}. Keep one of the two")
                examples.append(example)
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: its quotation marks do not pair up ({error}). "
            'Put the whole text in quotes, and write a quote inside it as "".'
        ) from None
    except ValueError as error:
        raise InputError(f"{path}, row {number + 1}: {error}.") from None
    if len(examples) > MAX_EXAMPLES:
        raise InputError(f"{path} is over the limit of {MAX_EXAMPLES:,} examples. Remove some.")
    return examples


def _content(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Name a CSV file of examples.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Remove some examples.")
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1).best()
    if decoded is None or "\x00" in str(decoded):
        raise InputError(f"{path} is not a text file. Save it as CSV in UTF-8.")
    return str(decoded)


def _rows(content: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(content, newline=None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _names(cells: list[str]) -> list[str]:
    return [cell.replace("\ufeff", "").strip().lower() for cell in cells]


def _layout(content: str, path: Path) -> _Layout:
    """The delimiter is the one that yields the header: commas in the texts mislead a sniffer."""
    for delimiter in _DELIMITERS:
        top = islice(_rows(content[: csv.field_size_limit()], delimiter, strict=False), _MOST_TITLE_ROWS)
        for number, columns in enumerate(map(_names, top), start=1):
            if "text" not in columns or "stance" not in columns:
                continue
            if columns.count("text") + columns.count("stance") > 2:
                raise InputError(f"{path}, row {number}: text or stance heads two columns. Rename one.")
            return _Layout(delimiter, number, columns)
    raise InputError(f"{path} has no header with the columns text and stance. Start it with: text,stance")


def _example(cells: list[str], layout: _Layout) -> Example:
    if any(cell.strip() for cell in cells[len(layout.columns) :]):
        raise ValueError(
            f"it has more cells than the header. Put a text that holds {layout.delimiter!r} in double quotes"
        )
    row = dict(zip(layout.columns, cells, strict=False))
    text, stance = row.get("text", "").strip(), " ".join(row.get("stance", "").split())
    if not stance:
        raise ValueError("it has no stance. Write for, against or none, or remove the row")
    spelling = unicodedata.normalize("NFKC", stance).lower().removesuffix(".")
    if spelling not in _SPELLINGS:
        raise ValueError(f"its stance {stance[:40]!r} is not known. Write for, against or none")
    if not plain_text(text):
        raise ValueError("its text has no words, links and mentions aside. Add some, or remove the row")
    if len(text) > MAX_POST_CHARACTERS:
        raise ValueError(f"its text is over the limit of {MAX_POST_CHARACTERS:,} characters. Shorten it")
    return Example(text, _SPELLINGS[spelling])
