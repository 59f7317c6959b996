"""Finds and validates the config file."""

import difflib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from xbook.config.settings import Config, Identity
from xbook.config.storage import is_in_bucket
from xbook.config.yaml_file import read_yaml
from xbook.errors import InputError

Settings = TypeVar("Settings", bound=Identity)

# How a command tells its tasks of --posts. It is JSON, since XBOOK_POSTS cannot hold a name such as 06:00.json.
POSTS_VARIABLE = "XBOOK_RUN_POSTS"

_MOST_PROBLEMS_SHOWN = 10


def config_path(named: Path | None = None) -> Path | None:
    """The file named, else XBOOK_CONFIG, else config.yaml in the working folder if there is one."""
    if chosen := named or os.environ.get("XBOOK_CONFIG"):
        return Path(chosen).expanduser().absolute()
    default = Path("config.yaml").absolute()
    return default if default.is_file() else None


def load_identity(named: Path | None = None) -> Identity:
    """Only the name and schedule, so that a fault elsewhere fails `plan` and the DAG stays in the UI."""
    return _validated(Identity, config_path(named))


def load_config(named: Path | None = None, posts: Sequence[Path] = (), *, overridden: bool = True) -> Config:
    """The whole config, with absolute paths.

    `posts` replaces its files. So does XBOOK_POSTS, and XBOOK_MODEL its model, unless `overridden` is off.
    """
    overrides = dict(os.environ) if overridden else {}
    path = config_path(named)
    config = _validated(Config, path)
    folder = path.parent if path else Path.cwd()

    def beside(relative: str) -> str:
        if is_in_bucket(relative):
            return relative
        return str(folder / os.path.expanduser(relative))  # noqa: PTH111 (Path's raises for an unknown user)

    listed = json.loads(overrides.get(POSTS_VARIABLE, "[]")) or overrides.get("XBOOK_POSTS", "").split(os.pathsep)
    posts = posts or [Path(entry) for entry in listed if entry]
    files = [str(entry.absolute()) for entry in posts] or [beside(entry) for entry in config.source.files]
    claims = tuple(
        claim.model_copy(update={"examples": beside(claim.examples)}) if claim.examples else claim
        for claim in config.claims
    )
    embedding = config.embedding
    if embedding.model.startswith((".", "~")):
        embedding = embedding.model_copy(update={"model": os.path.normpath(beside(embedding.model))})
    if config.storage.location:
        storage = config.storage.model_copy(update={"location": beside(config.storage.location)})
        config = config.model_copy(update={"storage": storage})
    source = config.source.model_copy(update={"files": tuple(files)})
    paths = {key: beside(entry) for key in ("prompts", "style_guide") if (entry := getattr(config.model, key))}
    model = config.model.model_copy(update={"name": overrides.get("XBOOK_MODEL") or config.model.name, **paths})
    return config.model_copy(update={"source": source, "claims": claims, "embedding": embedding, "model": model})


def _validated(settings: type[Settings], path: Path | None) -> Settings:
    content = read_yaml(path) if path else None
    try:
        return settings.model_validate({} if content is None else content)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]]
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems)) from None


def _describe(problem: ErrorDetails) -> str:
    location = problem["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    match problem["type"]:
        case "extra_forbidden":
            return f"{key[:120]} is not a known key. {_fix_for_unknown(str(location[-1]), _keys_at(location[:-1]))}"
        case "missing":
            return f"{key} is missing. Add it."
        case "too_long":
            return f"{key} is over the limit of {problem['ctx']['max_length']:,}. Shorten it."
        case "model_type":
            example = f"`{_keys_at(location)[0]}: …`"
            return f"{key or 'the file'} must hold keys, such as {example}, with a space after the colon."
        case "tuple_type":
            return f"{key} must be a list. Start each entry with `- `."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}.".removeprefix(": ")
    return f"{key} is {str(problem['input'])[:60]!r}. {problem['msg'].replace('Input', 'It', 1)}."


def _fix_for_unknown(key: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(key[:60], known, n=1):
        return f"Did you mean {close[0]}?"
    if homes := [name for name in Config.model_fields if key in _keys_at([name])]:
        return f"It belongs under {homes[0]}: move or indent it."
    if key in Config.model_fields:
        return "It is a section of its own: remove its indentation."
    return f"Remove it, or use one of: {', '.join(known)}."


def _keys_at(location: Sequence[int | str]) -> list[str]:
    section: type[BaseModel] | None = Config
    for part in location:
        if section and part in section.model_fields:
            section = _section_in(section.model_fields[str(part)].annotation)
    return list(section.model_fields) if section else []


def _section_in(annotation: Any) -> type[BaseModel] | None:
    """Looks through lists, unions and annotations."""
    if arguments := get_args(annotation):
        return next(filter(None, map(_section_in, arguments)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
