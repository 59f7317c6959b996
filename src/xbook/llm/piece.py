"""One piece of work for a model: replayed if it can be, else asked and repaired within one budget."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from xbook.config.model import ModelSettings
from xbook.llm.conversation import Conversation
from xbook.llm.json_text import object_in
from xbook.llm.ledger import Purpose
from xbook.llm.line import Budget, Call, Line
from xbook.llm.replay import Replay, request_hash
from xbook.llm.reply import Outcome, Reply
from xbook.llm.request import Cause, Role, Unanswered

log = logging.getLogger(__name__)

T = TypeVar("T", bound=BaseModel)

SMALLER_MAY_DO: dict[Outcome, Cause] = {"refused": "refused", "truncated": "truncated", "too_long": "too_long"}


@dataclass(frozen=True)
class Piece(Generic[T]):
    role: Role
    conversation: Conversation
    schema: type[T]
    check: Callable[[T], list[str]]
    settings: ModelSettings
    divisible: bool = False
    """The caller can halve the request, which is cheaper than insisting on all of it."""

    def answer(self, line: Line, replay: Replay) -> T:
        conversation = self.conversation
        asked = request_hash(line.model, conversation.messages(), conversation.response_format)
        stored = replay.find(asked)
        if isinstance(stored, str) and self._assess(Reply("ok", stored)).outcome == "ok":
            return self.schema.model_validate_json(stored)

        # A failure stands only until the user changes something that might mend it.
        remedies = self.settings.model_dump(include={"attempts", "max_output_tokens", "temperature"})
        failed = request_hash(asked, remedies, conversation.limit, conversation.later_wording(), self.divisible)
        if isinstance(failure := replay.find(failed), Unanswered):
            raise failure
        budget = Budget(self.settings.attempts)
        try:
            body = object_in(self._valid_reply(line, budget).text)
        except Unanswered as unanswered:
            log.warning("%s gave no answer to %s: %s.", line.model, conversation.request.prompt, unanswered.reason)
            if not unanswered.may_pass:
                replay.keep(failed, unanswered, conversation.request.post_ids, budget.answered)
            raise
        replay.keep(asked, body, conversation.request.post_ids, budget.answered)
        return self.schema.model_validate_json(body)

    def _valid_reply(self, line: Line, budget: Budget) -> Reply:
        while (reply := line.call(self._next_call(line), budget)).outcome != "ok":
            if budget.spent or self._is_final(reply):
                raise Unanswered(reply.problem, SMALLER_MAY_DO.get(reply.outcome, "bad_reply"))
            self._prepare_repair(reply)
        return reply

    def _next_call(self, line: Line) -> Call:
        conversation, request = self.conversation, self.conversation.request
        conversation.spells_out_schema |= "response_format" in line.client.unsupported
        purpose = Purpose(self.role, line.model, request.prompt, conversation.variant, request.post_ids)
        return Call(purpose, conversation.messages(), {"response_format": conversation.response_format}, self._assess)

    def _is_final(self, reply: Reply) -> bool:
        return (
            reply.outcome == "too_long"
            or (reply.outcome == "refused" and self.conversation.variant == "safe")
            or (reply.outcome in SMALLER_MAY_DO and self.divisible)
        )

    def _prepare_repair(self, reply: Reply) -> None:
        match reply.outcome:
            case "faulty":
                self.conversation.after_faults(object_in(reply.text), reply.faults)
            case "malformed":
                self.conversation.after_malformed(reply.text, reply.faults)
            case "truncated":
                self.conversation.after_truncation()
            case "refused":
                self.conversation.after_refusal()

    def _assess(self, reply: Reply) -> Reply:
        try:
            answer = self.schema.model_validate_json(object_in(reply.text))
        except ValueError as error:
            return replace(
                reply, outcome="malformed", problem="its reply was not in the form asked", faults=_faults_in(error)
            )
        if faults := self.check(answer):
            return replace(reply, outcome="faulty", problem="its reply failed xbook's checks", faults=tuple(faults))
        return reply


def _faults_in(error: ValueError) -> tuple[str, ...]:
    if isinstance(error, ValidationError):
        return tuple(f"{'.'.join(map(str, fault['loc'])) or 'The reply'}: {fault['msg']}" for fault in error.errors())
    return (f"The reply is not valid JSON: {error}",)
