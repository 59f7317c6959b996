import pytest
from tests.pipeline import draft_edition

FIRST = "2019-03-04"


@pytest.fixture(scope="session")
def _held_sample(new_store, sample_config):
    made = new_store()
    assert draft_edition(made, sample_config, FIRST).state == "held"
    return made


@pytest.fixture
def held(new_store, _held_sample):
    """The test's own copy of a store whose one edition waits for review."""
    made = new_store(copy_of=_held_sample)
    yield made
    made.db.close()
