import re

import pytest
from tests.model_server import OUTAGE, TRUNCATED, WRONG_KEY, model_server
from tests.sources.networks.bluesky_server import BlueskyServer
from tests.sources.networks.loopback import Answer
from tests.x_server import TOKEN, XServer

from xbook.resources import bundled

FILES = f"source: {{files: {bundled('include') / 'sample' / 'posts.jsonl'}}}\n"


@pytest.fixture(autouse=True)
def x(monkeypatch):
    with XServer() as server, BlueskyServer() as bluesky:
        bluesky.actor("cy.bsky.social")
        for name, value in (server.environment | {"XBOOK_BLUESKY_API_URL": bluesky.url}).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def doctor(xbook, store, tmp_path):
    """Returns each check's verdict and words."""

    def call(config, on=store):
        (tmp_path / "config.yaml").write_text(config)
        outcome = xbook(on, "doctor", "--config", tmp_path / "config.yaml")
        lines = re.findall(r"^(ok|skip|FAULT) +(\w+) +(.*(?:\n .*)*)", outcome.stdout, re.M)
        assert outcome.exit_code == any(verdict == "FAULT" for verdict, _, _ in lines)
        assert TOKEN not in outcome.output
        return {name: f"{verdict}: {words}" for verdict, name, words in lines}

    return call


def verdicts(report, wanted):
    return [name for name, words in report.items() if words.startswith(wanted)]


def test_a_sound_setup_passes_and_spends_nothing(doctor, x, store, monkeypatch):
    with model_server(monkeypatch, lambda asked: "OK") as models:
        report = doctor("target_accounts: [ana, cy.bsky.social]")
    assert verdicts(report, "ok") == ["config", "database", "storage", "source", "embedding", "search"]
    assert "1,200 of 3,000,000" in report["source"]
    assert [request.path for request in x.requests] == ["/2/usage/tweets"]
    assert not (models.requests or store.artifacts.keys(""))


def test_a_broken_config_skips_only_what_needs_it(doctor):
    report = doctor("target_acounts: [ana]")
    assert "Did you mean target_accounts?" in report["config"]
    assert verdicts(report, "ok") == ["database", "storage"]


def test_an_old_schema_names_the_migration(doctor, store):
    store.db.execute("DELETE FROM migrations WHERE name = (SELECT max(name) FROM migrations)")
    report = doctor(FILES)
    assert verdicts(report, "FAULT") == ["database"]
    assert "xbook migrate" in report["database"]


def test_storage_that_cannot_be_written(doctor, store, new_store, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XBOOK_DATABASE_URL", new_store.url_of(store))
    monkeypatch.setenv("XBOOK_HOME", str(tmp_path / "file" / "home"))
    assert verdicts(doctor(FILES, on=None), "FAULT") == ["storage"]


def test_each_fault_of_the_source_names_its_fix(doctor, x, monkeypatch):
    assert "target_accounts" in doctor("{}")["source"]
    assert "missing.json does not exist" in doctor("source: {files: missing.json}")["source"]
    assert "FAULT: @nobody.bsky.social" in doctor("target_accounts: [nobody.bsky.social]")["source"]
    x.interfere = lambda request: Answer(200, {"data": {"project_cap": "100", "project_usage": "100"}})
    assert "FAULT: X's monthly usage cap" in doctor("target_accounts: [ana]")["source"]
    x.interfere = lambda request: None
    for token in ("wrong", ""):
        monkeypatch.setenv("X_BEARER_TOKEN", token)
        assert re.match("FAULT.*X_BEARER_TOKEN", doctor("target_accounts: [ana]")["source"])


def test_where_x_withholds_its_usage_report_one_profile_is_read(doctor, x):
    x.interfere = lambda request: "usage" in request.path and Answer(403, {"type": "problems/client-forbidden"})
    assert doctor("target_accounts: [ana, bo]")["source"] == "ok: X takes the token."
    assert [request.query for request in x.requests[1:]] == [{"usernames": "X"}]


def test_an_embedding_model_that_is_missing_or_not_the_stored_one(doctor, store):
    assert re.match("FAULT.*ONNX", doctor(FILES + "embedding: {model: ./nowhere}")["embedding"])
    store.db.execute("INSERT INTO settings VALUES ('embedding_model', 'another/model')")
    assert re.match("FAULT.*xbook reindex", doctor(FILES)["embedding"])


def test_a_named_model_is_asked_for_a_few_tokens(doctor, monkeypatch):
    for reply, expected in ((TRUNCATED, "ok"), (WRONG_KEY, "FAULT.*OPENAI_API_KEY"), (OUTAGE, "FAULT.*503")):
        with model_server(monkeypatch, lambda asked, reply=reply: reply) as models:
            assert re.match(expected, doctor(FILES + "model: {name: small}")["model"])
        assert [asked.body["max_tokens"] for asked in models.requests] == [16]


def test_weaviate_with_no_address(doctor, monkeypatch):
    monkeypatch.delenv("XBOOK_WEAVIATE_URL", raising=False)
    assert re.match("FAULT.*XBOOK_WEAVIATE_URL", doctor(FILES + "search: {backend: weaviate}")["search"])
