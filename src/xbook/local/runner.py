"""Runs the daily or anthology DAG without a scheduler, in one child process, on a throwaway metadata database."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter

from xbook import resources
from xbook.errors import XbookError
from xbook.local.airflow_environment import airflow_environment, airflow_version, home_in
from xbook.local.events import Message, RunEnded, RunRequest, TaskEvent

_LOGS_KEPT = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    """A run with a failed account still succeeds, so it can have `failures` either way."""

    succeeded: bool
    failures: list[TaskEvent]
    skipped_because: str | None
    log: Path


@dataclass(frozen=True)
class DagRunner:
    _requests: IO[bytes]
    _replies: IO[bytes]
    _on_event: Callable[[TaskEvent], None]
    log: Path

    def run(self, edition: str, refresh: bool = False, refetch: bool = False) -> RunResult:
        request = RunRequest(edition=edition, refresh=refresh, refetch=refetch)
        with suppress(BrokenPipeError):
            self._requests.write(request.model_dump_json().encode() + b"\n")
        failures: list[TaskEvent] = []
        skipped_because = None
        for message in map(TypeAdapter[Message](Message).validate_json, self._replies):
            if isinstance(message, RunEnded):
                return RunResult(message.succeeded, failures, skipped_because, self.log)
            if message.state == "failed":
                failures.append(message)
            elif message.state == "skipped" and message.message:
                skipped_because = message.message
            self._on_event(message)
        last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise XbookError(f"Airflow stopped before the run ended. Its log, {self.log}, ends:\n{last_line}")


@contextmanager
def dag_runner(env: Mapping[str, str], on_event: Callable[[TaskEvent], None]) -> Iterator[DagRunner]:
    """`env` adds to the environment of the tasks. Airflow starts loading at once, in the background."""
    log_path = _new_log(home_in(env) / "logs")
    with ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="xbook-run-"))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        migrated = _copy_migrated_database(scratch)
        read_end, write_end = os.pipe()
        replies = stack.enter_context(os.fdopen(read_end, "rb"))
        arguments = (scratch, migrated, write_end)
        with log_path.open("ab") as output, os.fdopen(write_end, "wb"):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "xbook_operators.dag_host", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                pass_fds=[write_end],
                env=airflow_environment(env, scratch),
                start_new_session=True,
            )
        stack.enter_context(child)
        stack.callback(_kill_group, child.pid)
        assert child.stdin
        yield DagRunner(child.stdin, replies, on_event, log_path)


def _kill_group(leader: int) -> None:
    """Every task is a transaction and the metadata is thrown away, so nothing needs a gentler end."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _copy_migrated_database(scratch: Path) -> Path:
    migrated = resources.cache() / f"airflow-{airflow_version()}.db"
    if migrated.is_file():
        shutil.copyfile(migrated, scratch / "airflow.db")
    else:
        log.info("Preparing Airflow's database (once)")
        migrated.parent.mkdir(parents=True, exist_ok=True)
    return migrated


def _new_log(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("run-*.log"), reverse=True)[_LOGS_KEPT - 1 :]:
        old.unlink(missing_ok=True)
    return folder / f"run-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.log"
