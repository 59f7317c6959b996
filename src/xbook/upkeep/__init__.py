"""Consolidation, retention and reindexing."""
