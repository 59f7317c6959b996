"""Checkpoints, refetching, the ceiling and the cost."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from tests.sources.networks.desk import Desk, at, fill
from tests.sources.networks.loopback import FakeClock
from tests.x_server import UNAVAILABLE

from xbook.errors import TransientError
from xbook.sources.fetching.checkpoints import expire
from xbook.storage.artifacts import raw_key
from xbook.storage.database import Database
from xbook.storage.store import Store


def billed_posts(x):
    bodies = [request.answer.body for request in x.timeline_requests() if request.answer.status == 200]
    return sum(len(body.get("data", [])) + len(body.get("includes", {}).get("posts", [])) for body in bodies)


def interrupted(x, desk, answer=UNAVAILABLE, **options):
    """Reads ana's first page only."""
    x.interfere = lambda request: "pagination_token" in request.query and answer
    try:
        return desk.scrape("ana", **options)
    except TransientError:
        return None
    finally:
        x.interfere = lambda request: None


@pytest.fixture
def six_posts(x, desk):
    x.page_sizes = itertools.repeat(2)
    desk.plan("ana")
    return fill(x, "ana", 6)


def test_a_retry_resumes_and_the_checkpoint_goes_once_the_raw_file_is_whole(x, desk, six_posts):
    interrupted(x, desk)
    assert desk.checkpointed() == 2
    assert len(desk.scrape("ana").posts) == billed_posts(x) == 6
    assert desk.checkpointed() == 0


def test_a_checkpoint_names_every_post_whose_words_it_holds(x, desk, six_posts):
    quoted, parent = x.post("bo", at(-9), "Quoted"), x.post("cy", at(-8), "Answered")
    own = x.post("ana", at(1439), "Both", quoted=quoted, replied_to=parent)
    interrupted(x, desk)
    named = desk.store.db.value("SELECT post_ids FROM fetched_posts WHERE post_id = %s", [own.id])
    assert named == [own.id, quoted.id, parent.id]


def test_a_page_token_that_went_stale_resumes_by_time(x, desk, six_posts):
    interrupted(x, desk)
    desk.store.db.execute("""UPDATE fetches SET cursor = replace(cursor, '"token":"', '"token":"stale')""")
    assert len(desk.scrape("ana", clearing=1).posts) == 6
    assert billed_posts(x) == 7


def test_neither_a_clear_nor_a_new_run_pays_twice(x, desk, six_posts):
    raw = desk.scrape("ana")
    x.requests.clear()
    assert desk.scrape("ana", clearing=1) == raw
    desk.run_id = "second"
    desk.plan("ana")
    assert desk.scrape("ana") == raw
    desk.store.db.execute("DELETE FROM fetches")
    assert desk.scrape("ana") == raw
    assert not x.requests


def test_a_lost_raw_file_is_fetched_again(desk, six_posts):
    raw = desk.scrape("ana")
    desk.store.artifacts.delete(raw_key("ana", desk.edition))
    assert desk.scrape("ana", clearing=1) == raw


def test_refetch_pays_again_once_a_run(x, desk, six_posts):
    desk.scrape("ana")
    del x.tweets[six_posts[0].id]
    desk.run_id = "second"
    desk.plan("ana")
    interrupted(x, desk, refetch=True)
    for clearing in (0, 1):
        assert len(desk.scrape("ana", refetch=True, clearing=clearing).posts) == 5
    assert billed_posts(x) == 6 + 5
    assert desk.store.db.value("SELECT requests FROM xbook.source_costs WHERE operation = 'profiles'") == 2


def test_a_refetch_that_falls_short_leaves_the_whole_raw_file(x, desk, six_posts):
    raw = desk.scrape("ana")
    desk.run_id = "second"
    assert interrupted(x, desk, x.rate_limit(900), refetch=True) == raw


def test_expiry_removes_the_text_and_the_next_fetch_skips_nothing(x, desk, six_posts):
    interrupted(x, desk, x.rate_limit(900))
    expire(desk.store.db, ["2021-05-01"])
    assert desk.checkpointed() == 2
    expire(desk.store.db, [desk.edition])
    assert desk.checkpointed() == desk.store.db.value("SELECT count(*) FROM profile_lookups") == 0
    desk.clock.moment += timedelta(days=1)
    assert len(desk.scrape("ana", clearing=1).posts) == 6


def test_the_cost_counts_posts_the_posts_they_refer_to_and_profiles(x, desk):
    x.post("ana", at(1), "Look", quoted=x.post("bo", at(-5), "Quoted"))
    desk.plan("ana", x={"price_per_post": "0.25"})
    desk.scrape("ana")
    select = "SELECT operation, requests, posts_read, users_read, cost_usd FROM xbook.source_costs ORDER BY 1"
    assert desk.store.db.rows(select) == [
        ("profiles", 1, 0, 1, Decimal("0.01")),
        ("timeline", 1, 2, 1, Decimal("0.51")),
    ]


def test_an_account_past_the_ceiling_is_partial_until_it_is_raised(x, desk):
    fill(x, "ana", 80)
    desk.plan("ana", x={"max_posts_per_edition": 60})
    raw = desk.scrape("ana")
    assert raw.status == "partial"
    assert 45 < len(raw.posts) <= 60
    assert "max_posts_per_edition" in desk.fetch("ana").reason
    desk.plan("ana")
    assert len(desk.scrape("ana", clearing=1).posts) == billed_posts(x) == 80


def test_the_ceiling_holds_across_tasks_whose_requests_overlap(x, desk, new_store):
    handles = ["ana", "bo", "cy", "dee"]
    for handle, minute in itertools.product(handles, range(100)):
        others = {kind: x.post("other", at(-1), "Older") for kind in ("quoted", "replied_to")}
        x.post(handle, at(minute), "Words", **others)
    desk.plan(*handles, x={"max_posts_per_edition": 700})
    # No page is answered until three are under way, which would be 900 posts if each took all that it wanted.
    under_way, arrivals = threading.Barrier(3, timeout=60), itertools.count()

    def overlap(request):
        if request.path.endswith("/tweets") and next(arrivals) < 3:
            under_way.wait()

    def scrape(handle):
        with closing(Database({"dsn": new_store.url_of(desk.store)})) as db:
            return Desk(Store(db, desk.store.artifacts), FakeClock()).scrape(handle).status

    x.interfere = overlap
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(scrape, handles)) == ["ok", "ok", "partial", "partial"]
    assert 685 < billed_posts(x) <= 700
    assert desk.store.db.value("SELECT sum(posts_read) FROM xbook.source_costs") == billed_posts(x)
    assert sum(request.path == "/2/users/by" for request in x.requests) == 1
