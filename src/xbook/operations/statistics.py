"""A row for each try of a task, behind xbook.task_statistics and xbook.run_statistics."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from xbook.posts import handle_key
from xbook.storage.database import Database

Outcome = Literal["success", "skipped", "retry", "failed"]

# Airflow may report one try twice: from its worker, and again when it finds the worker gone.
_RECORD = """
INSERT INTO task_tries (try_id, dag_id, run_id, task_id, map_index, try_number, edition, outcome, started_at, ended_at,
    posts, x_posts_read, tokens)
VALUES (%(try_id)s, %(dag_id)s, %(run_id)s, %(task_id)s, %(map_index)s, %(try_number)s, %(edition)s, %(outcome)s,
    %(started_at)s, %(ended_at)s,
    (SELECT cardinality(post_ids) FROM analyses WHERE edition = %(edition)s AND handle_key = %(handle_key)s),
    (SELECT coalesce(sum(posts), 0) FROM source_reads WHERE try_id = %(try_id)s AND reserved_by IS NULL),
    (SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM model_calls WHERE try_id = %(try_id)s))
ON CONFLICT (try_id) DO UPDATE SET outcome = excluded.outcome, ended_at = excluded.ended_at
RETURNING posts, x_posts_read, tokens
"""


@dataclass(frozen=True)
class EndedTry:
    try_id: str
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    edition: str | None
    outcome: Outcome
    started_at: datetime
    ended_at: datetime
    analyzed: str | None = None
    """The handle whose posts it stored."""


class Counts(NamedTuple):
    posts: int | None
    x_posts_read: int
    tokens: int


def record_try(db: Database, ended: EndedTry) -> Counts:
    return Counts(*db.row(_RECORD, asdict(ended) | {"handle_key": ended.analyzed and handle_key(ended.analyzed)}))
