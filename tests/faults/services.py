"""What the tasks depend on, each with a way to fail. All of it is started here, on loopback."""

import os
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from psycopg2.extensions import make_dsn
from tests.distributed.component import HOST
from tests.local.waiting import wait_until
from tests.plain_postgres import AS_USER, USER

from xbook.local.postgres import embedded_postgres
from xbook.storage.database import Database

_LARGEST_DISK_MIB = 512


class Postgres(ExitStack):
    """A server apart from the other tests', since it crashes."""

    def __init__(self, home):
        super().__init__()
        self._home = home
        self._url = self.enter_context(embedded_postgres(home))
        # Only its processes crash, never the machine.
        self.execute("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")

    def url(self, database):
        return make_dsn(self._url, dbname=database)

    def execute(self, *statements):
        with closing(Database({"dsn": self._url})) as db:
            for statement in statements:
                db.execute(statement)

    def copy(self, source, target):
        self.execute(
            f"DROP DATABASE IF EXISTS {target} WITH (FORCE)",
            f"CREATE DATABASE {target} TEMPLATE {source} STRATEGY file_copy",
        )

    def crash(self):
        """An immediate shutdown, after which the server must recover from its log."""
        marker = self._home / "postgres/data/postmaster.pid"
        os.kill(int(marker.read_text().split()[0]), signal.SIGQUIT)
        wait_until(lambda: not marker.exists())

    def start(self):
        self.close()
        self.enter_context(embedded_postgres(self._home))

    def move_to(self, disk):
        """Its data folder, with the write-ahead log. That keeps its old files, which would otherwise make room."""
        self.execute("ALTER SYSTEM SET wal_keep_size = '1GB'", "ALTER SYSTEM SET autovacuum = off")
        self.close()
        self.disk, data = disk, self._home / "postgres/data"
        data.symlink_to(shutil.move(data, disk))
        self.start()

    def refused_writes(self):
        """The severity of each."""
        log = (self._home / "postgres/server.log").read_text()
        return re.findall(r"(ERROR|PANIC): .*(?:No space left|wrote only)", log)


@contextmanager
def small_disk(folder, for_postgres=False):
    """A tmpfs in a mount namespace of its own, so that it goes with its process, however the test ends."""
    size, unshare, become = _LARGEST_DISK_MIB if for_postgres else 32, ["unshare", "--map-root-user"], ""
    if for_postgres and AS_USER:
        # Root's Postgres runs as another user, who can see only into that user's own processes.
        unshare, become = ["unshare"], f"setpriv --reuid {USER.pw_uid} --regid {USER.pw_gid} --clear-groups"
    script = f'mount -t tmpfs -o size={size}m tmpfs "$0" && exec {become} sh -c "echo mounted && exec cat"'
    command = [*unshare, "--mount", "sh", "-c", script, folder]
    try:
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except FileNotFoundError:
        pytest.skip("needs Linux's unshare")
    with holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs")
        yield Path(f"/proc/{holder.pid}/root{folder}")


def fill(disk, room=4096):
    """Leaves some room, so that a larger file fails part of the way."""
    space = os.statvfs(disk)
    assert space.f_blocks * space.f_frsize <= _LARGEST_DISK_MIB * 2**20, "this is not a small disk"
    with (disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, space.f_bavail * space.f_frsize - room)


class Relay(ThreadingTCPServer):
    """Stands between tasks and a server. While it is down, it cuts every connection that speaks."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__((HOST, 0), _Relayed)
        self.target, self.url = (HOST, port), f"http://{HOST}:{self.server_address[1]}"
        self.is_down, self.cuts = False, 0
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relayed(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as server:
            other = {self.request: server, server: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (speaker := select.select(list(other), [], [])[0][0]).recv(2**16):
                if self.server.is_down:
                    self.server.cuts += 1
                    return
                other[speaker].sendall(data)
