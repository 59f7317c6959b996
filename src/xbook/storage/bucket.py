"""Artifacts under a prefix of an S3 bucket."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from xbook.config.storage import S3_SCHEME
from xbook.errors import TransientError, XbookError
from xbook.storage.s3 import S3Clients, explained

# Not from `mimetypes`, whose answers depend on the machine.
_CONTENT_TYPES = {
    ".atom": "application/atom+xml",
    ".css": "text/css; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".eml": "message/rfc822",
    ".epub": "application/epub+zip",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".md": "text/markdown; charset=utf-8",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".woff2": "font/woff2",
    ".xml": "application/xml",
}
_MOST_KEYS_A_DELETE = 1000


class Stored(NamedTuple):
    key: str
    size: int
    etag: str


class Bucket:
    def __init__(self, address: str, connection_id: str, clients: S3Clients) -> None:
        self._name, _, self._prefix = address.removeprefix(S3_SCHEME).partition("/")
        self._connection_id, self._clients = connection_id, clients

    @cached_property
    def _client(self) -> Any:
        return self._clients(self._connection_id)

    def location(self, key: str) -> str:
        return f"{S3_SCHEME}{self._name}/{self._object(key)}".rstrip("/")

    def read(self, key: str) -> bytes | None:
        with self._doing("read", key), suppress(self._client.exceptions.NoSuchKey):
            return bytes(self._client.get_object(Bucket=self._name, Key=self._object(key))["Body"].read())
        return None

    def write(self, key: str, content: bytes) -> None:
        if self.read(key) == content:
            return
        content_type = _CONTENT_TYPES.get(PurePosixPath(key).suffix, "application/octet-stream")
        with self._doing("write", key):
            self._client.put_object(Bucket=self._name, Key=self._object(key), Body=content, ContentType=content_type)

    def delete(self, key: str) -> None:
        with self._doing("delete", key):
            names = [{"Key": entry["Key"]} for entry in self._below(key)]
            for start in range(0, len(names), _MOST_KEYS_A_DELETE):
                batch = {"Objects": names[start : start + _MOST_KEYS_A_DELETE], "Quiet": True}
                # S3 answers 200 even where it kept some.
                if kept := self._client.delete_objects(Bucket=self._name, Delete=batch).get("Errors"):
                    raise XbookError(
                        f"Cannot delete {S3_SCHEME}{self._name}/{kept[0]['Key']}: S3 refused ({kept[0]['Code']}). "
                        "Allow s3:DeleteObject, or lift the object's lock."
                    )
            if self._object(key):
                self._client.delete_object(Bucket=self._name, Key=self._object(key))

    def keys(self, folder: str) -> list[str]:
        with self._doing("list", folder):
            keys = [self._key(entry) for entry in self._below(folder)]
        return sorted(key for key in keys if key.rpartition("/")[2][:1] not in ("", "."))

    def folders(self, folder: str) -> list[str]:
        with self._doing("list", folder):
            found = [entry for page in self._pages(folder, Delimiter="/") for entry in page.get("CommonPrefixes", [])]
        return sorted(PurePosixPath(entry["Prefix"]).name for entry in found)

    def find(self, key: str) -> list[Stored]:
        """The object with this key, or else those below it."""
        with self._doing("list", key):
            entries = list(self._below(key))
            if not entries:
                first = self._client.list_objects_v2(Bucket=self._name, Prefix=self._object(key), MaxKeys=1)
                entries = [entry for entry in first.get("Contents", []) if entry["Key"] == self._object(key)]
        files = (entry for entry in entries if not entry["Key"].endswith("/"))
        return [Stored(self._key(entry), entry["Size"], entry["ETag"]) for entry in files]

    def download(self, key: str, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file, self._doing("read", key):
                shutil.copyfileobj(self._client.get_object(Bucket=self._name, Key=self._object(key))["Body"], file)
        except OSError as error:
            raise TransientError(
                f"Cannot copy {self.location(key)} to {path}: {error.strerror}. Check the free space in TMPDIR."
            ) from None

    def _key(self, entry: dict[str, Any]) -> str:
        return str(entry["Key"]).removeprefix(self._prefix).lstrip("/")

    def _below(self, folder: str) -> Iterator[dict[str, Any]]:
        for page in self._pages(folder):
            yield from page.get("Contents", [])

    def _pages(self, folder: str, **options: str) -> Iterator[dict[str, Any]]:
        prefix = f"{self._object(folder)}/".lstrip("/")
        yield from self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=prefix, **options)

    def _object(self, key: str) -> str:
        return f"{self._prefix}/{key}".strip("/")

    def _doing(self, verb: str, key: str) -> AbstractContextManager[None]:
        return explained(f"{verb} {self.location(key)}", self._connection_id)
