import json
import random
import re
from contextlib import closing
from datetime import date, timedelta
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests import scripted_model as fair
from tests.feeds import changed, config_for, post, write_posts
from tests.model_server import OUTAGE, model_server
from tests.pipeline import draft_anthology, make_edition, published, remember_edition
from tests.sql.memories import beliefs

from xbook.book.arcs import Stretch
from xbook.book.text import Heading, lines_in, plain, quotes_in
from xbook.config.anthology import last_period
from xbook.config.calendar import window_of
from xbook.config.settings import Schedule
from xbook.errors import InputError, NothingToPublish, TransientError
from xbook.memory.drafts import standing
from xbook.memory.snapshots import current_snapshot
from xbook.memory.storylines import days_covered
from xbook.review.feedback import give_feedback
from xbook.stages.synthesize import anthology, keeping
from xbook.stages.synthesize.anthology.turning import cut_into_stretches
from xbook.stages.write.chronicle import _pace
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.retention import apply_retention

FIRST, LAST = "2019-03-04", "2019-03-06"
NAME = f"{FIRST}_{LAST}"
BEGINNINGS = ["Frankly", "Clearly", "Sadly", "Plainly", "Honestly", "Surely"]


def text_of(blocks):
    return " ".join(map(plain, lines_in(blocks)))


def files(store):
    return {key: store.artifacts.read(key) for key in store.artifacts.keys(f"books/{NAME}")}


def test_it_follows_stories_through_days_and_says_who_moved(sample_store, sample_config, xbook):
    db, before = sample_store.db, beliefs(sample_store.db)
    book = published(sample_store, draft_anthology(sample_store, sample_config, FIRST, LAST))
    assert (book.edition, book.title) == (
        NAME,
        f"{sample_config.book_settings.title}: an anthology of 4 to 6 March 2019",
    )
    days = {source.post_id: source.posted_at.date() for source in book.sources}
    assert len({days[post_id] for post_id in book.chapters[0].sources}) >= 3
    assert "@skerrow_bakes changed position" in text_of(book.changes)
    assert re.search(r"@skerrow_bakes \(as of \d March\)", text_of(book.blocks))
    quotes = [quote.text for quote in quotes_in(book.blocks)]
    assert len(quotes) == len(set(quotes))
    assert sum(entry.posts for entry in book.coverage) == db.value("SELECT count(*) FROM xbook.posts")
    for chapter, series in zip(book.chapters, book.charts.stories, strict=True):
        assert f" {sum(tally.posts for tally in series.tallies)} posts" in text_of(chapter.blocks[:1])
    assert xbook(sample_store, "check", sample_store.artifacts.location(f"books/{NAME}/book.md")).exit_code == 0
    assert db.column("SELECT edition FROM xbook.books WHERE is_anthology") == [NAME]
    assert beliefs(db) == before
    page, thread = (files(sample_store)[f"books/{NAME}/{name}"].decode() for name in ("book.html", "thread.txt"))
    assert "between 06:00 on 3 March and 06:00 on 6 March" in page
    assert ("posts on each day" in page, "each edition" in page) == (True, False)
    assert len(re.findall(r", on \d March: “", thread)) == len(book.chapters)
    assert not any("check failed" in reason for reason in book.evaluation.review_reasons)


def test_reruns_give_the_same_bytes_and_leave_the_dailies_alone(sample_store, sample_config):
    daily = sample_store.artifacts.read(f"books/{LAST}/book.json")
    published(sample_store, draft_anthology(sample_store, sample_config, FIRST, LAST))
    first = files(sample_store)
    make_edition(sample_store, sample_config, LAST, refresh=True)
    for refresh in (False, True):
        assert draft_anthology(sample_store, sample_config, FIRST, LAST, refresh=refresh).state == "published"
    assert (files(sample_store), sample_store.artifacts.read(f"books/{LAST}/book.json")) == (first, daily)


def test_a_late_edition_is_named_and_then_makes_a_revision(store, sample_config):
    remember_edition(store, sample_config, FIRST)
    remember_edition(store, sample_config, "2019-03-05")
    book = published(store, draft_anthology(store, sample_config, FIRST, LAST))
    assert book.missing_editions == (date(2019, 3, 6),)
    assert "no edition for 6 March" in store.artifacts.read(f"books/{NAME}/book.md").decode()
    remember_edition(store, sample_config, LAST)
    book = draft_anthology(store, sample_config, FIRST, LAST).book
    assert (book.missing_editions, book.revision.number) == ((), 2)


