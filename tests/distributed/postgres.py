"""A Postgres as a platform team runs it: over TCP, with passwords, and no superuser for its applications."""

import secrets
import subprocess
from contextlib import closing

import psycopg2
from tests.distributed.component import HOST, free_ports
from tests.distributed.machine import DISK, machine, sandbox

from xbook.local.postgres_programs import postgres_programs


class Postgres:
    def __init__(self, folder):
        programs, (self.port,) = postgres_programs(), free_ports(1)
        self.passwords = {"postgres": secrets.token_hex(16)}
        settings = (f"listen_addresses={HOST}", f"port={self.port}", "unix_socket_directories=", "max_connections=200")
        command = [programs / "postgres", "-D", DISK / "data", *(f"--{setting}" for setting in settings)]
        self.server = machine(command, folder, self._answers)
        (folder / "password").write_text(self.passwords["postgres"])
        options = ("--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        initdb = [*sandbox(folder), programs / "initdb", *options, DISK / "data"]
        subprocess.run(initdb, env=self.server.env | {"LANG": "C.UTF-8"}, stdout=subprocess.DEVNULL, check=True)

    def url(self, name, scheme="postgresql"):
        return f"{scheme}://{name}:{self.passwords[name]}@{HOST}:{self.port}/{name}"

    def add_database(self, name):
        """With an owner of the same name. Only a superuser may add pgvector."""
        self.passwords[name] = secrets.token_hex(16)
        self._as_superuser("postgres", f"CREATE ROLE {name} LOGIN PASSWORD '{self.passwords[name]}'")
        self._as_superuser("postgres", f"CREATE DATABASE {name} OWNER {name}")
        self._as_superuser(name, "CREATE EXTENSION vector")

    def _as_superuser(self, database, statement):
        with closing(psycopg2.connect(self.url("postgres"), dbname=database)) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def _answers(self):
        try:
            self._as_superuser("postgres", "SELECT")
        except psycopg2.OperationalError:
            return False
        return True
