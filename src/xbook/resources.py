"""Where xbook's own files and its local state are."""

import os
from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent


def bundled(folder: Literal["dags", "include"]) -> Path:
    """The wheel holds these folders inside the package; a checkout holds them at its root."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parents[1] / folder


def home() -> Path:
    """Local state: raw files, drafts, books and the embedded database."""
    return Path(os.environ.get("XBOOK_HOME") or "~/.xbook").expanduser().resolve()


def cache() -> Path:
    """What can be fetched or built again, shared by all homes."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "xbook"
    return Path(os.environ.get("XBOOK_CACHE") or default).expanduser().resolve()
