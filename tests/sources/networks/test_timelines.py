"""What a fetch from X puts in the raw file."""

import itertools
from datetime import timedelta

import pytest
from tests.sources.networks.desk import Desk, at, fill
from tests.sources.networks.loopback import Answer

from xbook.errors import InputError, TransientError
from xbook.posts import Embedded
from xbook.stages.analyze import analyze_account

both_vocabularies = pytest.mark.parametrize("vocabulary", ["new", "old"])


def ids(raw):
    return [post.post_id for post in raw.posts]


def test_the_window_includes_its_start_and_not_its_end(x, desk):
    _, first, last, _ = (x.post("ana", at(minute), "Words") for minute in (-1, 0, 1439, 1440))
    desk.plan("ana")
    raw = desk.scrape("ana")
    assert (raw.status, raw.source, ids(raw)) == ("ok", "x", [first.id, last.id])
    assert (raw.profile.network_id, raw.profile.follower_count) == (x.user("ana").id, 12)


def test_a_first_page_with_no_data_and_short_pages_are_followed(x, desk):
    posts = fill(x, "ana", 9)
    x.page_sizes = itertools.cycle([0, 2, 0, 0, 3])
    desk.plan("ana")
    assert ids(desk.scrape("ana")) == [post.id for post in posts]


@both_vocabularies
def test_a_long_post_is_read_to_its_end(x, desk, vocabulary):
    x.vocabulary = vocabulary
    text = f"I used to back the bill, {'and said so often, ' * 16}but now oppose it. 🎉 R&D https://example.org/a?b=1"
    x.post("ana", at(1), text)
    desk.plan("ana")
    assert desk.scrape("ana").posts[0].text == text


@both_vocabularies
def test_a_repost_brings_the_whole_original_and_the_post_that_it_quotes(x, desk, vocabulary):
    x.vocabulary = vocabulary
    quoted = x.post("cy", at(-90), "The figures are out.")
    original = x.post("bo", at(-60), f"{'Read this. ' * 10}Full report at https://example.org/report", quoted=quoted)
    x.post("ana", at(1), retweeted=original)
    desk.plan("ana")
    [repost] = desk.scrape("ana").posts
    inner = Embedded(post_id=quoted.id, handle="cy", text=quoted.text)
    assert (repost.kind, repost.text) == ("repost", "")
    assert repost.embedded == Embedded(post_id=original.id, handle="bo", text=original.text, quoted=inner)


def test_a_refusal_of_a_quoted_post_does_not_cost_the_account_its_own(x, desk, caplog):
    x.post("ana", at(1), retweeted=x.post("bo", at(-5), "Look", quoted=x.post("cy", at(-9), "The figures")))
    gone = Answer(404, {"type": "https://api.x.com/2/problems/resource-not-found"})
    x.interfere = lambda request: request.path == "/2/tweets" and gone
    desk.plan("ana")
    raw = desk.scrape("ana")
    assert (raw.status, raw.posts[0].embedded.text) == ("ok", "Look")
    assert "reposts quote are missing" in caplog.text


@both_vocabularies
def test_a_reply_to_a_deleted_post_is_kept_with_its_parent_marked(x, desk, vocabulary):
    x.vocabulary = vocabulary
    parent = x.tweets.pop(x.post("bo", at(0), "Gone").id)
    x.post("ana", at(1), "@bo I disagree", replied_to=parent)
    desk.plan("ana")
    raw = desk.scrape("ana")
    assert raw.status == "ok"
    assert raw.posts[0].parent == Embedded(post_id=parent.id, handle="bo", unavailable=True)


def test_an_edited_post_is_kept_once_as_its_latest_version(x, desk):
    first, edit = x.post("ana", at(1), "Frist"), x.post("ana", at(2), "First")
    edit.earlier_ids = (first.id,)
    x.page_sizes = itertools.repeat(1)
    desk.plan("ana")
    assert [(post.post_id, post.text) for post in desk.scrape("ana").posts] == [(first.id, "First")]


