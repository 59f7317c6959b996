"""Hybrid search over the stored posts, in Postgres or Weaviate."""

from xbook.memory.search.querying import Filters, Hit, search
from xbook.memory.search.syncing import catch_up, rebuild

__all__ = ["Filters", "Hit", "catch_up", "rebuild", "search"]
