"""Consolidation, retention, forgetting, reindexing and reanalysis."""