def test_profiles_are_looked_up_a_hundred_at_a_time(x, desk):
    handles = [x.user(f"user{number}").handle for number in range(150)]
    desk.plan(*handles)
    for handle in (handles[0], handles[99], handles[100], handles[149]):
        assert desk.scrape(handle).status == "quiet"
    lookups = [request.query["usernames"].split(",") for request in x.requests if request.path == "/2/users/by"]
    assert list(map(len, lookups)) == [100, 50]


@pytest.mark.parametrize(
    ("handle", "state", "status", "reason"),
    [
        ("bo", "protected", "private", "ACCOUNT_PRIVATE: The account is protected"),
        ("bo", "suspended", "not_found", "NOT_FOUND: The account is suspended"),
        ("nobody", "public", "not_found", "NOT_FOUND: X has no such account"),
        ("far_too_long_for_a_handle", "public", "not_found", "at most 15"),
    ],
)
def test_an_account_that_cannot_be_read_costs_the_others_nothing(x, desk, handle, state, status, reason):
    fill(x, "ana", 1)
    x.user("bo").state = state
    desk.plan("ana", handle)
    assert [desk.scrape(each).status for each in ("ana", handle)] == ["ok", status]
    assert reason in desk.fetch(handle).reason
    assert len(x.timeline_requests("bo")) == (state == "protected")
    assert not desk.clock.slept


@pytest.mark.parametrize("state", ["protected", "suspended"])
def test_a_clear_reads_an_account_that_has_come_back(x, desk, state):
    fill(x, "ana", 2)
    x.user("ana").state = state
    desk.plan("ana")
    assert not desk.scrape("ana").posts
    x.user("ana").state = "public"
    assert len(desk.scrape("ana", clearing=1).posts) == 2


@pytest.mark.parametrize("body", [{}, {"errors": [{"title": "Internal Error", "type": "internal-error"}]}, b"<html>"])
def test_a_broken_reply_does_not_pass_for_a_quiet_day(x, desk, body):
    x.user("ana")
    x.interfere = lambda request: request.path.endswith("/tweets") and Answer(200, body)
    desk.plan("ana")
    with pytest.raises(TransientError, match="X sent a reply"):
        desk.scrape("ana")


def test_a_post_that_cannot_be_read_makes_the_account_partial(x, desk):
    def damage(request):
        answer = x.answer(request)
        if request.path.endswith("/tweets"):
            answer.body["data"][0].pop("created_at", None)
        return answer

    fill(x, "ana", 3)
    x.interfere = damage
    desk.plan("ana")
    raw = desk.scrape("ana")
    assert (raw.status, len(raw.posts)) == ("partial", 2)


@pytest.mark.parametrize(("newer", "status", "found"), [(3100, "ok", 10), (3195, "partial", 5), (3200, "partial", 0)])
def test_a_window_past_the_depth_of_a_timeline_is_partial(x, desk, newer, status, found):
    for minute in [*range(-200, 0), *range(10), *range(2000, 2000 + newer)]:
        x.post("ana", at(minute), "Words")
    desk.plan("ana")
    raw = desk.scrape("ana")
    assert (raw.status, len(raw.posts)) == (status, found)
    assert ("3,200" in (desk.fetch("ana").reason or "")) == (status == "partial")
    x.requests.clear()
    assert desk.scrape("ana", clearing=1) == raw
    assert not x.requests


def test_a_daily_run_pays_for_no_check_of_the_depth(x, desk):
    for minute in range(-3300, 3):
        x.post("ana", at(minute), "Words")
    desk.plan("ana")
    desk.clock.moment = at(1445)
    assert desk.scrape("ana", clearing=1).status == "ok"
    assert len(x.timeline_requests()) == 1