def sentences_on(subject, things):
    """Each says something new."""
    draw = random.Random(subject).choice
    while True:
        yield (
            f"{subject} {draw(['hurts', 'threatens', 'delays', 'ruins', 'weakens'])} {draw(things)} in "
            f"{draw(['Leeds', 'York', 'Hull', 'Bath', 'Derby', 'Perth'])}, because {draw(things)} "
            f"{draw(['need', 'lack', 'deserve', 'expect'])} {draw(['fairer', 'cheaper', 'steadier'])} {draw(things)}."
        )


def fortnight(store, tmp_path):
    """Bread is told on every day, and a strike on five. Returns the config, the editions and the first post's time."""
    bread = sentences_on("Costly flour", ["bakeries", "loaves", "bakers", "millers", "ovens", "pastries"])
    rail = sentences_on("The railway strike", ["trains", "commuters", "stations", "drivers", "tickets", "timetables"])
    days = range(14)
    posts = [post(next(bread), who, day * 1440 + n) for day in days for n, who in enumerate(["ana", "bo", "cy"])]
    posts += [post(next(rail), who, day * 1440 + 9 + n) for day in range(5, 10) for n, who in enumerate(["ana", "bo"])]
    config = config_for(write_posts(tmp_path / "posts.json", posts))
    editions = [str(posts[0].posted_at.date() + timedelta(days=day + 1)) for day in days]
    for edition in editions:
        remember_edition(store, config, edition)
    return config, editions, posts[0].posted_at


def test_a_story_starts_and_stops_only_where_its_voices_were_read(store, tmp_path):
    config, editions, start = fortnight(store, tmp_path)

    def drafted():
        return draft_anthology(store, config, editions[0], editions[-1]).book

    book = drafted()
    strike = next(chapter for chapter in book.chapters if "strike" in chapter.quotes[0].text)
    began, ended = (start + timedelta(days=day) for day in (5, 9))
    assert f"Began: {strike.title}, on {began.day} {began:%B}." in text_of(book.changes)
    assert f"Ended: {strike.title}, on {ended.day} {ended:%B}." in text_of(book.changes)
    assert text_of(book.changes).count(";") == 0  # Bread was there from the first day to the last.
    assert "10 posts" in text_of(strike.blocks)
    assert "4 days" in text_of(strike.blocks[-1:])  # The fifth is over at 06:00.
    assert not re.search("peak|busiest|loudest|most", text_of(book.blocks))  # Every day and every voice ties.
    store.db.execute("UPDATE editions SET themed_posts = NULL WHERE edition = %s", [editions[4]])
    store.db.execute("UPDATE analyses SET status = 'partial' WHERE edition = %s", [editions[11]])
    assert drafted().changes == ()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata"])
def test_days_at_an_end_or_a_gap_count_in_part_even_as_the_clocks_change(store, zone):
    schedule, editions = Schedule(timezone=zone), [date(2020, 10, 31), date(2020, 11, 1), date(2020, 11, 4)]
    for edition in editions:
        window = window_of(edition, schedule)
        insert = "INSERT INTO editions (edition, window_start, window_end, plan) VALUES (%s, %s, %s, '{}')"
        store.db.execute(insert, [str(edition), window.start, window.end])
    covered = days_covered(store.db, list(map(str, editions)), zone)
    assert {day.day: share for day, share in covered.items()} == {30: 0.75, 31: 1, 1: 0.25, 3: 0.75, 4: 0.25}


@pytest.mark.parametrize(
    ("before", "now", "pace"),
    [(100, 90, "steady"), (100, 69, "plain"), (100, 60, "quieter"), (0.2, 1.1, "plain"), (30, None, "plain")],
)
def test_a_pace_is_named_only_where_it_is_clear(before, now, pace):
    counts = {"posts": 9, "accounts": 2, "subject": "", "joined": ()}
    assert _pace(Stretch(first=FIRST, last=LAST, daily=now, daily_before=before, **counts)) == pace


def test_a_handle_that_changed_hands_is_its_latest_owners(sample_store, sample_config):
    db = sample_store.db
    first, second = db.column("SELECT account_id FROM post_themes GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 2")
    handle = db.value("SELECT handle FROM accounts WHERE account_id = %s", [first])
    db.execute("UPDATE accounts SET handle = %s WHERE account_id = %s", [handle, second])
    book = draft_anthology(sample_store, sample_config, FIRST, LAST).book
    assert [entry.handle for entry in book.coverage].count(handle) == 1
    assert not any("check failed" in reason for reason in book.evaluation.review_reasons)


