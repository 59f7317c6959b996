"""What came of one call."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

Outcome = Literal[
    "ok",
    "malformed",  # not JSON, or not of the schema
    "faulty",  # failed the agent's check
    "truncated",
    "refused",
    "too_long",  # the prompt, for the server
    "unsupported",  # the server rejects a parameter that we can do without
    "unavailable",
    "failed",  # a wrong key, an unknown model, a spent quota
]


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cached: int = 0
    estimated: bool = False


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    """The model's words, or the server's error."""
    problem: str = ""
    """What went wrong, in xbook's words."""
    faults: tuple[str, ...] = ()
    tokens: Tokens | None = Tokens()
    """None where the call was probably billed, but the server gave no counts."""
    retry_after: float | None = None
    message: "AIMessage | None" = None