def test_an_account_is_followed_through_a_change_of_handle(x, store, clock, caplog):
    desk = Desk(store, clock)
    fill(x, "ana", 1)
    desk.plan("ana")
    desk.scrape("ana")
    analyze_account(desk.store, desk.edition, "ana")
    x.users["ana_b"] = x.users.pop("ana")
    x.users["ana_b"].handle = "ana_b"
    own = x.post("ana_b", at(0) + timedelta(days=1), "Still me")
    x.post("ana", at(0) + timedelta(days=1), "A stranger took the handle")
    desk.edition = "2021-05-03"
    desk.plan("ana")
    assert ids(desk.scrape("ana")) == [own.id]
    assert "@ana is now @ana_b" in caplog.text
    analyze_account(desk.store, desk.edition, "ana")
    assert desk.store.db.column("SELECT handle FROM xbook.posts") == ["ana_b", "ana_b"]

    desk.edition = "2021-05-04"
    desk.plan("ana", "ana_b")
    with pytest.raises(InputError, match="Remove @ana"):
        desk.scrape("ana")


def test_an_id_in_the_config_decides_whose_posts_are_read(x, desk):
    fill(x, "ana", 1)
    [wanted] = fill(x, "other", 1)
    desk.plan("ana")
    desk.scrape("ana")
    desk.plan({"handle": "ana", "id": x.user("other").id})
    assert ids(desk.scrape("ana")) == [wanted.id]


def test_a_list_gives_the_accounts_and_is_paid_for_once_an_edition(x, desk):
    x.lists["77"] = ["cy", "ana", "bo"]
    x.page_sizes = itertools.cycle([0, 2])
    fill(x, "bo", 1)
    source = {"x": {"list": "https://x.com/i/lists/77"}}
    plan = desk.plan({"handle": "Cy", "priority": "high"}, **source)
    assert [(each.handle, each.priority) for each in plan.accounts] == [
        ("Cy", "high"),
        ("ana", "medium"),
        ("bo", "medium"),
    ]
    x.requests.clear()
    x.lists["77"].append("dee")
    assert desk.plan(**source).handles == ["ana", "bo", "cy"]
    assert desk.scrape("bo").status == "ok"
    assert x.requests == x.timeline_requests("bo")


@pytest.mark.parametrize(("members", "message"), [(None, "no such list"), (0, "no members"), (1001, "limit of 1,000")])
def test_a_list_that_cannot_be_followed_is_refused(x, desk, members, message):
    if members is not None:
        x.lists["77"] = [f"user{number}" for number in range(members)]
    with pytest.raises(InputError, match=message):
        desk.plan(x={"list": "77"})


@pytest.mark.parametrize("always", ["", "created_at,author_id,referenced_tweets"])
def test_a_server_that_ignores_the_new_names_is_asked_in_the_old_at_the_cost_of_one_page(x, desk, always):
    def ignore(request):
        if request.query.pop("post.fields", None):
            request.query.update({"tweet.fields": always, "expansions": "author_id"})

    x.vocabulary, x.interfere = "old", ignore
    original = x.post("cy", at(-60), "Read all of this. " * 20 + "End")
    for handle in ("ana", "bo"):
        x.post(handle, at(1), retweeted=original)
    desk.plan("ana", "bo")
    for raw in map(desk.scrape, ("ana", "bo")):
        assert (raw.status, raw.posts[0].embedded.text) == ("ok", original.text)
    assert len(x.timeline_requests()) == 3


def test_accounts_are_still_followed_by_id_where_only_handles_can_be_looked_up(x, desk):
    [own], [wanted] = fill(x, "ana", 1), fill(x, "other", 1)
    fill(x, "bo", 1)
    x.interfere = lambda request: request.path == "/2/users" and Answer(404, {"title": "Not Found"})
    desk.plan({"handle": "ana", "id": x.user("ana").id}, {"handle": "bo", "id": x.user("other").id})
    ana, bo = desk.scrape("ana"), desk.scrape("bo")
    assert (ids(ana), ana.profile.follower_count) == ([own.id], 12)
    assert (ids(bo), bo.status) == ([wanted.id], "ok")


def test_an_account_with_no_count_and_no_older_posts_is_not_partial(x, desk):
    def without_counts(request):
        answer = x.answer(request)
        if request.path == "/2/users/by":
            del answer.body["data"][0]["public_metrics"]
        return answer

    fill(x, "ana", 2)
    x.interfere = without_counts
    desk.plan("ana")
    desk.clock.moment = at(0) + timedelta(days=30)
    assert desk.scrape("ana", clearing=1).status == "ok"
