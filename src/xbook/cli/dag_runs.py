"""Runs a DAG for a command, and reports on it."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xbook import resources
from xbook.book.wording import counted
from xbook.cli.output import result, say
from xbook.cli.review import caller, describe_held, describe_published
from xbook.cli.services import database_url
from xbook.config.delivery import APPROVAL_VARIABLE
from xbook.config.loading import POSTS_VARIABLE, config_path
from xbook.local.events import TaskEvent
from xbook.local.runner import RunResult, dag_runner
from xbook.memory.drafts import standing
from xbook.review.verdicts import record_verdict, release
from xbook.storage.migrations import migrate
from xbook.storage.store import Store, open_store

_SECONDS_BETWEEN_REPORTS = 5


@contextmanager
def workplace(
    config_file: Path | None, posts: Sequence[Path] = (), model: str | None = None
) -> Iterator[tuple[Store, dict[str, str]]]:
    """A migrated store, and the environment in which tasks find it."""
    with database_url() as url, open_store({"dsn": url}) as store:
        migrate(store.db)
        env = {"XBOOK_HOME": str(resources.home()), "XBOOK_DATABASE_URL": url}
        if path := config_path(config_file):
            env["XBOOK_CONFIG"] = str(path)
        if posts:
            env[POSTS_VARIABLE] = json.dumps([str(entry.absolute()) for entry in posts])
        if model:
            env["XBOOK_MODEL"] = model
        yield store, env


def run_editions(
    store: Store,
    env: dict[str, str],
    editions: Sequence[str],
    *,
    approve: bool,
    refresh: bool = False,
    refetch: bool = False,
) -> None:
    progress, exit_code = _Progress(), 0
    with dag_runner(env | {APPROVAL_VARIABLE: "1" if approve else ""}, progress.report) as runner:
        for edition in editions:
            progress.start(edition)
            with _only_run_of(store, edition):
                outcome = runner.run(edition, refresh, refetch)
                if outcome.succeeded:
                    skipped = outcome.skipped_because
                    result(f"{edition}: {skipped}" if skipped else _conclude(store, edition, approve))
                else:
                    exit_code = max(exit_code, _report_failure(edition, outcome))
    if exit_code:
        raise SystemExit(exit_code)


@contextmanager
def _only_run_of(store: Store, edition: str) -> Iterator[None]:
    """An edition has one plan, so a second command with another config would take over the first's tasks."""
    key = [f"xbook run {edition}"]
    if not store.db.value("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", key):
        say("  waiting for another command that is making it")
        while not store.db.value("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", key):
            time.sleep(0.5)
    yield
    store.db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)


def _conclude(store: Store, edition: str, approve: bool) -> str:
    draft = standing(store, edition)
    # --approve stands in for a review, and does not overrule one.
    if draft.state == "held" and approve:
        for reason in draft.reasons:
            say(f"  Approved despite: {reason}")
        record_verdict(store, edition, "approved", caller(), "--approve", draft.book.content_hash)
        release(store, edition)
    elif not draft.may_publish:
        return describe_held(store, draft)
    return describe_published(store, edition)


def _report_failure(edition: str, outcome: RunResult) -> int:
    last = outcome.failures[-1] if outcome.failures else None
    say(f"Error: edition {edition} failed{f' in {last.task_id}' if last else ''}. Airflow's log is {outcome.log}")
    return 2 if last and last.task_id == "plan" and last.bad_input else 1


class _Progress:
    """A line for each stage, and a count every few seconds within a long one."""

    def __init__(self) -> None:
        self._done: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._reported = 0.0

    def start(self, edition: str) -> None:
        say(f"Making edition {edition}")
        self._done.clear()
        self._reported = time.monotonic()

    def report(self, event: TaskEvent) -> None:
        if event.state == "failed":
            say(f"  {event.task_id}{f' ({event.label})' if event.label else ''} failed: {event.message}")
        elif event.state == "warning" and event.message not in self._warned:
            self._warned.add(event.message)
            say(f"  Warning: {event.message}")
        elif event.state == "progress":
            say(f"  {event.message}")
        elif event.state == "succeeded":
            self._done[event.task_id] += 1
            self._count(event.task_id)

    def _count(self, task_id: str) -> None:
        done, analyzed = self._done, self._done["account.analyze"]
        tally = {
            "account.scrape": f"accounts read so far: {done['account.scrape']}",
            "account.analyze": f"accounts analyzed so far: {done['account.analyze']}",
        }
        milestones = {
            "synthesize": f"outlined the book from {counted(analyzed, 'account') if analyzed else 'memory'}",
            "evaluate": f"wrote and checked {counted(done['chapter.edit'], 'chapter')}",
        }
        is_due = time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS
        if line := milestones.get(task_id) or (is_due and tally.get(task_id)):
            say(f"  {line}")
            self._reported = time.monotonic()
