"""An Airflow that xbook did not set up, on loopback, with a mail server and a StatsD server that keep what they get."""

import json
import os
import secrets
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from email import message_from_bytes, policy
from types import SimpleNamespace

import httpx
from aiosmtpd.controller import Controller
from tests.airflow.rest import free_port
from tests.local.waiting import wait_until
from tests.plain_postgres import AS_USER

_COMPONENTS = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])


@contextmanager
def team_airflow(site, programs, database, **env):
    port, home = free_port(), site.home / "airflow"
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        mail, mail_port = stack.enter_context(_mail_server())
        metrics, metrics_port = stack.enter_context(_statsd_server())
        settings = {
            "api__host": "127.0.0.1",
            "api__port": port,
            "api__base_url": url,
            "api_auth__jwt_secret": secrets.token_urlsafe(64),
            "core__load_examples": False,
            "core__parallelism": 3,
            "core__dagbag_import_timeout": 300,
            "core__simple_auth_manager_users": "admin:admin",
            "dag_processor__dag_file_processor_timeout": 300,
            "database__sql_alchemy_conn": database.replace("postgresql:", "postgresql+psycopg2:"),
            "metrics__statsd_on": True,
            "metrics__statsd_host": "127.0.0.1",
            "metrics__statsd_port": metrics_port,
        }
        smtp = {"from_email": "airflow@example.test", "disable_tls": True, "disable_ssl": True}
        env |= {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}
        env |= {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps(
                {"conn_type": "smtp", "host": "127.0.0.1", "port": mail_port, "extra": smtp}
            ),
            "PATH": f"{programs}:{site.env['PATH']}",
        }

        def cli(*arguments):
            return site.run(programs / "airflow", *arguments, **env)

        cli("db", "migrate")
        for component in _COMPONENTS:
            stack.enter_context(_process(site, [programs / "airflow", *component], env))
        client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120, follow_redirects=True))
        wait_until(lambda: _logged_in(client, home), seconds=600)
        yield SimpleNamespace(cli=cli, client=client, mail=mail, metrics=metrics)


def _logged_in(client, home):
    with suppress(OSError, ValueError, KeyError, httpx.TransportError):
        password = json.loads((home / "simple_auth_manager_passwords.json.generated").read_text())["admin"]
        token = client.post("/auth/token", json={"username": "admin", "password": password}).json()["access_token"]
        client.headers["Authorization"] = f"Bearer {token}"
        return True
    return False


@contextmanager
def _process(site, command, env):
    with (site.home / f"{command[1]}.log").open("w") as log:
        options = {"cwd": site.home, "env": site.env | env, "stdout": log, "stderr": log, "start_new_session": True}
        with subprocess.Popen(command, **options, **AS_USER) as process:
            try:
                yield
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _mail_server():
    received = []

    async def keep(_server, _session, envelope):
        received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    try:
        yield received, server.port
    finally:
        server.stop()


@contextmanager
def _statsd_server():
    received = []

    def keep():
        with suppress(OSError):
            while True:
                received.append(server.recv(4096).decode())

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=keep, daemon=True).start()
        yield received, server.getsockname()[1]
