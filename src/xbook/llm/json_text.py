"""JSON on its way to a model and back."""

import json
import re
from collections.abc import Mapping, Set
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from xbook.posts import storable

# Local servers read <|im_end|>, </s> or [INST] in a message as the end of a turn.
_CONTROL_TOKEN_START = re.compile(r"<(?=[A-Za-z/|｜])|\[(?=/?[A-Z_]+\])")
_REASONING_END = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final", re.IGNORECASE)
_FENCED_OBJECT = re.compile(r"```\w*\s*(?=\{)")


def compact_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_jsonable)
    return _CONTROL_TOKEN_START.sub(lambda match: f"\\u{ord(match[0]):04x}", storable(text))


def object_in(reply: str) -> str:
    """The reply's JSON object, without reasoning, fences or chatter round it. Raises ValueError."""
    answer = reply.strip()
    if not answer.startswith(("{", "```")):
        answer = _REASONING_END.split(answer, maxsplit=1)[-1].lstrip()
    fence = None if answer.startswith("{") else _FENCED_OBJECT.search(answer)
    start = fence.end() if fence else answer.find("{")
    if start < 0:
        raise ValueError("it holds no JSON object")
    try:
        value, _ = json.JSONDecoder(strict=False, parse_constant=_refuse_constant).raw_decode(answer, start)
        return json.dumps(_with_storable_text(value), ensure_ascii=False, allow_nan=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _jsonable(value: object) -> object:
    if isinstance(value, Set):
        # A set's order differs between processes, and would defeat replay.
        return sorted(value, key=str)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _with_storable_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _with_storable_text(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_with_storable_text(entry) for entry in value]
    return storable(value) if isinstance(value, str) else value
