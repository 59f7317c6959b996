"""The posts of a table."""

from collections.abc import Iterator
from pathlib import PurePath

from xbook.errors import InputError
from xbook.sources.files.drafts import Draft, FileProblem, Setting
from xbook.sources.files.formats.tables import IsHeader, Table
from xbook.sources.files.forms.columns import Layout, holds_posts, layout_of, what_is_missing
from xbook.sources.files.forms.flat import FlatRows
from xbook.sources.rows import Fault, Row, fault_at


def header_test(setting: Setting) -> IsHeader:
    return lambda names: holds_posts(layout_of(names, setting.source.columns))


def no_header(table: Table, setting: Setting) -> str:
    return f"{table.name} has {what_is_missing(table.header, setting.source.columns)}."


def table_drafts(table: Table, path: PurePath, setting: Setting) -> Iterator[Draft | Fault]:
    layout = layout_of(table.header, setting.source.columns)
    table.refuse_repeated([layout[field] for field in ("text", "posted_at", "handle", "post_id") if field in layout])
    if table.header_row != 1:
        message = f"{table.name}: the header is row {table.header_row}, and what is above it was taken for a title."
        setting.warn_once(table.name, "title", message)

    def again() -> Iterator[tuple[Row, Layout]]:
        return ((dict(zip(table.header, cells, strict=False)), layout) for _, cells in table.rows())

    flat = FlatRows(table.name, setting, setting.author_of(path), again)
    for number, cells in table.rows():
        place, row = f"{table.name}, row {number}", {}
        try:
            row = table.by_name(cells)
            if table.delimiter is None and row.get(layout["text"]) is None:
                # A workbook stores no empty text, which is what a post with only a picture has.
                row[layout["text"]] = ""
            yield flat.draft(row, layout, place)
        except FileProblem as error:
            raise InputError(f"{place}: {error}.") from None
        except ValueError as error:
            yield fault_at(place, error, row.get(layout.get("handle", "")) or None)
