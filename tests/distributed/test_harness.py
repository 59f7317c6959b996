"""The harness leaves nothing running. `make distributed` is the test of xbook on it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from tests.distributed.postgres import Postgres
from tests.distributed.s3 import S3Server

pytestmark = pytest.mark.skipif(
    os.environ.get("XBOOK_TEST_DISTRIBUTED") != "1", reason="starts Airflow on Celery; set XBOOK_TEST_DISTRIBUTED=1"
)


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_a_killed_service_starts_again_with_its_data(tmp_path):
    postgres = Postgres(tmp_path / "postgres")
    with S3Server(tmp_path / "s3") as s3, postgres.server:
        s3.client.put_object(Bucket=s3.bucket, Key="kept", Body=b"kept")
        for component in (s3, postgres.server):
            processes = component.processes()
            component.kill()
            assert processes
            assert not (alive(processes) or component.is_ready())
            component.start()
        assert s3.client.get_object(Bucket=s3.bucket, Key="kept")["Body"].read() == b"kept"


def test_ctrl_c_stops_every_component():
    with subprocess.Popen(
        [sys.executable, "-m", "tests.distributed"],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as harness:
        assert any(line.startswith("Making edition") for line in harness.stderr)
        processes = psutil.Process(harness.pid).children(recursive=True)
        os.killpg(harness.pid, signal.SIGINT)
        assert (harness.stderr.read().strip(), harness.wait()) == ("Aborted!", 1)
    assert len(processes) > 16
    assert alive(processes) == []
