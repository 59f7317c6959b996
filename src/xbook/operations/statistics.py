"""A row for each try of a task, behind xbook.task_statistics and xbook.run_statistics."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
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
_RECENT_RUNS = """
SELECT dag_id, run_id, max(edition) AS edition FROM task_tries WHERE ended_at > %s GROUP BY 1, 2
"""
_LATEST_TRY = """
SELECT try_number, outcome FROM task_tries WHERE (dag_id, run_id, task_id, map_index) = (%s, %s, %s, %s)
ORDER BY try_number DESC LIMIT 1
"""
_STILL_WATCHED = timedelta(days=8)  # A run may wait a week for its review.

TaskStates = Callable[[str, list[str]], Mapping[str, Mapping[str, str | None]]]
"""For a DAG and some of its runs: by run, the state of each task, whose id ends in _INDEX if it is mapped."""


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


def record_silent_failures(db: Database, states_in: TaskStates, now: datetime) -> None:
    """Airflow calls no callback for a task whose process is killed on its last try, as for lack of memory."""
    editions = {(row.dag_id, row.run_id): row.edition for row in db.rows(_RECENT_RUNS, [now - _STILL_WATCHED])}
    # A watch that failed is not cleared, and its runs are many.
    for dag_id in sorted({dag_id for dag_id, _ in editions if not dag_id.startswith("xbook_watch")}):
        for run_id, states in states_in(dag_id, [run for dag, run in editions if dag == dag_id]).items():
            for name in (name for name, state in states.items() if state == "failed"):
                mapped = re.fullmatch(r"(.+)_(\d+)", name)
                task = (dag_id, run_id, mapped[1], int(mapped[2])) if mapped else (dag_id, run_id, name, -1)
                tries, outcome = db.row(_LATEST_TRY, task) or (0, None)
                if outcome != "failed":
                    try_id = " ".join(map(str, (*task, tries + 1)))
                    record_try(db, EndedTry(try_id, *task, tries + 1, editions[dag_id, run_id], "failed", now, now))
