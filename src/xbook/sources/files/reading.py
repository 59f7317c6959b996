"""Each post of the files once, oldest first."""

import logging
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from xbook.config.calendar import Window
from xbook.config.files import FileSource
from xbook.errors import InputError
from xbook.posts import MAX_EDITION_POSTS, Post, Profile, handle_key
from xbook.sources.files.authors import Authors, Name
from xbook.sources.files.copies import freshness
from xbook.sources.files.drafts import Draft, Setting
from xbook.sources.files.recognition import MOST_FAULTS, drafts_in
from xbook.sources.files.shelf import Shelf, open_shelf, references_lacking_text
from xbook.sources.rows import Entry, Fault, fault_at

log = logging.getLogger(__name__)

_MOST_FAULTS_KEPT = 20 * MOST_FAULTS


@dataclass
class Reading:
    """Accounts are keyed by `handle_key`, and include those with no post in the window."""

    posts: list[Post] = field(default_factory=list)
    handles: dict[str, str] = field(default_factory=dict)
    """Of every account in the files."""
    profiles: dict[str, Profile] = field(default_factory=dict)
    """Of the accounts asked for."""
    faults: list[Fault] = field(default_factory=list)


def read_files(
    files: Sequence[Path], window: Window | None = None, handles: Collection[str] = (), source: FileSource | None = None
) -> Reading:
    """`handles` holds handle keys, and none means all. `source` is the config's section of that name."""
    with open_shelf() as shelf:
        selection = _Selection(shelf, Setting(source or FileSource()), window, handles)
        selection.read(files)
        found = map(Post.model_validate_json, shelf.lines())
        posts = [post for post in found if selection.wants(post.handle, post)]
    accounts = selection.authors.accounts()
    # Of an account with no post in the window, the rest of the profile may date from after it.
    profiles = {
        key: Profile(handle=handle, network_id=network_id)
        for key, (handle, network_id) in accounts.items()
        if not handles or key in handles
    }
    names = {key: handle for key, (handle, _) in accounts.items()}
    return Reading(posts, names, profiles | selection.newest_profiles(), selection.faults)


@contextmanager
def sorted_lines(files: Sequence[Path], source: FileSource) -> Iterator[tuple[list[Fault], Iterator[bytes]]]:
    """The faults, and every post as a line of JSON. Memory does not grow with the number of posts."""
    with open_shelf() as shelf:
        setting, authors, faults = Setting(source), Authors(), list[Fault]()
        for file in files:
            for draft in drafts_in(file, setting):
                if isinstance(draft, Fault):
                    _note(faults, draft)
                    continue
                authors.see(draft)
                if entry := _built(draft, faults):
                    shelf.add(draft, entry)
        _settle(shelf, authors.renamed(), faults)
        yield faults, shelf.lines()


def refuse_oversized(post_count: int) -> None:
    if post_count > MAX_EDITION_POSTS:
        raise InputError(
            f"The edition is over the limit of {MAX_EDITION_POSTS:,} posts. "
            "List fewer target_accounts, or split them between books."
        )


def _built(draft: Draft, faults: list[Fault]) -> Entry | None:
    try:
        return draft.build()
    except ValueError as error:
        _note(faults, fault_at(draft.place, error, draft.handle))
        return None


def _note(faults: list[Fault], fault: Fault) -> None:
    faults.append(fault)
    if len(faults) == _MOST_FAULTS_KEPT:
        raise InputError(f"{faults[0].message}\n… and at least {len(faults) - 1:,} more.")


def _settle(shelf: Shelf, renamed: dict[Name, str], faults: list[Fault]) -> None:
    for (former, network_id), handle in renamed.items():
        if network_id:
            log.info("@%s and @%s share the id %s, so they are read as @%s.", former, handle, network_id, handle)
    for fault in shelf.settle(renamed):
        _note(faults, fault)


class _Selection:
    """Builds only the rows that are asked for. A file is gone through again only if one passed over is needed."""

    def __init__(self, shelf: Shelf, setting: Setting, window: Window | None, handles: Collection[str]) -> None:
        self._shelf, self._setting, self._window, self._handles = shelf, setting, window, handles
        self.authors, self.faults = Authors(handles, limited=window is not None), list[Fault]()
        self._renamed: dict[Name, str] = {}
        self._taken: set[str] = set()
        self._referred_to: set[str] = set()
        self._newest: dict[Name, tuple[tuple[object, ...], Profile]] = {}

    def read(self, files: Sequence[Path]) -> None:
        passed_over = {file: self._first_pass(file) for file in files}
        self.authors.refuse_too_many()
        self._renamed = self.authors.renamed()
        if self._handles and any(handle_key(handle) in self._handles for handle in self._renamed.values()):
            for draft in self._passed_over(files):
                if self.wants(self._renamed.get((draft.handle, draft.network_id), draft.handle), draft):
                    self._take(draft)
        # An original that is quoted, or another version of a post, may lie outside the window.
        needed = self._taken | self._referred_to
        hashes = set(map(hash, needed))
        for draft in self._passed_over([file for file, ids in passed_over.items() if not hashes.isdisjoint(ids)]):
            if draft.post_id in needed and (entry := _built(draft, [])):
                self._shelf.add(draft, entry)
        _settle(self._shelf, self._renamed, self.faults)

    def wants(self, handle: str, post: Draft | Post) -> bool:
        in_window = self._window is None or post.posted_at in self._window
        return in_window and (not self._handles or handle.lower() in self._handles)

    def newest_profiles(self) -> dict[str, Profile]:
        profiles = {}
        for name, (_, profile) in sorted(self._newest.items(), key=lambda item: item[1][0]):
            handle = self._renamed.get(name, profile.handle)
            profiles[handle_key(handle)] = profile.model_copy(update={"handle": handle})
        return profiles

    def _first_pass(self, file: Path) -> "array[int]":
        """Returns the hashes of the ids passed over."""
        passed_over = array("q")
        for draft in drafts_in(file, self._setting):
            if isinstance(draft, Fault):
                _note(self.faults, draft)
                continue
            self.authors.see(draft)
            if self.wants(draft.handle, draft):
                self._take(draft)
            else:
                passed_over.append(hash(draft.post_id))
        return passed_over

    def _passed_over(self, files: Sequence[Path]) -> Iterator[Draft]:
        drafts = (draft for file in files for draft in drafts_in(file, self._setting))
        return (draft for draft in drafts if isinstance(draft, Draft) and not self.wants(draft.handle, draft))

    def _take(self, draft: Draft) -> None:
        if not (entry := _built(draft, self.faults)):
            return
        self._shelf.add(draft, entry)
        self._taken.add(draft.post_id)
        self._referred_to.update(references_lacking_text(entry.post))
        if self._window:
            refuse_oversized(len(self._taken))
        name, rank = (draft.handle, draft.network_id), (entry.post.order, freshness(entry.post, entry.version))
        if name not in self._newest or rank > self._newest[name][0]:
            self._newest[name] = rank, entry.profile
