"""From bytes to text."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

from xbook.errors import InputError
from xbook.sources.files.formats.documents import Document

_WESTERN = "cp1252"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    b"PK\x03\x04": "a zip or workbook within another archive. Unpack it",
    b"PAR1": "a Parquet file. Save it as CSV or JSON Lines",
    b"%PDF": "a PDF. Export the posts as CSV or JSON",
}


@dataclass(frozen=True)
class TextDocument:
    document: Document
    encoding: str
    is_guess: bool = False

    def __str__(self) -> str:
        return str(self.document)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with self.document.open() as file:
            yield io.TextIOWrapper(file, self.encoding)

    def start(self) -> str:
        with self.open() as file:
            return file.read(4096).lstrip("\ufeff \t\n")


def as_text(document: Document, fallback: str | None = None) -> TextDocument:
    """Goes through the whole file, so one that is too large or damaged is refused before any row is parsed."""
    _refuse_binary(document)
    encoding = json.detect_encoding(document.head).replace("utf-8-sig", "utf-8")
    decoder, lines, seen_unicode = codecs.getincrementaldecoder(encoding)(), 0, False
    chunks = chain(document.chunks(), [b""])
    for chunk in chunks:
        try:
            seen_unicode |= not decoder.decode(chunk, final=not chunk).isascii()
        except UnicodeError as error:
            if encoding != "utf-8" or seen_unicode or _mostly_utf8(chunk):
                lines += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise InputError(
                    f"{document}, line {lines + 1}: a byte is not {encoding.upper()}, though the rest is. "
                    "Retype that line, or export the file again."
                ) from None
            for _ in chunks:
                pass
            return TextDocument(document, fallback or _guess(document, chunk), is_guess=not fallback)
        lines += chunk.count(b"\n")
    return TextDocument(document, "utf-8-sig" if encoding == "utf-8" else encoding)


def _refuse_binary(document: Document) -> None:
    head = document.head
    what = "a tar archive. Unpack it, and name the folder" if head[257:262] == b"ustar" else None
    if what := what or _OTHER_FORMATS.get(head[:4]):
        raise InputError(f"{document} is {what}.")
    if "\x00" in head[:32].decode(json.detect_encoding(head), errors="replace"):
        raise InputError(f"{document} is not a text file. Save it as CSV or JSON, in UTF-8.")


def _mostly_utf8(chunk: bytes) -> bool:
    text = chunk.decode(errors="replace")
    bad = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", errors="ignore")) - bad >= bad > 0


def _guess(document: Document, chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    sample = b"\n".join([line for line in chunk.splitlines() if not line.isascii()][:200])
    # Detection is weak on a few accents among English words, which is what Western Excel saves.
    words = sample.decode(_WESTERN, errors="replace").split()
    foreign = sum(len(word) > 2 and len(word.encode("ascii", errors="ignore")) <= len(word) // 4 for word in words)
    if foreign * 20 <= len(words) and "\ufffd" not in "".join(words):
        return _WESTERN
    if best := from_bytes(sample).best():
        return best.encoding
    raise InputError(f"{document} is not UTF-8 text. Save it as UTF-8, or name its encoding in source.encoding.")
