"""The model section. docs/model-calls.md describes it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from xbook.config.section import Entry, Positive, Section, Words

PerMillionTokens = Annotated[float, Field(ge=0, le=1_000_000)]


class RoleModels(Section):
    analyzer: Words | None = None
    synthesizer: Words | None = None
    writer: Words | None = None
    editor: Words | None = None
    judge: Words | None = None
    orchestrator: Words | None = None


class Price(Section):
    model: Words
    input: PerMillionTokens
    output: PerMillionTokens
    cached_input: PerMillionTokens | None = None


class ModelSettings(Entry):
    name: Words | None = None
    """With none, the extractive engine makes the book."""
    roles: RoleModels = RoleModels()
    """The roles that use another model than `name`."""
    prompts: Words | None = None
    """A folder of prompts that replace those of include/prompts/."""
    style_guide: Words | None = None
    """A file that the writer is given."""
    audience: Words | None = None
    tone: Words | None = None
    language: Words | None = None
    max_revisions: Annotated[int, Field(ge=0, le=10)] = 2
    """How often the editor may send a chapter back."""
    prices: tuple[Price, ...] = ()
    max_tokens_per_revision: Annotated[int, Field(gt=0, le=10**12)] = 2_000_000
    max_output_tokens: Positive = 8000
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    attempts: Annotated[int, Field(gt=0, le=10)] = 3
    """Calls for one piece of work, repairs and retries together."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None

    @model_validator(mode="after")
    def _roles_need_a_default(self) -> Self:
        # The orchestrator only answers questions, which it can do about extractive books too.
        if not self.name and self.roles.model_dump(exclude_none=True, exclude={"orchestrator"}):
            raise ValueError("roles is set but name is not: add name, the model for the other roles")
        return self

    @model_validator(mode="after")
    def _one_price_each(self) -> Self:
        if len({price.model for price in self.prices}) < len(self.prices):
            raise ValueError("prices lists a model twice: remove one")
        return self