def test_a_theme_is_an_id_a_name_or_words(sample_store, sample_config):
    book = draft_anthology(sample_store, sample_config, FIRST, LAST, "the toll on the bridge").book
    (theme_id,) = {chapter.theme_id for chapter in book.chapters}
    assert book.edition == f"{NAME}_theme-{theme_id}"
    assert "bridge" in book.title.lower()
    name = sample_store.db.value("SELECT name FROM xbook.themes WHERE theme_id = %s", [theme_id])
    for theme in (str(theme_id), name.upper()):
        assert draft_anthology(sample_store, sample_config, FIRST, LAST, theme).book == book
    with pytest.raises(InputError, match="tells only this story"):
        give_feedback(sample_store, book.edition, 1, "not_today", "tester")
    assert not sample_store.db.value("SELECT count(*) FROM xbook.feedback")
    give_feedback(sample_store, book.edition, 1, "never", "tester")
    emptied = standing(sample_store, book.edition)
    assert (emptied.state, emptied.book.chapters) == ("held", ())


def test_bad_input_is_refused_with_the_fix(sample_store, xbook):
    for first, last, *theme, message in [
        (LAST, FIRST, "must end on a later day"),
        ("2010-01-01", LAST, "limit of 366"),
        ("2021-01-01", "2021-01-07", "Memory holds no edition"),
        (FIRST, LAST, "--theme", "quantum chromodynamics", "The largest are"),
        (FIRST, LAST, "--theme", "987654", "No story"),
    ]:
        outcome = xbook(sample_store, "anthology", "--from", first, "--to", last, *theme)
        assert (outcome.exit_code, message in outcome.output) == (2, True), message


def test_stories_of_one_day_make_no_anthology(store, tmp_path):
    posts = [post(f"{word}, the railway strike has stopped all the trains here.", word, 9) for word in BEGINNINGS]
    config, day = config_for(write_posts(tmp_path / "posts.json", posts)), posts[0].posted_at.date()
    remember_edition(store, config, str(day + timedelta(days=1)))
    with pytest.raises(NothingToPublish, match="No story ran for two days"):
        draft_anthology(store, config, str(day), str(day + timedelta(days=6)))


def test_a_story_that_a_reviewer_refused_stays_out(sample_store, sample_config):
    lead = draft_anthology(sample_store, sample_config, FIRST, LAST).book.chapters[0]
    number = sample_store.db.value(
        "SELECT chapter FROM xbook.chapters WHERE edition = %s AND theme_id = %s", [LAST, lead.theme_id]
    )
    give_feedback(sample_store, LAST, number, "never", "tester")
    chapters = draft_anthology(sample_store, sample_config, FIRST, LAST).book.chapters
    assert chapters
    assert lead.theme_id not in {chapter.theme_id for chapter in chapters}


def test_retention_is_not_held_up_and_leaves_enough_for_an_anthology(sample_store, sample_config):
    draft_anthology(sample_store, sample_config, FIRST, LAST)
    apply_retention(sample_store, changed(sample_config, memory={"retention_days": 1}))
    assert sample_store.db.value("SELECT count(*) FROM xbook.posts WHERE text IS NULL")
    book = published(sample_store, draft_anthology(sample_store, sample_config, FIRST, LAST, refresh=True))
    assert min(source.posted_at for source in book.sources).date() < date(2019, 3, 5)


@pytest.fixture
def meanwhile(sample_store, new_store, monkeypatch):
    """Runs a function on another connection, once the anthology has begun to read memory."""

    def arrange(interloper):
        def load_period(db, plan):
            with closing(Database({"dsn": new_store.url_of(sample_store)})) as other:
                other.execute("SET lock_timeout = '5s'")
                interloper(Store(other, sample_store.artifacts))
            return load(db, plan)

        load = anthology.load_period
        monkeypatch.setattr(anthology, "load_period", load_period)

    return arrange


def test_a_daily_edition_does_not_wait_for_an_anthology_nor_slip_into_it(
    sample_store, sample_rows, config_reading, meanwhile
):
    late = post("The walrus has left the harbour at last.", sample_rows[0]["handle"]).model_dump(mode="json")
    config = config_reading([*sample_rows, late | {"posted_at": "2019-03-06T12:00:00Z"}])
    meanwhile(lambda store: remember_edition(store, config, "2019-03-07"))
    book = draft_anthology(sample_store, config, FIRST, "2019-03-07").book
    assert current_snapshot(sample_store.db, "2019-03-07")
    assert book.missing_editions == (date(2019, 3, 7),)


