"""Model calls that are no part of making an edition: questions, reanalyses and prompt trials."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg2

from xbook.book.wording import counted
from xbook.config.settings import Config
from xbook.llm import Role, usage_of
from xbook.storage.database import Database
from xbook.storage.store import Store


def with_model(config: Config, name: str | None, role: Role | None = None) -> Config:
    """`name` replaces model.name, and the model of `role` too."""
    if not name:
        return config
    roles = config.model.roles.model_copy(update={role: name} if role else {})
    return config.model_copy(update={"model": config.model.model_copy(update={"name": name, "roles": roles})})


@contextmanager
def own_label(store: Store, edition: str, work: str) -> Iterator[str]:
    """A label with a cost and a ceiling of its own. Its transcripts lie within the edition's, and expire with them."""
    label = f"{edition}/{work}-{uuid.uuid4().hex[:8]}"
    try:
        yield label
    finally:
        # They hold post text, and nothing can replay them once the label is done with.
        with suppress(psycopg2.Error):
            store.db.execute("DELETE FROM model_replies WHERE edition = %s", [label])


def describe_usage(db: Database, *labels: str) -> str:
    used = [usage for label in labels if (usage := usage_of(db, label)).calls]
    costs = [usage.cost for usage in used if usage.cost is not None]
    return (
        f"Spent {counted(sum(usage.calls for usage in used), 'call')}, "
        f"{sum(usage.input_tokens for usage in used):,} input tokens and "
        f"{sum(usage.output_tokens for usage in used):,} output tokens"
        f"{f': ${sum(costs):,.4f}' if used and len(costs) == len(used) else ''}."
    )
