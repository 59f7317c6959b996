import pytest
from tests.sources.files.exports import read, refusal, save


@pytest.fixture
def posts_in(tmp_path):
    """The posts of one file. Its name has no suffix, as files are known by their content."""
    return lambda content, **source: read(save(tmp_path / "export", content), **source).posts


@pytest.fixture
def refused(tmp_path):
    return lambda content, **source: refusal(save(tmp_path / "export", content), **source)
