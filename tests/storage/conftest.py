import uuid

import pytest
from tests.distributed.component import Unavailable
from tests.distributed.s3 import S3Server


@pytest.fixture(scope="session")
def _s3_server(tmp_path_factory):
    try:
        server = S3Server(tmp_path_factory.mktemp("s3") / "seaweedfs")
    except Unavailable as reason:
        pytest.skip(str(reason))
    with server:
        yield server
        server.kill()


@pytest.fixture
def s3(_s3_server, monkeypatch):
    """The server, and an environment in which commands reach it and nothing else."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"):
        monkeypatch.delenv(name, raising=False)
    no_files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], str(_s3_server.folder / "none"))
    for name, value in (_s3_server.variables() | no_files).items():
        monkeypatch.setenv(name, value)
    return _s3_server


@pytest.fixture
def prefix(s3):
    return f"s3://{s3.bucket}/{uuid.uuid4().hex}/book"
