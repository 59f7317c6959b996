"""Tells where the published edition is. The artifact store is the only channel."""

import logging

from xbook.errors import XbookError
from xbook.render.files import FILE_NAMES
from xbook.storage.artifacts import book_folder
from xbook.storage.store import Store

log = logging.getLogger(__name__)


def deliver_edition(store: Store, edition: str) -> None:
    for key in (f"{book_folder(edition)}/{name}" for name in FILE_NAMES):
        if store.artifacts.read(key) is None:
            raise XbookError(f"{store.artifacts.location(key)} is missing. Clear the task publish.")
        log.debug("Published %s", store.artifacts.location(key))
