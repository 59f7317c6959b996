"""A first look at files, before there is a config to read them with."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from xbook.config.files import FileSource
from xbook.errors import InputError
from xbook.posts import handle_key
from xbook.sources.files.authors import Authors, Name
from xbook.sources.files.drafts import NO_AUTHOR, Setting
from xbook.sources.files.recognition import drafts_in
from xbook.sources.rows import Fault

log = logging.getLogger(__name__)


def busiest_handles(files: Sequence[Path], sole_handle: str | None) -> tuple[list[str], str | None]:
    """Every account's handle, and `sole_handle` again if it is needed as the author of a file that names none.

    A fault is only a warning, since the config to come may be what mends it.
    """
    handles, faults = _survey(files, FileSource())
    author = sole_handle if any(NO_AUTHOR in fault for fault in faults) else None
    if author:
        log.warning("Some posts name no author, so source.author gives them to @%s. Check that.", author)
        handles, faults = _survey(files, FileSource(author=author))
    if not handles and not faults:
        raise InputError("The files hold no posts. Check --posts.")
    for fault in faults[:3]:
        log.warning("%s", fault)
    return handles, author


def _survey(files: Sequence[Path], source: FileSource) -> tuple[list[str], list[str]]:
    setting, authors, rows, faults = Setting(source), Authors(), Counter[Name](), []
    for draft in (draft for file in files for draft in drafts_in(file, setting)):
        if isinstance(draft, Fault):
            faults.append(draft.message)
        else:
            authors.see(draft)
            rows[draft.handle, draft.network_id] += 1
    renamed, accounts, posts = authors.renamed(), authors.accounts(), Counter[str]()
    for name, count in rows.items():
        posts[handle_key(renamed.get(name, name[0]))] += count
    return [accounts[key][0] for key, _ in posts.most_common()], faults
