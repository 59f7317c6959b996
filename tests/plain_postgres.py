"""The system's own Postgres, as a team's administrator hands it out: a database, and a role that only owns it."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import pytest
from tests.airflow.rest import free_port

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


@contextmanager
def users_folder():
    """pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="xbook-test-"))
    shutil.chown(folder, USER.pw_uid)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def plain_postgres():
    """Yields a function that makes an empty database, and returns its owner's address."""
    if PROGRAMS is None:
        pytest.skip("needs Debian's package postgresql")
    port = free_port()

    def new_database(name):
        with closing(psycopg2.connect(host="127.0.0.1", port=port, user="admin", dbname="postgres")) as admin:
            admin.autocommit = True
            admin.cursor().execute(f"CREATE ROLE {name} LOGIN")
            admin.cursor().execute(f"CREATE DATABASE {name} OWNER {name}")
        return f"postgresql://{name}@127.0.0.1:{port}/{name}"

    with users_folder() as folder:

        def run(program, *arguments):
            command = [PROGRAMS.with_name(program), "-D", folder / "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **AS_USER)

        run("initdb", "-U", "admin", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-l", folder / "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -c fsync=off")
        try:
            yield new_database
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
