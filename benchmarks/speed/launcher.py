"""Runs a command, and writes its seconds and the peak MiB of its largest process to a file.

Linux counts a parent's peak memory as its child's too, so the parent must be as small as this.
"""

import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    Path(report).write_text(f"{time.perf_counter() - start} {usage.ru_maxrss / 1024}")
    sys.exit(status != 0)
