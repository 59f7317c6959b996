import os
from datetime import UTC, datetime, timedelta

import pytest
from tests.feeds import changed, config_for, post, write_posts
from tests.pipeline import draft_edition, make_edition, remember_edition
from tests.sql.memories import beliefs, row_versions, rows, written_since

from xbook.cli.running import SAMPLE_EDITIONS
from xbook.errors import NothingToPublish, TransientError, XbookError
from xbook.llm.transcripts import transcript_key
from xbook.memory.plans import load_plan
from xbook.memory.search import search
from xbook.operations.statistics import EndedTry, record_try
from xbook.posts import Embedded
from xbook.upkeep.forgetting.tables import tables_with
from xbook.upkeep.indexing import update_index
from xbook.upkeep.retention import apply_retention

FIRST, SECOND, THIRD = SAMPLE_EDITIONS
DAY = 24 * 60


@pytest.fixture
def one_day(sample_config):
    return changed(sample_config, memory={"retention_days": 1})


def expired(store):
    return store.db.column("SELECT edition FROM xbook.editions WHERE expired ORDER BY 1")


def emptied(store):
    return set(store.db.column("SELECT post_id FROM xbook.posts WHERE text IS NULL"))


def books(store):
    return {key: store.artifacts.read(key) for key in store.artifacts.keys("books")}


def all_stored_text(store):
    tables = store.db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'xbook_store'")
    stored = [text for table in tables for text in store.db.column(f"SELECT stored::text FROM {table} stored")]
    return " ".join([*stored, *(store.artifacts.read(key).decode("latin-1") for key in store.artifacts.keys(""))])


@pytest.mark.parametrize(("days", "editions"), [(3, []), (2, [FIRST]), (1, [FIRST, SECOND])])
def test_days_are_counted_from_the_newest_edition_that_has_posts(sample_store, sample_config, days, editions):
    with pytest.raises(NothingToPublish):
        remember_edition(sample_store, sample_config, "2091-03-06")
    apply_retention(sample_store, changed(sample_config, memory={"retention_days": days}))
    assert expired(sample_store) == editions
    with_raw_files = {key[-15:-5] for key in sample_store.artifacts.keys("raw_data")}
    assert with_raw_files == {*SAMPLE_EDITIONS, "2091-03-06"} - set(editions)


def test_it_keeps_what_is_cited_and_changes_no_fact(sample_store, one_day, xbook):
    db = sample_store.db
    facts = "SELECT fact_id, properties, valid_from, valid_to, recorded_from, recorded_to FROM xbook.facts_history"
    before, published = rows(db, f"{facts} ORDER BY 1, 5"), books(sample_store)
    apply_retention(sample_store, one_day)

    assert (rows(db, f"{facts} ORDER BY 1, 5"), books(sample_store)) == (before, published)
    needed = db.column(
        "SELECT post_id FROM xbook.chapter_sources UNION SELECT evidence_post_id FROM xbook.stances "
        "UNION SELECT last_evidence_post_id FROM xbook.stances "
        "UNION SELECT post_id FROM xbook.posts WHERE posted_at >= '2019-03-05 06:00'"
    )
    assert emptied(sample_store) and emptied(sample_store).isdisjoint(needed)
    for edition in SAMPLE_EDITIONS:
        checked = xbook(sample_store, "check", sample_store.artifacts.location(f"books/{edition}/book.md"))
        assert checked.exit_code == 0, checked.output


def test_no_copy_of_expired_words_is_left(store, tmp_path):
    other = Embedded(post_id="far", handle="zed", text="The wombat is back.", quoted=Embedded(text="A wombat?"))
    posts = [
        post("The wombat has closed the harbour for the rest of the week.", minute=1),
        post("Look at this wombat.", "bo", 2, kind="reply", parent=other, embedded=other),
        post("The ferry is late again because of the fog.", minute=DAY + 1),
    ]
    config = config_for(write_posts(tmp_path / "posts.jsonl", posts), memory={"retention_days": 1})
    assert draft_edition(store, config, "2021-05-02").state == "held"
    remember_edition(store, config, "2021-05-03")
    store.db.execute(
        "INSERT INTO model_replies VALUES ('2021-05-02', 'hash', NULL, 'wombat', '{}');"
        """INSERT INTO chapter_rounds VALUES ('2021-05-02', 'outline', 1, 0, '"wombat"', NULL, '{}');"""
        "INSERT INTO fetches VALUES ('2021-05-02', 'ana', 'ana', 'x', 'run');"
        "INSERT INTO fetched_posts VALUES ('2021-05-02', 'ana', 'ana-1', 'wombat', '{}')"
    )
    store.artifacts.write(transcript_key("2021-05-02", "writer", 1, "write"), b"wombat")
    # A theme's name is ours, and outlives the posts that it was drawn from.
    store.db.execute("UPDATE themes SET name = '', description = ''; UPDATE theme_days SET name = '', description = ''")
    store.db.execute("UPDATE analyses SET analysis = analysis - 'topics' - 'insights' WHERE edition = '2021-05-02'")
    update_index(store, config)
    assert "ana-1" in [hit.post_id for hit in search(store, config, "wombat")]

    apply_retention(store, config)
    update_index(store, config)
    assert "wombat" not in all_stored_text(store).lower()
    assert "ana-1" not in [hit.post_id for hit in search(store, config, "wombat")]
    assert store.db.value("SELECT count(*) FROM vectors") == 1
    assert rows(store.db, "SELECT DISTINCT target_handle FROM xbook.responses") == [("zed",)]


