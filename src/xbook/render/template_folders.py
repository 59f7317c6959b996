"""A Jinja environment for a folder of templates."""

from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from xbook import resources


class _CompiledTemplates(FileSystemBytecodeCache):
    """Compiling takes longer than rendering, and each task is a new process. A cache that fails costs only that."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)

    def get_source_checksum(self, source: str) -> str:
        # The options below are compiled in too.
        return super().get_source_checksum(f"{Path(__file__).stat().st_mtime}{source}")


def environment_for(folder: Path) -> Environment:
    """Values are escaped as HTML, except in Markdown."""
    return Environment(
        loader=FileSystemLoader(folder),
        bytecode_cache=_CompiledTemplates(str(resources.cache() / "templates")),
        autoescape=lambda name: not (name or "").endswith(".md.jinja"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
