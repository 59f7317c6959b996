"""Homes that remember the usual days up to a given one, made through the stages alone."""

import subprocess
from collections.abc import Collection
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from tests.feeds import config_for
from tests.pipeline import make_edition

from xbook.local.postgres import embedded_postgres
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.migrations import migrate
from xbook.storage.store import Store

FIRST_DAY = date(2020, 10, 1)


def homes_before(folder: Path, posts: Path, editions: Collection[str]) -> dict[str, Path]:
    """Those already in `folder` are used again."""
    homes, working, day = {edition: folder / f"before-{edition}" for edition in editions}, folder / "working", FIRST_DAY
    for edition in sorted(editions) if not all(home.exists() for home in homes.values()) else ():
        with embedded_postgres(working) as url, closing(Database({"dsn": url})) as db:
            migrate(db)
            while str(day) < edition:
                make_edition(Store(db, Artifacts(working)), config_for(posts), str(day))
                day += timedelta(days=1)
        subprocess.run(["cp", "-aT", working, homes[edition]], check=True)
    return homes
