"""Rate limits, outages, the cutoff and the circuit breaker."""

import itertools
import threading
from datetime import timedelta

import pytest
from tests.sources.networks.desk import at, fill
from tests.sources.networks.loopback import Answer
from tests.x_server import TOKEN, UNAVAILABLE

from xbook.errors import InputError, TransientError
from xbook.memory.analyses import load_failures
from xbook.sources.fetching import http
from xbook.sources.fetching.failures import ComeBackLater, FetchStopped, Outage, RateLimited
from xbook.sources.fetching.requester import TRIES

HANDLES = ("ana", "bo", "cy", "dee", "eli")


def on_timelines(x, *answers, then=None):
    """Each timeline request takes the next answer, where None is the usual one."""
    queue = itertools.chain(answers, itertools.repeat(then))
    x.interfere = lambda request: request in x.timeline_requests() and next(queue)


@pytest.fixture(autouse=True)
def planned(x, desk):
    for handle in HANDLES:
        fill(x, handle, 4)
    x.page_sizes = itertools.repeat(2)
    desk.plan(*HANDLES)


def test_a_brief_rate_limit_is_slept_through(x, desk):
    on_timelines(x, x.rate_limit(3))
    assert desk.scrape("ana", can_reschedule=True).status == "ok"
    assert 2 <= sum(desk.clock.slept) <= 4


def test_a_long_wait_frees_the_worker_and_holds_the_other_tasks_back(x, desk):
    on_timelines(x, None, x.rate_limit(600))
    for handle in ("ana", "bo"):
        with pytest.raises(RateLimited) as limit:
            desk.scrape(handle, can_reschedule=True)
        assert (desk.fetch(handle).status, desk.fetch(handle).retry_at) == ("waiting", limit.value.at)
        assert 599 <= limit.value.wait_seconds <= 601
    assert len(x.timeline_requests()) == 2
    assert not (desk.clock.slept or desk.raw("ana") or load_failures(desk.store.db, desk.edition))
    desk.clock.moment = limit.value.at
    assert len(desk.scrape("ana", can_reschedule=True).posts) == 4
    assert len(x.timeline_requests()) == 3
    assert desk.fetch("ana").retry_at is None


def test_a_limit_that_a_reply_says_is_used_up_is_not_run_into(x, desk):
    def last_allowed(request):
        return request in x.timeline_requests() and Answer(200, x.answer(request).body, x.rate_limit(600).headers)

    x.interfere = last_allowed
    with pytest.raises(RateLimited):
        desk.scrape("ana", can_reschedule=True)
    assert len(x.timeline_requests()) == 1


def test_without_a_scheduler_a_long_wait_leaves_accounts_incomplete_until_they_are_cleared(x, desk, caplog):
    on_timelines(x, None, x.rate_limit(900))
    assert [(raw.status, len(raw.posts)) for raw in map(desk.scrape, ("ana", "bo"))] == [
        ("partial", 2),
        ("rate_limited", 0),
    ]
    assert 899 <= desk.fetch("bo").wait_seconds <= 901
    assert "RATE_LIMITED" in caplog.text and f"The wait is {desk.fetch('bo').wait_seconds} seconds" in caplog.text
    assert not desk.clock.slept
    desk.clock.moment += timedelta(hours=5)
    assert [len(desk.scrape(handle, clearing=1).posts) for handle in ("ana", "bo")] == [4, 4]
    assert len(x.timeline_requests("ana")) == 3


@pytest.mark.parametrize("headers", [{}, {"x-rate-limit-reset": 5}, {"retry-after": 0}, {"x-rate-limit-reset": "soon"}])
def test_a_limit_that_never_lifts_is_not_spun_on(x, desk, headers):
    on_timelines(x, then=Answer(429, b"", headers))
    assert desk.scrape("ana").status == "rate_limited"
    assert len(x.timeline_requests()) == TRIES
    assert 3 <= sum(desk.clock.slept) <= 10


def test_waits_end_at_the_cutoff_and_a_clear_hours_later_gets_its_own(x, desk):
    def waits_taken(**turn):
        for taken in range(10):
            try:
                assert desk.scrape("ana", can_reschedule=True, **turn).status == "rate_limited"
                return taken
            except RateLimited as limit:
                desk.clock.moment = limit.at
        pytest.fail("it never stopped waiting")

    x.interfere = lambda request: request in x.timeline_requests() and x.rate_limit(1000)
    assert waits_taken() == 2
    desk.clock.moment += timedelta(hours=5)
    assert waits_taken(clearing=1) == 2


def test_a_slow_timeline_is_cut_off(x, desk):
    x.interfere = lambda request: desk.clock.sleep(46 * 60) if request in x.timeline_requests() else None
    raw = desk.scrape("ana", can_reschedule=True)
    assert (raw.status, len(raw.posts)) == ("partial", 2)
    assert "cutoff" in desk.fetch("ana").reason


def test_a_task_that_starts_after_the_cutoff_tries_but_does_not_wait(x, desk):
    desk.clock.moment += timedelta(hours=2)
    assert desk.scrape("ana", can_reschedule=True).status == "ok"
    on_timelines(x, x.rate_limit(120))
    assert desk.scrape("bo", can_reschedule=True).status == "rate_limited"


