"""YAML as plain dicts, lists and strings, within limits.

Scalars stay strings for the settings' types to read, since YAML would make 18:30 a number and @no false.
"""

import json
import re
from pathlib import Path

import yaml

from xbook.errors import InputError

MAX_BYTES = 2**20
MAX_NESTING = 100

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


_BACKSLASH_FIX = "Put a value that holds a backslash in single quotes."
# Text copied from a web page has no-break spaces where YAML needs plain ones.
_SPACING = re.compile(r"^[ \xa0-]+|[:,][ \xa0]+", re.M)


class _Loader(yaml.SafeLoader):
    def check_plain(self) -> bool:
        """YAML reserves a leading @, which is how people write handles."""
        return bool(self.peek() == "@" or super().check_plain())


def read_yaml(path: Path) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise _too_large(path)
        text = content.decode(json.detect_encoding(content))
        root = yaml.compose(_with_plain_spaces(text), Loader=_Loader)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}. Check its path.") from None
    except RecursionError:
        raise _too_deep(path) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}. {_fix_for(str(error.problem))}") from None
    except (UnicodeError, yaml.YAMLError):
        raise InputError(f"{path} is not UTF-8 text, or holds a control character. Save it as UTF-8.") from None
    except (OverflowError, ValueError):
        raise InputError(f"{path} holds an escape or directive that YAML cannot read. {_BACKSLASH_FIX}") from None
    return None if root is None else _Expansion(path).value(root, depth=0)


def _with_plain_spaces(text: str) -> str:
    return _SPACING.sub(lambda spacing: spacing[0].replace("\xa0", " "), text)


def _fix_for(problem: str) -> str:
    if "escape" in problem:
        return _BACKSLASH_FIX
    if "'`'" in problem:
        return "Remove the ``` lines around the config."
    if "mapping values" in problem:
        return "Check the indentation there, and put a value that holds a colon in quotes."
    if "'\\t'" in problem:
        return "Indent with spaces, not tabs."
    return "Check the indentation, brackets and quotes there."


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over the limit of 1 MiB for a config, aliases expanded. Shorten it.")


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path} is nested past the limit of {MAX_NESTING} levels. Flatten it.")


class _Expansion:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = 0

    def value(self, node: yaml.Node, depth: int) -> object:
        self._size += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if self._size > MAX_BYTES:
            raise _too_large(self._path)
        if depth >= MAX_NESTING and not isinstance(node, yaml.ScalarNode):
            raise _too_deep(self._path)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for key_node, value_node in node.value:
            key, value = str(self.value(key_node, depth)).strip().lower(), self.value(value_node, depth)
            parts = [part for part in (value if isinstance(value, list) else [value]) if isinstance(part, dict)]
            if key_node.tag == _MERGE and parts:
                for part in parts:
                    merged = part | merged
            elif key in own:
                line = key_node.start_mark.line + 1
                raise InputError(f"{self._path}, line {line}: {key[:60]} is set twice. Remove one.")
            else:
                own[key] = value
        # A key with no value takes its default.
        return {key: value for key, value in (merged | own).items() if value is not None}
