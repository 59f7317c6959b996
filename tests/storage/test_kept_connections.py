import pytest

from xbook.storage.kept_connections import KeptConnections

BACKEND = "SELECT pg_backend_pid()"


@pytest.fixture
def opened(store, new_store):
    kept = KeptConnections()
    return lambda: kept.open({"dsn": new_store.url_of(store)})


def test_the_next_user_gets_the_same_backend_and_none_of_the_last_ones_state(store, opened):
    with opened() as db:
        backend = db.value(BACKEND)
        db.execute("SELECT pg_advisory_lock(1), set_config('xbook.try_id', 'first', false); SET timezone = 'CET'")
    assert store.db.value("SELECT pg_try_advisory_lock(1)")
    with opened() as db:
        assert db.value(BACKEND) == backend
        assert db.row("SELECT current_setting('xbook.try_id') AS try_id, current_setting('timezone') AS zone") == (
            "",
            "UTC",
        )
        assert db.value("SELECT count(*) FROM editions") == 0


def test_two_users_at_once_share_no_connection(opened):
    with opened() as first, opened() as second:
        assert first.value(BACKEND) != second.value(BACKEND)


def test_a_connection_lost_while_idle_fails_no_one(store, opened):
    with opened() as db:
        lost = db.value(BACKEND)
    store.db.execute("SELECT pg_terminate_backend(%s, 60000)", [lost])
    with opened() as db:
        assert db.value(BACKEND) != lost


def test_a_user_that_fails_has_its_connection_closed(opened):
    with pytest.raises(ZeroDivisionError), opened() as db:
        db.value("SELECT 1") / 0
    assert db.connection.closed
