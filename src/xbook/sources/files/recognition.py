"""Tells files apart by their content, and hands each to its reader."""

import re
from collections.abc import Iterator
from pathlib import Path

from xbook.errors import InputError
from xbook.sources.files.drafts import Draft, Setting
from xbook.sources.files.formats.delimited import delimited_table
from xbook.sources.files.formats.documents import Document, Zip, on_disk, open_zip
from xbook.sources.files.formats.json_values import SCRIPT_START
from xbook.sources.files.formats.text import as_text
from xbook.sources.files.formats.workbook import workbook_tables
from xbook.sources.files.forms.json_rows import JsonRows
from xbook.sources.files.forms.table import header_test, no_header, table_drafts
from xbook.sources.files.listing import worth_reading
from xbook.sources.rows import Fault

MOST_FAULTS = 1_000

_ID = re.compile(r"[!-~]{1,300}")
# A code fence or comment above JSON is for the JSON reader to name.
_JSON_START = re.compile(r"(?:(?:```|//|/\*).*\n\s*)*(?:\{|\[\s*(?:[\[\]{\"\d]|$))")


def drafts_in(file: Path, setting: Setting) -> Iterator[Draft | Fault]:
    """Every row in file order, repeats included."""
    faults = 0
    try:
        for found in map(_checked, _unpacked(on_disk(file), setting)):
            yield found
            if type(found) is Fault and (faults := faults + 1) == MOST_FAULTS:
                raise InputError(f"{file} has {MOST_FAULTS:,} rows or more that cannot be read. Export it again.")
    except InputError as error:
        yield Fault(str(error), Path(file.name.removesuffix(".gz")).stem, whole_file=True)


def _checked(found: Draft | Fault) -> Draft | Fault:
    """An author's id is used even where the row is never built."""
    if isinstance(found, Draft) and found.network_id and not _ID.fullmatch(found.network_id):
        cause = f"its author's id {found.network_id[:40]!r} is no id. Correct it, or remove the column"
        return Fault(f"{found.place}: {cause}.", found.handle)
    return found


def _unpacked(document: Document, setting: Setting) -> Iterator[Draft | Fault]:
    if not document.is_zip:
        yield from _text_drafts(document, setting)
        return
    with open_zip(document) as packed:
        if packed.is_workbook:
            yield from _workbook_drafts(packed, setting)
            return
        if any(name.name == "mimetype" for name in packed.entries):
            raise InputError(f"{document} is an OpenDocument file. Save it as xlsx or CSV.")
        members = packed.members(worth_reading(packed.entries))
        if not members:
            raise InputError(f"{document} holds no files of posts. Name another zip, or a folder.")
        for member in members:
            yield from _text_drafts(member, setting)


def _text_drafts(document: Document, setting: Setting) -> Iterator[Draft | Fault]:
    text = as_text(document, setting.source.encoding)
    if text.is_guess:
        message = f"{text} is not UTF-8, and was read as {text.encoding}. If letters look wrong, set source.encoding."
        setting.warn_once(text, "encoding", message)
    start = text.start()
    if _JSON_START.match(start) or SCRIPT_START.match(start):
        return JsonRows(text, setting).drafts()
    if start.startswith(("<!", "<?", "<html")):
        raise InputError(f"{text} is a web page or XML. Export the posts as CSV or JSON.")
    table = delimited_table(text, header_test(setting))
    if table.header_row:
        return table_drafts(table, document.path, setting)
    if table.header or len(document.head) > 1024:
        raise InputError(no_header(table, setting))
    setting.warn_once(text, "empty", f"{text} is empty.")
    return iter(())


def _workbook_drafts(workbook: Zip, setting: Setting) -> Iterator[Draft | Fault]:
    others, found = [], False
    for table in workbook_tables(workbook, header_test(setting)):
        if table.header_row:
            found = True
            yield from table_drafts(table, workbook.path, setting)
        else:
            others.append(table)
    if others and not found:
        raise InputError(no_header(max(others, key=lambda table: len(table.header)), setting))
    for table in others:
        setting.warn_once(table.name, "sheet", f"{table.name} has no columns for text and time, and is left out.")