def test_an_outline_whose_posts_expired_meanwhile_is_not_kept(sample_store, sample_config, meanwhile):
    meanwhile(lambda store: store.db.execute("UPDATE posts SET text = NULL WHERE posted_at < '2019-03-05'"))
    with pytest.raises(TransientError, match="was removed while"):
        draft_anthology(sample_store, sample_config, FIRST, LAST)
    assert not sample_store.db.rows("SELECT FROM snapshots WHERE edition = %s", [NAME])


def test_a_model_writes_it_under_the_same_checks(sample_store, sample_config, monkeypatch):
    def chronicle(asked):
        task, draft = asked.data["task"], fair.draft(asked)
        assert [stretch["posts"] for stretch in task["stretches"]]
        told = [f"It was last heard on {task['figures']['last_post_on']}.", "It drew 8675309 posts.", "It ends today."]
        draft["paragraphs"][0] = {"heading": "The start", "sentences": draft["paragraphs"][0]["sentences"] + told}
        return draft

    config = changed(sample_config, model={"name": "scripted"})
    with model_server(monkeypatch, fair.model_with(Draft=chronicle)) as server:
        book = draft_anthology(sample_store, config, FIRST, LAST).book
        calls = len(server.requests)
        assert draft_anthology(sample_store, config, FIRST, LAST).book == book
        assert len(server.requests) == calls
    assert {chapter.engine for chapter in book.chapters} == {"model"}
    assert (book.chapters[0].title, book.chapters[0].blocks[0]) == ("Story A", Heading(text="The start"))
    assert "It was last heard on" in text_of(book.chapters[0].blocks)
    assert "8675309" not in json.dumps(book.model_dump(mode="json"))
    assert "It ends today" not in text_of(book.blocks)


def test_a_retry_replays_the_models_titles(sample_store, sample_config, monkeypatch):
    def lost(*_):
        raise TransientError("The connection is lost.")

    monkeypatch.setattr(keeping, "save_snapshot", lost)
    with model_server(monkeypatch, fair.model_with()) as server:
        for _ in range(2):
            with pytest.raises(TransientError, match="connection is lost"):
                draft_anthology(sample_store, changed(sample_config, model={"name": "scripted"}), FIRST, LAST)
    assert len(server.requests) == 1


def test_a_model_that_is_down_leaves_an_extractive_book_for_review(sample_store, sample_config, monkeypatch):
    with model_server(monkeypatch, lambda asked: OUTAGE):
        draft = draft_anthology(sample_store, changed(sample_config, model={"name": "scripted"}), FIRST, LAST)
    assert (draft.state, {chapter.engine for chapter in draft.book.chapters}) == ("held", {"extractive"})


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 5), st.integers(0, 5)), min_size=1, max_size=7),
    st.integers(1, 4),
)
def test_the_cut_is_the_best_that_leaves_each_stretch_enough_to_quote(days, most):
    subjects, posts, quotes = zip(*days, strict=True)
    totals = np.eye(3, dtype=np.float32)[list(subjects)] * np.array(posts)[:, None]

    def likeness(runs):
        return sum((totals[list(run)].sum(axis=0) ** 2).sum() / sum(posts[day] for day in run) for run in runs)

    cuts = (cut for count in range(1, most) for cut in combinations(range(1, len(days)), count))
    options = [[range(*ends) for ends in pairwise((0, *cut, len(days)))] for cut in cuts]
    options = [runs for runs in options if all(sum(quotes[day] for day in run) >= 4 for run in runs)]
    found = cut_into_stretches(totals, posts, quotes, most)
    assert [day for run in found for day in run] == list(range(len(days)))
    assert len(found) == max(map(len, options), default=1)
    assert all(likeness(found) >= likeness(runs) - 1e-3 for runs in options if len(runs) == len(found))


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)))
def test_the_period_due_is_the_last_whole_one(today):
    monday, sunday = last_period(today, "weekly")
    assert (monday.weekday(), (sunday - monday).days, 1 <= (today - sunday).days <= 7) == (0, 6, True)
    first, last = last_period(today, "monthly")
    assert (first, last + timedelta(days=1)) == (last.replace(day=1), today.replace(day=1))
