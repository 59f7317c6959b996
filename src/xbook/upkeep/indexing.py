"""Upkeep of the search index."""

import logging

from xbook.config.settings import Config
from xbook.memory.search import catch_up, rebuild
from xbook.storage.store import Store

log = logging.getLogger(__name__)


def update_index(store: Store, config: Config) -> None:
    """Takes in what retention and consolidation changed, and what an outage kept out."""
    catch_up(store, config)
    log.info("The search index is up to date.")


def rebuild_index(store: Store, config: Config) -> None:
    """From Postgres alone, with the stored embedding model. If it is cut short, `update_index` finishes it."""
    rebuild(store, config)
    log.info("The search index is rebuilt.")
