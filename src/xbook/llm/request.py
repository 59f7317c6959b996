"""What an agent asks of a model, and how it hears that no answer came."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["analyzer", "synthesizer", "writer", "editor", "judge", "orchestrator"]
Cause = Literal["bad_reply", "truncated", "refused", "too_long", "outage", "ceiling"]


@dataclass(frozen=True)
class Item:
    """One entry of a prompt's material, as JSON values. `brief` is its compacted form, and keeps the post's id."""

    full: object
    brief: object


@dataclass(frozen=True)
class Request:
    prompt: str
    """A folder of include/prompts/."""
    post_ids: Collection[str]
    """Every post whose words the request holds, so that forgetting one finds the reply and the transcript."""
    config: Mapping[str, object] = field(default_factory=dict)
    outline: Mapping[str, object] = field(default_factory=dict)
    task: Mapping[str, object] = field(default_factory=dict)
    material: Sequence[Item] = ()
    """The oldest or least important first, which is the order that it is compacted and dropped in."""
    thin: bool = False
    """There is little to go on, so the simpler prompt is used from the start."""


class Unanswered(Exception):
    """The model gave no usable answer. The caller falls back to the extractive engine."""

    def __init__(self, reason: str, cause: Cause = "bad_reply") -> None:
        super().__init__(reason)
        self.reason = reason
        """xbook's own words and never the model's, so that a book may print them."""
        self.cause = cause

    @property
    def may_pass(self) -> bool:
        return self.cause in ("outage", "ceiling")


def no_faults(reply: object) -> list[str]:
    return []
