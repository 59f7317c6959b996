"""Observations, the facts derived from them, snapshots and search."""