def test_fetching_starts_once_the_window_has_been_closed_for_thirty_seconds(x, desk):
    desk.clock.moment = at(1440) + timedelta(seconds=2)
    with pytest.raises(ComeBackLater) as wait:
        desk.scrape("ana", can_reschedule=True)
    assert wait.value.at == at(1440) + timedelta(seconds=30)
    assert not x.requests
    assert desk.scrape("ana").status == "ok"
    assert desk.clock.slept == [28]


def test_without_a_scheduler_an_open_window_is_refused(x, desk):
    desk.clock.moment = at(1400)
    with pytest.raises(InputError, match="cannot be fetched yet"):
        desk.scrape("ana")


def test_fetching_is_spread_with_the_highest_priority_first(desk):
    desk.plan("ana", "bo", {"handle": "cy", "priority": "high"}, spread_minutes=30)
    began = desk.store.db.value("SELECT started_at FROM runs")
    for handle, minutes in (("ana", 10), ("bo", 20)):
        with pytest.raises(ComeBackLater) as wait:
            desk.scrape(handle, can_reschedule=True)
        assert wait.value.at == began + timedelta(minutes=minutes)
    desk.clock.moment = began
    assert desk.scrape("cy", can_reschedule=True).status == "ok"
    assert desk.scrape("ana", can_reschedule=True, clearing=1).status == "ok"
    assert desk.scrape("bo").status == "ok"


def test_a_timeline_that_always_answers_503_fails_alone_and_is_whole_on_the_rerun(x, desk):
    x.interfere = lambda request: request in x.timeline_requests("ana") and UNAVAILABLE
    for _ in range(3):
        with pytest.raises(TransientError, match="@ana, page 1 of edition 2021-05-02: X answered 503"):
            desk.scrape("ana", can_reschedule=True)
    assert len(x.timeline_requests("ana")) == 3 * TRIES
    assert len(set(desk.clock.slept)) == len(desk.clock.slept), "the backoff has no jitter"
    assert desk.fetch("ana").status == "failed"
    desk.clock.slept.clear()
    assert desk.scrape("bo", can_reschedule=True).status == "ok"
    assert not desk.clock.slept
    x.interfere = lambda request: None
    assert len(desk.scrape("ana", clearing=1).posts) == 4
    assert not load_failures(desk.store.db, desk.edition)


def test_an_outage_opens_the_breaker_for_all_and_a_success_closes_it(x, desk):
    on_timelines(x, then=UNAVAILABLE)
    for handle in HANDLES[:4]:
        with pytest.raises(Outage):
            desk.scrape(handle, can_reschedule=True)
    on_timelines(x)
    desk.clock.slept.clear()
    assert desk.scrape("eli").status == "ok"
    assert desk.scrape("ana").status == "ok"
    assert desk.clock.slept == [10]


def test_accounts_behind_a_lasting_outage_fail_unasked(x, desk):
    handles = [x.user(f"user{number}").handle for number in range(9)]
    desk.plan(*handles)
    on_timelines(x, then=UNAVAILABLE)
    for handle in handles:
        with pytest.raises(Outage):
            desk.scrape(handle)
    assert [bool(x.timeline_requests(handle)) for handle in handles] == [True] * 6 + [False] * 3


def test_a_request_that_hangs_or_breaks_off_is_tried_again(x, desk, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.5)
    released = threading.Event()
    on_timelines(x, Answer(200, {"data": []}, midway=released.wait), Answer(200, {"data": []}, midway=lambda: None))
    try:
        assert len(desk.scrape("ana").posts) == 4
    finally:
        released.set()


@pytest.mark.parametrize(
    ("status", "body", "name"),
    [
        (401, {"title": "Unauthorized", "type": "about:blank"}, "refused the token"),
        (
            402,
            {"title": "Payment Required", "type": "https://api.x.com/2/problems/credits-depleted"},
            "CreditsDepleted",
        ),
        (403, {"title": "SpendCapReached", "reset_date": "2021-06-01"}, "SpendCapReached.*2021-06-01"),
        (
            403,
            {"type": "https://api.twitter.com/2/problems/client-forbidden", "detail": f"Not {TOKEN}"},
            "Not \\*\\*\\*",
        ),
        (429, {"title": "UsageCapExceeded", "period": "Monthly"}, "monthly usage cap"),
        (429, {"errors": [{"type": "https://api.x.com/2/problems/usage-capped"}]}, "UsageCapExceeded"),
    ],
)
def test_a_wrong_token_or_a_spent_cap_stops_every_task_at_once_until_one_is_cleared(x, desk, status, body, name):
    on_timelines(x, None, then=Answer(status, body))
    for handle in HANDLES:
        with pytest.raises(FetchStopped, match=name) as stop:
            desk.scrape(handle, can_reschedule=True)
        assert not isinstance(stop.value, TransientError)
    assert len(x.timeline_requests()) == 2
    assert not desk.clock.slept
    on_timelines(x)
    assert len(desk.scrape("ana", clearing=1).posts) == 4
    assert len(x.timeline_requests()) == 3


def test_a_new_run_does_not_inherit_a_stop(x, desk, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(FetchStopped):
        patch.setenv("X_BEARER_TOKEN", "wrong")
        desk.scrape("ana")
    desk.run_id = "second"
    desk.plan(*HANDLES)
    assert desk.scrape("bo").status == "ok"
