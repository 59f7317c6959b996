"""Bluesky's public API, which needs no key."""
