"""The line to one model: every call on it is reserved, accounted and transcribed, and outages are waited out once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic, sleep
from typing import Any

from xbook.errors import XbookError
from xbook.llm.client import Client
from xbook.llm.json_text import compact_json
from xbook.llm.ledger import Ledger, Purpose
from xbook.llm.reply import Reply, Tokens
from xbook.llm.request import Unanswered
from xbook.llm.tokens import Message, estimate_tokens, tokens_in
from xbook.llm.transcripts import said_in, transcript, transcript_key
from xbook.storage.store import Store

log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS = 4
_LONGEST_WAIT_SECONDS = 120
_REST_AFTER_OUTAGE_SECONDS = 300


@dataclass
class Budget:
    """The calls that one piece of work may make, repairs and retries together."""

    attempts: int
    used: int = 0
    answered: list[int] = field(default_factory=list)
    """The ids of the calls that reached the model."""

    @property
    def spent(self) -> bool:
        return self.used >= self.attempts


@dataclass(frozen=True)
class Call:
    purpose: Purpose
    messages: Sequence[Message]
    options: Mapping[str, Any]
    assess: Callable[[Reply], Reply] = lambda reply: reply
    """Finds what is wrong with a reply that the endpoint thinks complete."""

    @cached_property
    def input_tokens(self) -> int:
        return tokens_in(self.messages) + sum(estimate_tokens(compact_json(part)) for part in self.options.values())


class Line:
    def __init__(self, store: Store, ledger: Ledger, model: str) -> None:
        self.model = model
        self._store, self._ledger = store, ledger
        self._resting_until = 0.0
        self._outage = ""

    @cached_property
    def client(self) -> Client:
        """Made on first use, so that a run that only replays needs no endpoint and loads no SDK."""
        return Client(self._store.endpoint("openai"), self.model, self._ledger.settings)

    def call(self, call: Call, budget: Budget) -> Reply:
        """Retries while the endpoint is unavailable. A rejected parameter is returned, and costs no attempt."""
        if monotonic() < self._resting_until:
            raise Unanswered(self._outage, "outage")
        known_outage = self._ledger.in_outage(self.model)
        failures = 0
        while True:
            call_id, reply = self._call_once(call)
            budget.used += reply.outcome != "unsupported"
            if reply.outcome not in ("unavailable", "unsupported"):
                budget.answered.append(call_id)
            if reply.outcome != "unavailable":
                return reply
            failures += 1
            wait = _wait_after(reply, failures)
            if known_outage or budget.spent or wait > _LONGEST_WAIT_SECONDS:
                # One failure at the end of a budget that repairs used up is no sign of an outage.
                if failures == budget.used:
                    self._ledger.note_outage(call_id)
                    self._resting_until, self._outage = monotonic() + _REST_AFTER_OUTAGE_SECONDS, reply.problem
                raise Unanswered(reply.problem, "outage")
            log.warning("%s: %s. Trying again in %.0f s.", self.model, reply.problem, wait)
            sleep(wait)

    def _call_once(self, call: Call) -> tuple[int, Reply]:
        client, purpose = self.client, call.purpose
        call_id = self._ledger.reserve(purpose, call.input_tokens)
        reply = client.send(call.messages, call.options)
        try:
            if reply.outcome == "ok":
                reply = call.assess(reply)
        finally:
            tokens = reply.tokens or Tokens(call.input_tokens, estimate_tokens(said_in(reply)), estimated=True)
            self._ledger.settle(call_id, self.model, reply.outcome, tokens)
            key = transcript_key(self._ledger.edition, purpose.role, call_id, purpose.prompt)
            self._store.artifacts.write(key, transcript(purpose, call.messages, reply, tokens))
        if reply.outcome == "failed":
            details = f"\nIt said: {reply.text}" if reply.text else ""
            raise XbookError(f"The model endpoint at {client.host} {reply.problem}{details}")
        return call_id, reply


def _wait_after(reply: Reply, failures: int) -> float:
    if reply.retry_after is not None:
        return reply.retry_after
    return float(min(_FIRST_WAIT_SECONDS**failures, _LONGEST_WAIT_SECONDS))
