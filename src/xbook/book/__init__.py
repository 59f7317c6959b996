"""The book's types and its checks. Nothing here does I/O."""
