import pytest
from tests.model_server import model_server
from tests.scripted_model import model_with

from xbook.tools.desk import Desk


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with model_server(monkeypatch, model_with()) as started:
        yield started


@pytest.fixture
def desk(sample_store, sample_config):
    return Desk(sample_store, sample_config)
