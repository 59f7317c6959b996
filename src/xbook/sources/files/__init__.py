"""Posts from files and folders. docs/input.md shows what is read.

`formats` turns bytes into rows, and `forms` turns rows into posts.
"""

from xbook.sources.files.listing import list_files, signature
from xbook.sources.files.reading import Reading, read_files, refuse_oversized

__all__ = ["Reading", "list_files", "read_files", "refuse_oversized", "signature"]
