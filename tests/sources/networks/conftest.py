import pytest
from tests.sources.networks.bluesky_server import BlueskyServer
from tests.sources.networks.desk import Desk
from tests.sources.networks.loopback import FakeClock
from tests.x_server import XServer


@pytest.fixture
def clock():
    return FakeClock()


# Both serve in every test, so that none can reach a real address.
@pytest.fixture(autouse=True)
def x(clock, monkeypatch):
    with XServer(clock) as server:
        for name, value in (server.environment | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(autouse=True)
def bluesky(clock, monkeypatch):
    with BlueskyServer(clock) as server:
        monkeypatch.setenv("XBOOK_BLUESKY_API_URL", server.url)
        yield server


@pytest.fixture
def desk(store, clock):
    return Desk(store, clock)
