"""The process behind `xbook.local.runner`: imports Airflow once, and runs an edition's DAG on request."""

import gc
import logging
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

from xbook.local.events import Message, RunRequest


def main(scratch: Path, migrated: Path, replies_descriptor: int) -> None:
    requests: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_read_until_parent_ends, args=(requests, scratch), daemon=True).start()
    replies = os.fdopen(replies_descriptor, "w", buffering=1)

    def reply(message: Message) -> None:
        replies.write(message.model_dump_json() + "\n")

    # Loading Airflow makes many lasting objects, which the default threshold would scan again and again.
    gc.set_threshold(50_000, 10, 100)
    # Only now, so that a parent that ends during this slow import is noticed.
    from xbook_operators.inline_run import InlineRuns, prepare_database
    from xbook_operators.quick_start import build_only_current_task_api, never_wait_for_the_disk

    never_wait_for_the_disk()
    prepare_database(scratch / "airflow.db", migrated)
    build_only_current_task_api()
    runs = InlineRuns(reply)
    logging.getLogger("xbook").addHandler(runs.log_handler)
    while True:
        reply(runs.run(RunRequest.model_validate_json(requests.get())))


def _read_until_parent_ends(requests: SimpleQueue[str], scratch: Path) -> None:
    """Airflow swallows signals and exits while a task runs. A closed pipe also reveals a killed parent."""
    for line in sys.stdin:
        requests.put(line)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
