import json

import pytest
from tests.feeds import changed, write_posts


@pytest.fixture
def sample_rows(sample_config):
    with open(sample_config.source.files[0]) as file:  # noqa: PTH123
        return [json.loads(line) for line in file]


@pytest.fixture
def config_reading(sample_config, tmp_path):
    """The sample's config, on other posts."""
    return lambda rows: changed(sample_config, source={"files": [str(write_posts(tmp_path / "posts.jsonl", rows))]})


@pytest.fixture
def markdown():
    return lambda store, edition: store.artifacts.read(f"books/{edition}/book.md").decode()
