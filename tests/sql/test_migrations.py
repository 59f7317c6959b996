import pytest

from xbook.errors import XbookError
from xbook.storage.migrations import applied_migrations, known_migrations, migrate, require_current_schema


def test_the_numbers_are_unique_and_consecutive():
    numbers = [name.partition("_")[0] for name in known_migrations()]
    assert numbers == [f"{number:03}" for number in range(1, len(numbers) + 1)] != []


@pytest.mark.parametrize("action", [migrate, require_current_schema])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        pytest.param("INSERT INTO migrations VALUES ('999_later')", "999_later.*Upgrade xbook", id="too new"),
        pytest.param("INSERT INTO migrations VALUES ('002_other')", "002_other", id="a number twice"),
        pytest.param("DELETE FROM migrations WHERE name = '002_views'", "not the earlier 002_views", id="a gap"),
    ],
)
def test_a_history_that_is_not_the_start_of_ours_is_refused(store, action, change, message):
    store.db.execute(change)
    before = applied_migrations(store.db)
    with pytest.raises(XbookError, match=message):
        action(store.db)
    assert applied_migrations(store.db) == before
