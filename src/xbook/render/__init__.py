"""A book as files."""
