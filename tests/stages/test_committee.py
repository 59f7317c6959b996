from dataclasses import replace
from threading import Barrier, Event

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.feeds import changed
from tests.pipeline import remember_edition

from xbook.book.credits import credit
from xbook.book.edition import THEME_RANK, Chapter, Suggestion
from xbook.book.snapshot import Debate, History, Position, Story
from xbook.config.committee import Committee
from xbook.memory.drafts import published_book
from xbook.memory.snapshots import current_snapshot
from xbook.stages.synthesize.committee import convene
from xbook.stages.synthesize.scouts import SCOUTS, Dossier, Lead, Proposal

LAST = "2019-03-06"


def lead(theme_id, trend="running", *, swell=None, repeats=0, interests=None, **history):
    story = Story(theme_id=theme_id, name="A story", posts=6, accounts=3, history=History(trend=trend, **history))
    return Lead(story, tuple(f"{theme_id}{letter}" for letter in "abcdef"), interests or {}, repeats, swell)


SIDES = tuple(
    Position(handle=post_id, stance=stance, post_id=post_id)
    for post_id, stance in {"2a": "for", "2b": "against", "2c": "against"}.items()
)
DOSSIER = Dossier(
    leads=(
        lead(1, "growing", swell=3.2),
        lead(2),
        lead(3, "returning", days_away=4),
        lead(4, interests={"ana": ["tides"]}),
        lead(5, "new"),
        lead(6),
    ),
    debates=(Debate(claim_id="c", text="A claim", is_followed=False, positions=SIDES, reversals=()),),
    has_history=True,
)


def backers(decisions):
    return {theme_id: [case.scout for case in decision.suggestions] for theme_id, decision in decisions.items()}


def failing(dossier):
    yield Proposal("Half a report", 1, "it failed later", ("6a",))
    raise RuntimeError("no luck")


def test_each_scout_finds_its_own_kind_of_story_and_raises_it():
    decisions = convene(DOSSIER, Committee())
    assert [(case.scout, case.reasoning) for decision in decisions.values() for case in decision.suggestions] == [
        ("surging", "talk of it has tripled"),
        ("disputed", "it splits the accounts, two to one"),
        ("changed", "it has resurfaced after four days"),
        ("followed", "you follow tides"),
        ("new", "three accounts are on it from its first day"),
        (THEME_RANK, "it still holds the attention of three accounts"),
    ]
    assert [decision.factor > 1 for decision in decisions.values()] == [True] * 5 + [False]


def test_scouts_work_at_the_same_time():
    everyone = Barrier(len(SCOUTS))

    def meeting(scout):
        return lambda dossier: (everyone.wait(30), scout(dossier))[1]

    scouts = {name: meeting(scout) for name, scout in SCOUTS.items()}
    assert convene(DOSSIER, Committee(timeout_seconds=60), scouts) == convene(DOSSIER, Committee())


@pytest.mark.parametrize("name", SCOUTS)
def test_a_failed_scout_costs_only_its_own_proposals(name, caplog):
    without = convene(DOSSIER, Committee.model_validate({"weights": {name: 0}}))
    assert convene(DOSSIER, Committee(), SCOUTS | {name: failing}) == without != convene(DOSSIER, Committee())
    assert f"The {name} scout failed" in caplog.text


def test_a_scout_that_hangs_is_not_waited_for(caplog):
    over = Event()
    scouts = {"new": lambda dossier: over.wait() and [], "surging": SCOUTS["surging"]}
    try:
        found = backers(convene(DOSSIER, Committee(timeout_seconds=1), scouts))
    finally:
        over.set()
    assert (found[1], found[5]) == (["surging"], [THEME_RANK])
    assert "The new scout passed committee.timeout_seconds" in caplog.text


def test_when_all_fail_theme_rank_serves():
    dossier = replace(DOSSIER, leads=(*DOSSIER.leads, lead(7, repeats=1)))
    decisions = convene(dossier, Committee(), dict.fromkeys(SCOUTS, failing))
    assert {decision.factor for decision in decisions.values()} == {1}
    assert list(backers(decisions).values()) == [[THEME_RANK]] * 7