def test_only_facts_books_and_costs_outlive_retention(sample_store, one_day, tmp_path, monkeypatch):
    db = sample_store.db
    db.execute(
        "INSERT INTO file_scans VALUES ('2019-03-01', '', 'of a plan that failed', 'words');"
        "INSERT INTO list_readings VALUES ('2019-03-02', 'of a plan that failed', '{}');"
        "INSERT INTO classifiers VALUES ('superseded', '');"
        """UPDATE editions SET plan = jsonb_set(plan, '{classifiers,bridge}', '"superseded"') WHERE edition = %s""",
        [FIRST],
    )
    monkeypatch.setenv("XBOOK_HOME", str(tmp_path))
    for name, days in {"old": 31, "new": 29}.items():
        then, log = datetime.now(UTC) - timedelta(days), tmp_path / "airflow" / "logs" / name / "attempt=1.log"
        record_try(db, EndedTry("daily", name, "plan", -1, 1, None, "failed", then, then))
        db.execute("INSERT INTO alerts VALUES ('failed', %s, %s)", [name, then])
        log.parent.mkdir(parents=True)
        log.touch()
        for path in (log, log.parent):
            os.utime(path, (then.timestamp(), then.timestamp()))

    apply_retention(sample_store, one_day)

    holding = {
        table
        for table in tables_with(db, "edition")
        if db.value(f"SELECT 1 FROM {table} WHERE edition < %s LIMIT 1", [THIRD])
    }
    assert holding == {"analyses", "chapters", "editions", "post_themes", "revisions", "runs", "theme_days", "verdicts"}
    assert db.column("SELECT run_id FROM task_tries UNION ALL SELECT subject FROM alerts") == ["new", "new"]
    assert db.column("SELECT classifier_id FROM classifiers") == list(load_plan(db, THIRD).classifiers.values())
    assert len(list(tmp_path.glob("airflow/logs/*"))) == 2
    (tmp_path / "airflow" / "jwt.key").touch()
    apply_retention(sample_store, one_day)
    assert [path.name for path in tmp_path.glob("airflow/logs/*")] == ["new"]


def test_a_crash_is_finished_by_the_next_pass_and_a_third_writes_nothing(sample_store, new_store, one_day, monkeypatch):
    undisturbed = new_store(copy_of=sample_store)
    apply_retention(undisturbed, one_day)
    delete = sample_store.artifacts.delete

    def fail_halfway(key):
        if key == f"raw_data/skerrow_doctor/{SECOND}.json":
            raise TransientError("The disk went away.")
        delete(key)

    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setattr(sample_store.artifacts, "delete", fail_halfway)
        apply_retention(sample_store, one_day)
    assert expired(sample_store) == [FIRST]
    apply_retention(sample_store, one_day)
    assert (expired(sample_store), emptied(sample_store)) == (expired(undisturbed), emptied(undisturbed))
    assert sample_store.artifacts.keys("") == undisturbed.artifacts.keys("")
    undisturbed.db.close()
    versions = row_versions(sample_store.db)
    apply_retention(sample_store, one_day)
    assert written_since(sample_store.db, versions) == []


def test_an_edition_within_retention_gives_the_same_bytes(sample_store, sample_config, one_day):
    published = books(sample_store)
    apply_retention(sample_store, one_day)
    update_index(sample_store, one_day)
    versions = row_versions(sample_store.db, "runs", "vectors")
    make_edition(sample_store, sample_config, THIRD)
    assert books(sample_store) == published
    assert written_since(sample_store.db, versions) == []


def test_what_a_live_snapshot_names_is_kept_though_nothing_published_cites_it(sample_store, one_day):
    sample_store.db.execute("DELETE FROM chapters; DELETE FROM revisions; DELETE FROM relations; DELETE FROM stances")
    named = sample_store.db.value("SELECT post_ids FROM snapshots WHERE edition = %s", [THIRD])
    apply_retention(sample_store, one_day)
    kept = sample_store.db.column("SELECT post_id FROM posts WHERE posted_at < '2019-03-05 06:00' AND text <> ''")
    assert kept and set(kept) <= set(named) and emptied(sample_store).isdisjoint(named)


def test_a_thread_that_runs_into_a_live_edition_stays_linked(store, tmp_path):
    posts = [
        post("Good evening.", minute=DAY - 30),
        post("1/ The clock has stopped.", minute=DAY - 20),
        post("2/ It needs a new spring.", minute=DAY - 10),
        post("3/ The spring has come.", minute=DAY + 10),
    ]
    config = config_for(write_posts(tmp_path / "posts.jsonl", posts), memory={"retention_days": 1})
    for edition in ("2021-05-02", "2021-05-03"):
        remember_edition(store, config, edition)
    apply_retention(store, config)
    remember_edition(store, config, "2021-05-03")
    assert emptied(store) == {posts[0].post_id}
    assert store.db.value("SELECT thread_id FROM xbook.posts ORDER BY posted_at DESC") == posts[1].post_id


def test_an_expired_edition_is_rebuilt_only_with_refresh(sample_store, one_day):
    before = beliefs(sample_store.db)
    apply_retention(sample_store, one_day)
    once_emptied = emptied(sample_store)
    with pytest.raises(XbookError, match="run it again with refresh"):
        make_edition(sample_store, one_day, FIRST)
    book = make_edition(sample_store, one_day, FIRST, refresh=True)
    assert (bool(book.chapters), expired(sample_store), beliefs(sample_store.db)) == (True, [SECOND], before)
    assert emptied(sample_store) < once_emptied
    apply_retention(sample_store, one_day)
    assert expired(sample_store) == [FIRST, SECOND]
