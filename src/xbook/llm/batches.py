"""Gets an answer for each id of a batch, so that one bad id costs only itself."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from xbook.llm.piece import SMALLER_MAY_DO
from xbook.llm.request import Unanswered

A = TypeVar("A")

# Enough to halve a batch four times. A model that fails every part is the fault, rather than some post.
_MOST_FAILURES_BEFORE_ANY_ANSWER = 31


class Answers(NamedTuple, Generic[A]):
    answered: dict[str, A]
    unanswered: dict[str, Unanswered]


def answer_each(ids: Sequence[str], ask: Callable[[Sequence[str]], Mapping[str, A]], rounds: int) -> Answers[A]:
    """An id that replies keep skipping is asked for `rounds` times in all."""
    answered: dict[str, A] = {}
    reasons: dict[str, Unanswered] = {}
    waiting, failures = deque([(ids, rounds)]), 0
    while waiting and (answered or failures < _MOST_FAILURES_BEFORE_ANY_ANSWER):
        batch, rounds_left = waiting.popleft()
        try:
            found = ask(batch)
        except Unanswered as failure:
            failures += 1
            reasons |= dict.fromkeys(batch, failure)
            if len(batch) > 1 and failure.cause in SMALLER_MAY_DO.values():
                waiting.extend((half, rounds_left) for half in halves(batch))
            continue
        answered |= {key: found[key] for key in batch if key in found}
        skipped = [key for key in batch if key not in found]
        reasons |= dict.fromkeys(skipped, Unanswered("the model skipped it"))
        if skipped and rounds_left > 1:
            waiting.append((skipped, rounds_left - 1))
    return Answers(
        {key: answered[key] for key in ids if key in answered},
        {key: reasons[key] for key in ids if key not in answered},
    )


def halves(ids: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    return ids[: len(ids) // 2], ids[len(ids) // 2 :]
