"""Token counts without a tokenizer: the endpoint's is unknown, and tiktoken would download its own."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Message = Mapping[str, Any]
"""In the form of OpenAI's chat API."""

_SMALL_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[!-/:-@\[-`{-~]{1,2}|[0-9\x00-\x1f\x7f]| {2,4}| (?=[0-9])")
_LARGE_PIECE = re.compile(r"[^\W\d]{1,8}|\d{1,3}|[^\w\s]+")
_FRAMING_OF_A_MESSAGE = 8


def estimate_tokens(text: str) -> int:
    """Errs high. A digit counts as one token, a CJK character as two and an emoji as three."""
    beyond_ascii = len(text.encode(errors="surrogatepass")) - len(text)
    return len(_SMALL_PIECE.findall(text)) + beyond_ascii


def fewest_tokens(text: str) -> int:
    """Errs low: what a thrifty tokenizer would find."""
    return min(len(_LARGE_PIECE.findall(text)), len(text) // 4)


def tokens_in(messages: Iterable[Message]) -> int:
    return sum(estimate_tokens(text_of(message)) + _FRAMING_OF_A_MESSAGE for message in messages)


def looks_cut(messages: Iterable[Message], reported_tokens: int) -> bool:
    """Whether the server counted far too few tokens to have read it all. A short prompt is too noisy to tell."""
    fewest = sum(fewest_tokens(text_of(message)) for message in messages)
    # No context is as small as 256 tokens, so a count below that is a placeholder.
    return fewest > 500 and 256 <= reported_tokens < 0.6 * fewest


def text_of(message: Message) -> str:
    return "\n".join(str(message[part]) for part in ("content", "tool_calls") if message.get(part))
