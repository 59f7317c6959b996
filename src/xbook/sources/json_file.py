"""Streams the rows of a JSON array or of JSON Lines."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from xbook.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
MAX_NESTING = 100

_CHUNK_CHARACTERS = 2**20
_MAX_ROW_CHARACTERS = 2**27
_NEXT_TOKEN = re.compile(r"[^\s,]")


def json_rows(path: Path) -> Iterator[object]:
    """Each top-level value, or each item where that value is an array."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of 2 GiB for one file. Split it.")
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from _Stream(path, io.TextIOWrapper(file, encoding)).rows()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. xbook reads JSON and JSON Lines, as UTF-8.") from None


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return depth


class _Stream:
    def __init__(self, path: Path, file: TextIO) -> None:
        self._path, self._file = path, file
        self._buffer, self._position, self._lines_dropped = "", 0, 0
        self._decoder = json.JSONDecoder()

    def rows(self) -> Iterator[object]:
        in_array = False
        while token := self._next_token():
            if token == ("]" if in_array else "["):
                in_array = not in_array
                self._position += 1
            else:
                yield self._value()
        if in_array:
            raise InputError(f"{self._path} ends before its closing bracket. Export or copy it again.")

    def _next_token(self) -> str:
        while not (token := _NEXT_TOKEN.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._read_more():
                return ""
        self._position = token.start()
        return token[0]

    def _value(self) -> object:
        while True:
            try:
                value, self._position = self._decoder.raw_decode(self._buffer, self._position)
            except RecursionError:
                break
            except json.JSONDecodeError as error:
                # JSON strings hold no line break, so more text cannot mend a fault on an earlier line.
                if "\n" in self._buffer[error.pos :] or not self._read_more():
                    raise self._not_json(error) from None
            except ValueError as error:
                raise InputError(f"{self._path} holds a number too long to read. Remove it.") from error
            else:
                if _nesting(value) <= MAX_NESTING:
                    return value
                break
        raise InputError(f"{self._path} is nested past the limit of {MAX_NESTING} levels. Flatten it.")

    def _read_more(self) -> bool:
        pending = len(self._buffer) - self._position
        if pending > _MAX_ROW_CHARACTERS:
            raise InputError(f"{self._path} holds one JSON value of over 128 MiB, or a fault. Split it.")
        if chunk := self._file.read(max(_CHUNK_CHARACTERS, pending)):
            self._lines_dropped += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = self._buffer[self._position :] + chunk, 0
        return bool(chunk)

    def _not_json(self, error: json.JSONDecodeError) -> InputError:
        return InputError(
            f"{self._path}, line {self._lines_dropped + error.lineno}: not valid JSON ({error.msg}). "
            "xbook reads JSON and JSON Lines: mend that line, or export the file again."
        )
