"""A row for each try of a task, behind xbook.task_statistics and xbook.run_statistics."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, astuple, dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from xbook.posts import handle_key
from xbook.storage.database import Database

Outcome = Literal["success", "skipped", "retry", "failed"]

_TASK = "dag_id, run_id, task_id, map_index"
_RECORD_START = f"""
INSERT INTO open_tries ({_TASK}, try_number, started_at) VALUES (%s, %s, %s, %s, %s, %s)
ON CONFLICT ({_TASK}) DO UPDATE SET try_number = excluded.try_number, started_at = excluded.started_at
"""
# Airflow may report one try twice: from its worker, and again when it finds the worker gone.
_RECORD = f"""
WITH closed AS (
    DELETE FROM open_tries
    WHERE ({_TASK}) = (%(dag_id)s, %(run_id)s, %(task_id)s, %(map_index)s) AND try_number <= %(try_number)s
)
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
_LATEST_TRY = f"""
SELECT try_number, outcome FROM task_tries WHERE ({_TASK}) = (%s, %s, %s, %s) ORDER BY try_number DESC LIMIT 1
"""
_STILL_WATCHED = timedelta(days=8)  # A run may wait a week for its review.

TaskStates = Callable[[str, list[str]], Mapping[str, Mapping[str, str | None]]]
"""For a DAG and some of its runs: by run, the state of each task, whose id ends in _INDEX if it is mapped."""


@dataclass(frozen=True)
class Try:
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int

    @property
    def try_id(self) -> str:
        return f"{self.dag_id} {self.run_id} {self.task_id} {self.map_index} {self.try_number}"


@dataclass(frozen=True)
class EndedTry(Try):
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


def record_start(db: Database, begun: Try, now: datetime) -> None:
    """A try that is killed reports no end, and this is then all that is known of it."""
    db.execute(_RECORD_START, [*astuple(begun), now])


def record_try(db: Database, ended: EndedTry) -> Counts:
    named = asdict(ended) | {"try_id": ended.try_id, "handle_key": ended.analyzed and handle_key(ended.analyzed)}
    return Counts(*db.row(_RECORD, named))


def record_silent_failures(db: Database, states_in: TaskStates, now: datetime) -> None:
    """Airflow calls no callback for a task whose process is killed on its last try, as for lack of memory."""
    db.execute("DELETE FROM open_tries WHERE started_at <= %s", [now - _STILL_WATCHED])
    # Read before the states, so that a try which begins meanwhile is not taken for the one that failed.
    begun = {row[:4]: row for row in db.rows(f"SELECT {_TASK}, try_number, started_at FROM open_tries")}
    editions: dict[tuple[str, str], str | None] = {task[:2]: None for task in begun}
    editions |= {(row.dag_id, row.run_id): row.edition for row in db.rows(_RECENT_RUNS, [now - _STILL_WATCHED])}
    for task in _failed_tasks(editions, states_in):
        number, outcome = db.row(_LATEST_TRY, task) or (0, None)
        if (killed := begun.get(task)) and killed.try_number > number:
            record_try(db, EndedTry(*task, killed.try_number, editions[task[:2]], "failed", killed.started_at, now))
        elif outcome != "failed":  # It failed before it could begin.
            record_try(db, EndedTry(*task, number + 1, editions[task[:2]], "failed", now, now))


def _failed_tasks(runs: Collection[tuple[str, str]], states_in: TaskStates) -> Iterator[tuple[str, str, str, int]]:
    # A watch that failed is not cleared, and its runs are many.
    for dag_id in sorted({dag_id for dag_id, _ in runs if not dag_id.startswith("xbook_watch")}):
        for run_id, states in states_in(dag_id, [run for dag, run in runs if dag == dag_id]).items():
            for name in (name for name, state in states.items() if state == "failed"):
                mapped = re.fullmatch(r"(.+)_(\d+)", name)
                yield (dag_id, run_id, mapped[1], int(mapped[2])) if mapped else (dag_id, run_id, name, -1)
