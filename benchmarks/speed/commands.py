"""Times the real commands, each on its own copy of a prepared home."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from tests.airflow.rest import DailyDag, free_port

XBOOK = [sys.executable, "-c", "from xbook.cli.main import main; main()"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float = 0
    """Of the largest process. Under `xbook run`, one process runs Airflow and every task."""
    book: dict | None = None

    @property
    def posts(self) -> int:
        return sum(entry["posts"] for entry in self.book["coverage"])

    @property
    def empty_tasks(self) -> dict[str, str]:
        """The environment in which a DAG of this shape does nothing."""
        paths = [str(Path(__file__).with_name("empty_tasks")), os.environ.get("PYTHONPATH")]
        return {
            "XBOOK_EMPTY_TASKS": f"{len(self.book['coverage'])} {len(self.book['chapters'])}",
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }


@contextmanager
def copy_of(home: Path, **env: str) -> Iterator[tuple[Path, dict[str, str]]]:
    with tempfile.TemporaryDirectory(prefix="xbook-speed-") as folder:
        copy = Path(folder) / "home"
        subprocess.run(["cp", "-a", home, copy], check=True)
        os.sync()
        own = {
            name: value for name, value in os.environ.items() if name == "XBOOK_CACHE" or not name.startswith("XBOOK_")
        }
        own.pop("PYTHONDONTWRITEBYTECODE", None)  # A warm run has its bytecode, as an installed wheel does.
        yield copy, own | {"XBOOK_HOME": str(copy), **env}


def measured(arguments: list[object], folder: Path, env: dict[str, str] | None = None) -> Timing:
    """Runs in `folder`, and leaves its output there."""
    launcher = [sys.executable, Path(__file__).with_name("launcher.py"), folder / "measured"]
    with (folder / "output").open("w") as output:
        if subprocess.call([*launcher, *map(str, arguments)], env=env, cwd=folder, stdout=output, stderr=output):
            sys.exit(f"{' '.join(map(str, arguments))} failed:\n{(folder / 'output').read_text()}")
    return Timing(*map(float, (folder / "measured").read_text().split()))


def command(home: Path, *arguments: object, edition: str = "", **env: str) -> Timing:
    with copy_of(home, **env) as (copy, environment):
        timing = measured([*XBOOK, *arguments], copy, environment)
        book = json.loads((copy / "books" / edition / "book.json").read_text()) if edition else None
    return replace(timing, book=book)


def run(home: Path, posts: Path, edition: str, *options: object, like: Timing | None = None) -> Timing:
    """With `like`, the tasks are empty, and as many as that run's."""
    arguments = ("run", "--posts", posts, "--date", edition, "--approve", *options)
    return command(home, *arguments, **like.empty_tasks) if like else command(home, *arguments, edition=edition)


def on_scheduler(home: Path, posts: Path, editions: list[str], like: Timing | None = None) -> list[float]:
    """The seconds from each run's start to its end, under `xbook up`."""
    with copy_of(home, **(like.empty_tasks if like else {})) as (copy, environment):
        up = [*XBOOK, "up", "--posts", str(posts), "--port", str(free_port())]
        with subprocess.Popen(
            up, env=environment, cwd=copy, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                dag = DailyDag(*(server.stdout.readline().split()[-1] for _ in range(3)))
                _wait_until_idle(dag)
                return [_timed_run(dag, edition) for edition in editions]
            finally:
                server.terminate()


def _wait_until_idle(dag: DailyDag) -> None:
    """A new Airflow first makes the runs that were last due."""
    time.sleep(5)
    while dag.call("GET", "/../~/dagRuns?state=running&state=queued")["total_entries"]:
        time.sleep(2)


def _timed_run(dag: DailyDag, edition: str) -> float:
    dag.trigger(edition)
    while (run := dag.call("GET", f"/dagRuns/{edition}"))["state"] not in ("success", "failed"):
        time.sleep(3)
        if run["start_date"] and time.time() - datetime.fromisoformat(run["start_date"]).timestamp() > 900:
            break
    if dag.states(edition).get("deliver") != "success":
        sys.exit(f"On the scheduler, edition {edition} was not published: {dag.states(edition)}")
    return (datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["start_date"])).total_seconds()
