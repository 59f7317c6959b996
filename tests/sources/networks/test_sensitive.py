"""X's terms bar storing a user's political, religious or health views."""

import pytest
from tests import scripted_model as fair
from tests.feeds import changed
from tests.model_server import model_server
from tests.pipeline import make_edition

from xbook.config.settings import Config
from xbook.memory.sensitive import is_sensitive

EDITION = "2019-03-04"


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("Abortion should be legal", True),
        ("Hillary Clinton should win", True),
        ("Masks should be mandatory", True),
        ("Walruses should be fed", True),
        ("Remote work makes teams more productive", False),
    ],
)
def test_which_claims_are_sensitive(claim, expected):
    assert is_sensitive(claim, Config.model_validate({"review": {"sensitive_topics": ["walrus"]}})) == expected


@pytest.fixture
def from_x(x, sample_posts, sample_config):
    x.load(sample_posts)
    return changed(sample_config, source={"files": []})


@pytest.mark.parametrize(
    ("is_sensitive", "source", "is_withheld"),
    [(False, "x", False), (True, "x", True), (True, "x, allowed", False), (True, "files", False)],
)
def test_stances_from_the_x_api_are_withheld(store, from_x, sample_config, is_sensitive, source, is_withheld):
    claims = [claim.model_dump() | {"sensitive": is_sensitive} for claim in sample_config.claims]
    allowed = {"x": {"store_sensitive_stances": source == "x, allowed"}}
    make_edition(store, changed(sample_config if source == "files" else from_x, claims=claims, source=allowed), EDITION)
    for table in ("post_stances", "stances", "relations"):
        assert (store.db.value(f"SELECT count(*) FROM xbook_store.{table}") == 0) == is_withheld
    assert (b"are withheld" in store.artifacts.read(f"books/{EDITION}/book.md")) == is_withheld


def test_a_model_is_not_asked_about_a_sensitive_claim(store, from_x, monkeypatch):
    def themes(asked):
        found = ["The president should resign", "Walruses make fine neighbours"]
        return {"themes": [theme | {"new_claims": found} for theme in fair.themes(asked)["themes"]]}

    config = changed(from_x, model={"name": "scripted"}, claims=["Abortion should be legal"])
    with model_server(monkeypatch, fair.model_with(Themes=themes)) as server:
        assert make_edition(store, config, EDITION).withheld_claims == 2
    judging = str([asked.data for asked in server.requests if asked.schema_name in ("AccountAnalysis", "Sorting")])
    assert ("fine neighbours" in judging, "resign" in judging, "Abortion" in judging) == (True, False, False)
