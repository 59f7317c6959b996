"""The files that source.files names, on this machine's disk or in a bucket."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from xbook.config.settings import Config
from xbook.config.storage import S3_SCHEME, is_in_bucket
from xbook.errors import InputError
from xbook.sources.files.formats.documents import refuse_too_large
from xbook.sources.files.listing import companions, digest, list_files, signature, worth_reading
from xbook.storage.bucket import Bucket, Stored
from xbook.storage.places import Places


class PostFiles:
    def __init__(self, config: Config, places: Places | None = None) -> None:
        entries = config.source.files
        self._on_disk = list_files(Path(entry) for entry in entries if not is_in_bucket(entry))
        self._addresses = [entry for entry in entries if is_in_bucket(entry)]
        self._connection_id, self._clients = config.storage.connection, (places or Places()).s3
        self._buckets: dict[str, Bucket] = {}
        self._scratch = ""

    def stamp(self, *settings: object) -> str:
        """Cheap, and changes with any file or setting. Each machine's copy of a file has another."""
        return signature(self._on_disk, self._objects, settings)

    def content(self, *settings: object) -> str:
        """Reads the files on disk, and is the same for every copy of them."""
        return hashlib.sha256(repr((digest(self._on_disk), self._objects, settings)).encode()).hexdigest()

    @contextmanager
    def opened(self) -> Iterator[list[Path]]:
        """A bucket's files are on disk only meanwhile, so that no worker keeps text that `forget` cannot reach."""
        if not self._addresses:
            yield self._on_disk
            return
        with TemporaryDirectory(prefix="xbook-posts-") as self._scratch:
            for path, stored in self._objects.items():
                self._bucket(path.parts[0]).download(stored.key, Path(self._scratch, path))
            copies = (Path(self._scratch, entry.removeprefix(S3_SCHEME)) for entry in self._addresses)
            try:
                yield [*self._on_disk, *list_files(copies)]
            except InputError as error:
                raise InputError(self.as_named(str(error))) from None

    def as_named(self, message: str) -> str:
        """With the bucket's addresses in place of their copies' paths."""
        return message.replace(f"{self._scratch}/", S3_SCHEME) if self._scratch else message

    @cached_property
    def _objects(self) -> dict[PurePosixPath, Stored]:
        """By bucket and key."""
        return {path: stored for address in self._addresses for path, stored in self._objects_at(address).items()}

    def _objects_at(self, address: str) -> dict[PurePosixPath, Stored]:
        name, _, key = address.removeprefix(S3_SCHEME).partition("/")
        root, listed = PurePosixPath(name, key), self._bucket(name).find(key)
        found = {PurePosixPath(f"{name}/{stored.key}"): stored for stored in listed}
        below = (path.relative_to(root) for path in found)
        # This also leaves out a key with "..", which would lead out of the scratch folder.
        wanted = [root] if root in found else [root / each for each in worth_reading(below)]
        if not wanted:
            raise InputError(f"{address} holds no files. Name an object or a prefix that holds posts.")
        for path in wanted:
            refuse_too_large(path, found[path].size)
        return {path: found[path] for path in (*wanted, *companions(wanted)) if path in found}

    def _bucket(self, name: str) -> Bucket:
        return self._buckets.setdefault(name, Bucket(f"{S3_SCHEME}{name}", self._connection_id, self._clients))