def test_proposals_merge_by_their_evidence_and_a_scout_counts_once():
    best = Proposal("One title", 0.9, "it is best", ("6a", "6b", "1a"))
    others = [Proposal("Another", 0.2, "it is less", ("6c",)), Proposal("Astray", 1, "it is nowhere", ("9z",))]
    second = {"changed": lambda _: [Proposal("A third", 0.5, "it is second", ("6d",))]}
    decisions = convene(DOSSIER, Committee(), {"new": lambda _: [*others, best]} | second)
    assert [case.reasoning for case in decisions[6].suggestions] == ["it is best", "it is second"]
    assert decisions == convene(DOSSIER, Committee(), {"new": lambda _: [best]} | second)


@given(st.sampled_from(list(SCOUTS)), st.floats(0, 99))
def test_a_higher_weight_raises_that_scouts_story_and_no_other(name, weight):
    low, high = (convene(DOSSIER, Committee.model_validate({"weights": {name: w}})) for w in (weight, weight + 1))
    own = list(SCOUTS).index(name) + 1
    assert high[own].factor > low[own].factor
    assert all(high[theme_id] == low[theme_id] for theme_id in high if theme_id != own)


def test_a_repeated_story_drops_unless_it_has_news():
    leads = (lead(1, repeats=0.8), lead(2, repeats=0.1), lead(3, repeats=0.8, joined=("ana",)))
    stale, fresh, joined = convene(Dossier(leads, (), has_history=True), Committee()).values()
    assert stale.factor < fresh.factor < joined.factor
    assert "little that is new" in stale.suggestions[0].reasoning


def test_a_weight_in_the_config_reorders_a_book(sample_store, sample_config):
    remember_edition(sample_store, changed(sample_config, committee={"weights": {"disputed": 50}}), LAST)
    first = current_snapshot(sample_store.db, LAST)[0].outline.chapters[0]
    assert first.proposals[0].scout == "disputed"
    assert first.theme_id != published_book(sample_store.db, LAST).chapters[0].theme_id


def test_a_story_told_again_in_the_same_words_drops_in_rank(sample_store, sample_rows, config_reading):
    told = [row for row in sample_rows if row["posted_at"] >= "2019-03-05T06"]
    later = {"2019-03-05": "2019-03-06", "2019-03-06": "2019-03-07"}
    again = [
        {
            "post_id": f"again-{number}",
            "handle": row["handle"],
            "text": row.get("text") or "",
            "posted_at": later[row["posted_at"][:10]] + row["posted_at"][10:],
        }
        for number, row in enumerate(told)
        if row.get("text")
    ]
    remember_edition(sample_store, config_reading([*sample_rows, *again]), "2019-03-07")
    before, after = (current_snapshot(sample_store.db, day)[0].outline for day in (LAST, "2019-03-07"))
    theme_id = before.chapters[0].theme_id
    assert after.story_weights[theme_id] < 0.6 * before.story_weights[theme_id]


def test_every_chapter_says_who_suggested_it_in_its_own_words(sample_store, markdown):
    chapters = published_book(sample_store.db, LAST).chapters
    lines = [credit(chapter, chapters) for chapter in chapters]
    assert all(line and line in markdown(sample_store, LAST) for line in lines)
    assert len(set(lines)) == len(lines)


def test_seven_chapters_with_one_reason_share_no_frame_and_a_later_part_points_back():
    case = Suggestion(scout="new", reasoning="it is a fresh subject")
    chapters = [
        Chapter(number=number, title="A", theme_id=min(number, 7), summary=(), blocks=(), proposals=(case,))
        for number in range(1, 9)
    ]
    *whole, part = (credit(chapter, chapters).lower() for chapter in chapters)
    assert len(set(whole)) == 7
    assert all("the novelty scout" in line and case.reasoning in line for line in whole)
    assert ("the novelty scout" in part, case.reasoning in part) == (True, False)


def test_one_accounts_burst_is_no_surge(sample_store, sample_rows, config_reading):
    def walrus_scouts(rows):
        remember_edition(sample_store, config_reading(rows), LAST)
        snapshot = current_snapshot(sample_store.db, LAST)[0]
        plan = next(plan for plan in snapshot.outline.chapters if "walrus" in plan.title)
        assert snapshot.story(plan.theme_id).history.trend == "growing"
        return [case.scout for case in plan.proposals]

    told = [row for row in sample_rows if row["posted_at"] >= "2019-03-05T06" and "walrus" in (row.get("text") or "")]
    burst = [
        {"post_id": f"burst-{number}", "handle": "skerrow_birder", "text": row["text"], "posted_at": row["posted_at"]}
        for number, row in enumerate(told)
    ]
    assert "surging" in walrus_scouts(sample_rows)
    assert "surging" not in walrus_scouts([*sample_rows, *burst])
