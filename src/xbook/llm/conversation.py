"""The messages of one piece of work, as they change from one attempt to the next."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from xbook.llm.context import COMPACT_ABOVE, fitted_json, frame_tokens
from xbook.llm.json_text import compact_json
from xbook.llm.prompts import Prompts, Variant
from xbook.llm.request import Request, Unanswered
from xbook.llm.tokens import Message, estimate_tokens, tokens_in

_MOST_FAULTS = 20
_LONGEST_FAULT = 400
_REPLY_NOT_SHOWN = "…"


class Conversation:
    def __init__(self, prompts: Prompts, request: Request, response_format: dict[str, Any], limit: int) -> None:
        self.request = request
        self.response_format = response_format
        self.limit = limit
        self.variant: Variant = "fallback" if request.thin else "primary"
        self.spells_out_schema = False
        self._prompts = prompts
        self._bad_reply = ""
        self._complaint = ""

    def messages(self) -> list[Message]:
        if not self._complaint:
            return self._fitted([])
        complaint = _message("user", self._complaint)
        # A long bad reply is not worth the material that it would push out.
        if 0 < estimate_tokens(self._bad_reply) < (1 - COMPACT_ABOVE) * self.limit:
            with suppress(Unanswered):
                return self._fitted([_message("assistant", self._bad_reply), complaint])
        return self._fitted([_message("assistant", _REPLY_NOT_SHOWN), complaint])

    def room_for_material(self) -> int:
        """The tokens that material can take before any is compacted."""
        return int(COMPACT_ABOVE * self.limit) - self._overhead() - frame_tokens(self.request)

    def later_wording(self) -> list[str]:
        """What only a second attempt would be told."""
        variants = [self._prompts.text(self.request.prompt, variant) for variant in ("fallback", "safe")]
        return variants + [self._prompts.shared(name) for name in ("repair", "truncated", "schema")]

    def after_faults(self, reply: str, faults: Sequence[str]) -> None:
        """A reply that was nearly right gets one repair under the same prompt."""
        if self._complaint:
            self._simplify()
        listed = compact_json([fault[:_LONGEST_FAULT] for fault in faults[:_MOST_FAULTS]])
        self._bad_reply, self._complaint = reply.strip(), f"{self._prompts.shared('repair')}\n{listed}"

    def after_malformed(self, reply: str, faults: Sequence[str]) -> None:
        """The server did not enforce the schema, so the model may never have seen it."""
        self.after_faults(reply, faults)
        self._simplify()
        self.spells_out_schema = True

    def after_truncation(self) -> None:
        self._simplify()
        self._bad_reply, self._complaint = "", self._prompts.shared("truncated")

    def after_refusal(self) -> None:
        self.variant, self._bad_reply, self._complaint = "safe", "", ""

    def _simplify(self) -> None:
        if self.variant == "primary":
            self.variant = "fallback"

    def _fitted(self, repair: Sequence[Message]) -> list[Message]:
        overhead = self._overhead()
        data = fitted_json(
            self.request,
            comfortable=int(COMPACT_ABOVE * self.limit) - overhead,
            most=self.limit - overhead - tokens_in(repair),
        )
        return [self._system(), _message("user", data), *repair]

    def _overhead(self) -> int:
        return tokens_in([self._system(), _message("user", "")]) + estimate_tokens(compact_json(self.response_format))

    def _system(self) -> Message:
        parts = [self._prompts.text(self.request.prompt, self.variant), self._prompts.shared("data")]
        if self.spells_out_schema:
            parts += [self._prompts.shared("schema"), compact_json(self.response_format["json_schema"]["schema"])]
        return _message("system", "\n\n".join(parts))


def _message(role: str, content: str) -> Message:
    return {"role": role, "content": content}
