"""What the agents call."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.llm.batches import A, Answers, answer_each, halves
from xbook.llm.context import split_to_fit
from xbook.llm.conversation import Conversation
from xbook.llm.ledger import Ledger
from xbook.llm.line import Line
from xbook.llm.piece import Piece, T
from xbook.llm.prompts import Prompts, Variant
from xbook.llm.replay import Replay, request_hash
from xbook.llm.request import Item, Request, Role, no_faults
from xbook.llm.schemas import response_format
from xbook.storage.store import Store

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class Models:
    """The configured models, for one task of one edition. Ask outside any transaction."""

    def __init__(self, store: Store, config: Config, edition: str, *, draft: str = "") -> None:
        """A new `draft` gets fresh replies where stored ones would be replayed."""
        self._store, self._settings, self._limits = store, config.model, config.context_limits
        self.db, self.edition = store.db, edition
        self._ledger = Ledger(store.db, config.model, edition)
        self._replay = Replay(store.db, edition, draft)
        self._lines: dict[str, Line] = {}

    def name_for(self, role: Role) -> str:
        name: str | None = getattr(self._settings.roles, role) or self._settings.name
        if name is None:
            raise InputError(f"No model is named for the {role}. Set model.name in the config, or pass --model.")
        return name

    def limit_for(self, role: Role) -> int:
        return int(getattr(self._limits, "editor" if role == "judge" else role))

    def ask(self, role: Role, request: Request, schema: type[T], check: Callable[[T], list[str]] = no_faults) -> T:
        """A reply that passes `check`, whose faults go back to the model as they are worded. Raises Unanswered."""
        piece = Piece(role, self._conversation(role, request, schema), schema, check, self._settings)
        return piece.answer(self._line(role), self._replay)

    def ask_for_each(
        self,
        role: Role,
        ids: Iterable[str],
        request_for: Callable[[Sequence[str]], Request],
        schema: type[T],
        answers_in: Callable[[T], Mapping[str, A]],
        *,
        most: int = 100,
    ) -> Answers[A]:
        """Asks in batches of up to `most` ids that fit uncompacted. Answers for ids not asked about are dropped."""

        def ask(batch: Sequence[str]) -> Mapping[str, A]:
            def faults_in(reply: T) -> list[str]:
                answers_none = answers_in(reply).keys().isdisjoint(batch)
                return ["The reply answers for none of the ids given."] if answers_none else []

            conversation = self._conversation(role, request_for(batch), schema)
            piece = Piece(role, conversation, schema, faults_in, self._settings, divisible=len(batch) > 1)
            return answers_in(piece.answer(self._line(role), self._replay))

        def fitting(batch: Sequence[str]) -> Iterator[Sequence[str]]:
            if len(batch) > 1 and len(self.batches(role, request_for(batch), schema)) > 1:
                for half in halves(batch):
                    yield from fitting(half)
            else:
                yield batch

        distinct = list(dict.fromkeys(ids))
        answers: Answers[A] = Answers({}, {})
        for start in range(0, len(distinct), most):
            for batch in fitting(distinct[start : start + most]):
                answered, unanswered = answer_each(batch, ask, self._settings.attempts)
                answers.answered.update(answered)
                answers.unanswered.update(unanswered)
        return answers

    def first_seen(self, key: object, text: str, post_ids: Collection[str]) -> str:
        """`text`, or what an earlier try gave under `key`: for a request that shows what its own reply changes."""
        request = request_hash("first seen", key)
        if isinstance(stored := self._replay.find(request), str):
            return stored
        self._replay.keep(request, text, post_ids, call_ids=[])
        return text

    def batches(
        self, role: Role, request: Request, schema: type[BaseModel], *, most: int | None = None
    ) -> list[list[Item]]:
        """The request's material in runs of up to `most` items, each of which fits the request uncompacted."""
        return split_to_fit(request.material, self._conversation(role, request, schema).room_for_material(), most)

    def prompt_text(self, role: Role, prompt: str, variant: Variant = "primary") -> str:
        """A prompt as the user has overridden it, for an agent that builds its own messages."""
        return self._prompts(role).text(prompt, variant)

    def chat_model(self, role: Role = "orchestrator") -> "BaseChatModel":
        """For a tool-calling agent: the same limit, ceiling, accounting and faults as `ask`, without replay."""
        from xbook.llm.chat import MeteredChat

        return MeteredChat(
            line=self._line(role), role=role, limit=self.limit_for(role), attempts=self._settings.attempts
        )

    def _conversation(self, role: Role, request: Request, schema: type[BaseModel]) -> Conversation:
        return Conversation(self._prompts(role), request, response_format(schema), self.limit_for(role))

    def _prompts(self, role: Role) -> Prompts:
        return Prompts(self._settings.prompts, self.name_for(role))

    def _line(self, role: Role) -> Line:
        name = self.name_for(role)
        return self._lines.setdefault(name, Line(self._store, self._ledger, name))
