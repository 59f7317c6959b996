"""Runs a DAG inside this process, and reports what its tasks do."""

from __future__ import annotations

import logging
import os
import runpy
import sqlite3
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk import DAG, BaseOperator

from xbook import resources
from xbook.config.anthology import theme_of
from xbook.config.calendar import days_of, is_anthology
from xbook.errors import InputError, XbookError
from xbook.local.events import RunEnded, RunRequest, TaskEvent, TaskState
from xbook.storage.kept_connections import KeptConnections
from xbook_operators import callbacks
from xbook_operators.account import ScrapeOperator
from xbook_operators.review import DraftSensor
from xbook_operators.task import InlineRun, cause_of

if TYPE_CHECKING:
    from airflow.sdk import Context


def prepare_database(database: Path, migrated: Path) -> None:
    """Migrates the throwaway database unless it is a copy of `migrated`, and saves it there for next time."""
    if database.exists():
        return
    from airflow.utils.db import upgradedb

    upgradedb()
    partial_copy = migrated.with_suffix(f".{os.getpid()}.partial")
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(partial_copy)) as copy:
        source.backup(copy)
    partial_copy.replace(migrated)


class InlineRuns:
    def __init__(self, report: Callable[[TaskEvent], None]) -> None:
        self._report = report
        self._task_id = self._label = ""
        self.log_handler = _Forwarder(self._tell)
        self._dags: dict[str, DAG] = {}
        self._run = InlineRun(KeptConnections())

    def run(self, request: RunRequest) -> RunEnded:
        self._run.edition = None
        job, conf = "daily", request.model_dump()
        if is_anthology(request.edition):
            first, last = map(str, days_of(request.edition))
            job = "anthology"
            conf = {"first": first, "last": last, "theme": theme_of(request.edition), "refresh": request.refresh}
        return RunEnded(succeeded=self._dag(job).test(run_conf=conf).state == "success")

    def _dag(self, job: str) -> DAG:
        if job not in self._dags:
            self._dags[job] = runpy.run_path(str(resources.bundled("dags") / f"xbook_{job}.py"))["dag"]
            for task in self._dags[job].tasks:
                assert isinstance(task, BaseOperator)
                self._adapt(task)
        return self._dags[job]

    def _adapt(self, task: BaseOperator) -> None:
        task.retry_delay = timedelta()
        if isinstance(task, DraftSensor | ScrapeOperator):
            task.waits = False
        task.outlets = []  # No DAG can follow an asset of a throwaway Airflow.
        task.on_execute_callback = [self._run.enter, partial(self._observe, "started")]
        task.on_success_callback = [partial(self._observe, "succeeded"), callbacks.on_success, self._run.leave]
        task.on_skipped_callback = [partial(self._observe, "skipped"), callbacks.on_skipped]
        task.on_retry_callback = [partial(self._observe, "retrying"), callbacks.on_retry]
        # Whoever typed the command sees the failure, and needs no alert.
        task.on_failure_callback = [
            partial(self._observe, "failed"),
            partial(callbacks.report, outcome="failed", alerts=False),
        ]

    def _observe(self, state: TaskState, context: Context) -> None:
        self._task_id = context["ti"].task_id
        self._label = getattr(context["ti"], "rendered_map_index", None) or ""
        error = context.get("exception")
        if isinstance(error, BaseException):
            cause = cause_of(error)
            message = str(cause) if isinstance(cause, XbookError) else f"{type(cause).__name__}: {cause}"
            self._tell(state, message, bad_input=isinstance(cause, InputError))
        else:
            self._tell(state, context.get("reason") or "" if state == "skipped" else "")

    def _tell(self, state: TaskState, message: str, bad_input: bool = False) -> None:
        task_id, label = self._task_id, self._label
        self._report(TaskEvent(task_id=task_id, label=label, state=state, message=message, bad_input=bad_input))


class _Forwarder(logging.Handler):
    def __init__(self, tell: Callable[[TaskState, str], None]) -> None:
        super().__init__(logging.INFO)
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell("warning" if record.levelno >= logging.WARNING else "progress", record.getMessage())
