"""A draft that waits for review, when something is forgotten."""

from datetime import UTC, datetime
from itertools import count

import pytest
from tests.pipeline import draft_edition
from tests.review.conftest import FIRST
from tests.review.test_page import Host, Tab
from tests.traces import traces

from xbook.errors import XbookError
from xbook.memory.drafts import standing
from xbook.memory.snapshots import current_snapshot, save_snapshot
from xbook.operations.alerts import raise_alerts
from xbook.operations.watching import reviews
from xbook.review.editing import OpenDraft
from xbook.review.verdicts import record_verdict, release
from xbook.upkeep.forgetting import Target, forget
from xbook.upkeep.forgetting.targets import bury


def a_cited_post(store):
    return Target("post", standing(store, FIRST).book.sources[0].post_id)


def test_the_queue_names_a_lost_draft_until_it_is_made_again(held, sample_config, xbook):
    tab, (waiting,) = Tab(Host(held), "ann"), reviews(held)
    forget(held, sample_config, [a_cited_post(held)])
    assert tab.submit("approve") == 400
    (lost,) = reviews(held)
    for shown in (tab.text, tab.client.get("/").text, xbook(held, "review", "list").stdout, lost.line):
        assert f"Edition {FIRST} lost its draft" in shown
    assert draft_edition(held, sample_config, FIRST).state == "held"
    assert reviews(held) == [waiting]


def test_a_forget_that_was_cut_short_lets_nothing_out(held):
    record_verdict(held, FIRST, "approved", "ann")
    bury(held.db, Target("account", standing(held, FIRST).book.sources[0].handle))
    with pytest.raises(XbookError, match="xbook forget"):
        release(held, FIRST)
    assert held.artifacts.keys("books") == []


def test_a_run_that_read_the_post_before_cannot_store_its_outline(held, sample_config):
    snapshot, _, _ = current_snapshot(held.db, FIRST)
    forget(held, sample_config, [a_cited_post(held)])
    with pytest.raises(XbookError, match="forgotten"):
        save_snapshot(held.db, snapshot, "late")


def test_an_edit_that_goes_does_not_become_a_drop(held, sample_config):
    chapters = standing(held, FIRST).book.chapters
    for title in ("On post zebediah", "A plan to argue over", "A plan to quarrel over"):
        OpenDraft(held, FIRST, "ann", None).edit("1.title", title.lower())
    forget(held, sample_config, [Target("post", "zebediah")])
    assert set(traces(held, ["zebediah"])) == {"xbook_store.forgotten_posts"}
    draft = draft_edition(held, sample_config, FIRST)
    assert draft.book.chapters == chapters
    assert "lacks those changes" in draft.reasons[0]


def test_each_new_wait_is_told_of(held, sample_config):
    def alerts():
        sent = []
        raise_alerts(held.db, reviews(held), lambda _, text: not sent.append(text), next(days))
        return ["lost" if "lost its draft" in text else "waits" for text in sent]

    days = (datetime(2019, 3, day, tzinfo=UTC) for day in count(4))
    assert alerts() == ["waits"]
    OpenDraft(held, FIRST, "ann", None).drop(1)
    assert alerts() == []
    record_verdict(held, FIRST, "rejected", "ann")
    OpenDraft(held, FIRST, "bob", None).restore(1)
    assert (alerts(), alerts()) == (["waits"], [])
    for _ in range(2):
        forget(held, sample_config, [a_cited_post(held)])
        assert alerts() == ["lost"]
        draft_edition(held, sample_config, FIRST)
        assert alerts() == ["waits"]
