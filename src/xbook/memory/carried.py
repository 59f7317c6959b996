"""The user's prompts and style guide travel with a plan, since the review page may run where they are not."""

import hashlib
from contextlib import suppress
from pathlib import Path

from xbook import resources
from xbook.config.model import ModelSettings
from xbook.storage.folder import Folder

Carried = dict[str, dict[str, str]]
"""For each key of the model section, the text of its files by their relative paths."""

_WHOLE_FILE = "file"
_LARGEST_FILE_BYTES = 2**20


def carry(settings: ModelSettings) -> Carried:
    """A file that cannot be read is left for the task that needs it to report."""
    carried: Carried = {}
    if settings.name and settings.style_guide:
        with suppress(OSError, ValueError):
            carried["style_guide"] = {_WHOLE_FILE: _text(Path(settings.style_guide))}
    if settings.name and settings.prompts and (folder := Path(settings.prompts)).is_dir():
        own = resources.bundled("include") / "prompts"
        prompts = sorted({file.parent.relative_to(own) for file in own.rglob("*.md")})
        files = (file for prompt in prompts for file in sorted((folder / prompt).glob("*.md")))
        with suppress(OSError, ValueError):
            carried["prompts"] = {file.relative_to(folder).as_posix(): _text(file) for file in files}
    return carried


def unpack(settings: ModelSettings, carried: Carried) -> ModelSettings:
    """Where this machine has the user's own files, they stand."""
    paths: dict[str, str | None] = {}
    for key, texts in carried.items():
        if Path(getattr(settings, key)).exists():
            continue
        copy = Folder(resources.cache() / "carried" / hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest())
        for name, text in texts.items():
            copy.write(name, text.encode())
        paths[key] = copy.location(_WHOLE_FILE if key == "style_guide" else "") if texts else None
    return settings.model_copy(update=paths)


def _text(file: Path) -> str:
    if file.stat().st_size > _LARGEST_FILE_BYTES or "\0" in (text := file.read_text(encoding="utf-8-sig")):
        raise ValueError(f"{file} is not a prompt")
    return text
