"""Reads what X's API v2 answers, fetched or saved, in the field names of before and after August 2026."""

from xbook.sources.api_v2.page import Page, read_page

__all__ = ["Page", "read_page"]
