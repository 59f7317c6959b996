"""Parses an edition's files once, and hands each account its share. Changed files are read again."""

from collections import defaultdict
from collections.abc import Sequence

from xbook.config.calendar import Window
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.memory.tombstones import follow_renamings
from xbook.posts import Post, Profile, Record, handle_key
from xbook.sources.files import Reading, read_files
from xbook.sources.files.origin import PostFiles
from xbook.sources.rows import Fault
from xbook.storage.database import Database
from xbook.storage.places import Places

_EVERYONE = ""
_MOST_FAULTS_SHOWN = 3


class AccountScan(Record):
    profile: Profile | None = None
    posts: tuple[Post, ...] = ()
    faults: tuple[str, ...] = ()


class Overview(Record):
    handles: tuple[str, ...]
    """Every account in the files, whether or not it posted in the window."""
    faults: tuple[str, ...]
    """Those that could hide any account's posts."""


def refuse_faults(faults: Sequence[str]) -> None:
    if faults:
        more = [f"… and {len(faults) - _MOST_FAULTS_SHOWN:,} more."] * (len(faults) > _MOST_FAULTS_SHOWN)
        raise InputError("\n".join([*faults[:_MOST_FAULTS_SHOWN], *more]))


def _owner_of(fault: Fault, handles: set[str]) -> str | None:
    """A broken row costs its author alone, and so does a broken file that is named after one."""
    key = handle_key(fault.handle or "")
    return key if key in handles or (fault.names_account and not fault.whole_file) else None


class FileScan:
    def __init__(
        self, db: Database, edition: str, window: Window, config: Config, places: Places | None = None
    ) -> None:
        if not config.source.files:
            raise InputError("No posts to read. Name files or folders with --posts, or in source.files.")
        self._db, self._edition, self._window = db, edition, window
        self._source = config.source
        self._files = PostFiles(config, places)
        self._handles = {handle_key(account.handle) for account in config.target_accounts}
        self._settings = (sorted(self._handles), window, config.source)
        self._stamp = self._files.stamp(self._settings)

    def overview(self) -> Overview:
        return Overview.model_validate_json(self._part(_EVERYONE) or "")

    def account(self, handle: str) -> AccountScan:
        refuse_faults(self.overview().faults)
        scan = AccountScan.model_validate_json(self._part(handle_key(handle)) or "{}")
        refuse_faults(scan.faults)
        return scan

    def _part(self, key: str) -> str | None:
        select = "SELECT {} FROM file_scans WHERE edition = %s AND handle_key = %s"
        with self._db.transaction(lock=f"scan {self._edition}"):
            known = (self._db.value(select.format("signature"), [self._edition, _EVERYONE]) or "").split()
            if self._stamp not in known:
                self._bring_up_to_date(known)
            body: str | None = self._db.value(select.format("body"), [self._edition, key])
        return body

    def _bring_up_to_date(self, known: list[str]) -> None:
        """The signature lists the files' content, then the stamp of each worker's copy that proved to hold it."""
        content = self._files.content(self._settings)
        if content not in known:
            with self._files.opened() as files:
                self._store(read_files(files, self._window, self._handles, self._source), content)
        self._db.execute(
            "UPDATE file_scans SET signature = signature || ' ' || %s WHERE edition = %s AND handle_key = %s",
            [self._stamp, self._edition, _EVERYONE],
        )

    def _store(self, reading: Reading, content: str) -> None:
        posts: dict[str, list[Post]] = defaultdict(list)
        forgotten = follow_renamings(self._db, reading.profiles.values())
        for post in forgotten.cleaned_posts(reading.posts):
            posts[handle_key(post.handle)].append(post)
        faults: dict[str | None, list[str]] = defaultdict(list)
        handles = dict(reading.handles)
        known = self._handles | set(handles)
        for fault in reading.faults:
            owner = _owner_of(fault, known)
            faults[owner].append(self._files.as_named(fault.message))
            if owner and fault.handle:
                handles.setdefault(owner, fault.handle.removeprefix("@"))
        handles = {key: handle for key, handle in handles.items() if not forgotten.has_handle(key)}
        profiles = {key: forgotten.cleaned_profile(profile) for key, profile in reading.profiles.items()}
        overview = Overview(handles=tuple(handles[key] for key in sorted(handles)), faults=tuple(faults[None]))
        parts: dict[str, Record] = {_EVERYONE: overview} | {
            key: AccountScan(profile=profiles.get(key), posts=tuple(posts[key]), faults=tuple(faults[key]))
            for key in handles
            if key in self._handles or not self._handles
        }
        self._db.execute("DELETE FROM file_scans WHERE edition = %s", [self._edition])
        self._db.execute_many(
            "INSERT INTO file_scans (edition, handle_key, signature, body) VALUES %s",
            [(self._edition, key, content, part.model_dump_json()) for key, part in parts.items()],
        )
