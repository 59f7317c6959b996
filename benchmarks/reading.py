"""Speed and memory of reading one large file, beside bare json.loads of the same posts.

    python benchmarks/reading.py --megabytes 500

The posts are fictional, and shaped like a collector's export: two in five are reposts and a third quote.
Times are processor time, so that other work on the machine counts less.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2021, 1, 1, tzinfo=UTC)
X_EPOCH_MS = 1_288_834_974_657
WORDS = "the ferry bridge council vote harbour we it’s cost plan island bread of and tomorrow &amp; a should".split()  # noqa: SIM905

BARE = "import json, sys; json.loads(open(sys.argv[1], 'rb').read())"
BARE_LINES = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
EDITION = """
import sys
from datetime import date
from pathlib import Path
from xbook.config.calendar import window_of
from xbook.config.settings import Schedule
from xbook.sources.files import read_files
reading = read_files([Path(sys.argv[1])], window_of(date(2021, 1, 3), Schedule()))
assert reading.posts and not reading.faults
"""
POSTS = "import sys; from xbook.cli.main import main; sys.argv.insert(1, 'posts'); main()"


def rows(megabytes: int) -> Iterator[dict[str, str]]:
    chance, size, number = random.Random(1), 0, 0
    sentences = [" ".join(chance.choices(WORDS, k=chance.randint(20, 60))) for _ in range(1000)]
    while size < megabytes * 10**6:
        number += 1
        account, moment = chance.randrange(200), START + timedelta(seconds=number * 40 + chance.randrange(4000))
        post_id = (int(moment.timestamp() * 1000) - X_EPOCH_MS << 22) + number
        text = "RT @neighbour " * (chance.random() < 0.4) + chance.choice(sentences)
        if chance.random() < 1 / 3:
            text += f" https://twitter.com/other/status/{post_id - 10**15} QT @other {chance.choice(sentences)}"
        row = {
            "id": str(post_id),
            "screen_name": f"islander{account}",
            "user_id": str(1000 + account),
            "time": moment.isoformat(),
            "link": f"https://www.twitter.com/islander{account}/statuses/{post_id}",
            "text": text,
            "source": "Twitter Web App",
        }
        size += len(json.dumps(row)) + 1
        yield row


def write_files(folder: Path, megabytes: int) -> int:
    with (
        (folder / "posts.json").open("w") as array,
        (folder / "posts.jsonl").open("w") as lines,
        (folder / "posts.csv").open("w", encoding="utf-8", newline="") as table,
    ):
        writer, count = csv.writer(table), 0
        for count, row in enumerate(rows(megabytes), start=1):
            array.write(("," if count > 1 else "[") + json.dumps(row))
            lines.write(json.dumps(row) + "\n")
            writer.writerows([row.values()] if count > 1 else [row.keys(), row.values()])
        array.write("]")
    return count


def measure(code: str, file: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of a fresh process."""
    process = subprocess.Popen([sys.executable, "-c", code, file.name], cwd=file.parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Reading {file.name} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--megabytes", type=int, default=500)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"{write_files(folder, options.parse_args().megabytes):,} posts")
        print("| Reader | File | Seconds | Speed beside json.loads | Peak MB |\n|---|---|---|---|---|")
        bare = None
        for reader, code, file in (
            ("json.loads", BARE, "posts.json"),
            ("json.loads, a line at a time", BARE_LINES, "posts.jsonl"),
            ("one edition", EDITION, "posts.json"),
            ("one edition", EDITION, "posts.csv"),
            ("xbook posts", POSTS, "posts.json"),
        ):
            seconds, megabytes = measure(code, folder / file)
            bare = bare or seconds
            print(f"| {reader} | {file} | {seconds:.1f} | {bare / seconds:.2f} | {megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
