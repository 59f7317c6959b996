"""Targets, tombstones, and the cutting of prose and records."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.feeds import post

from xbook.book.edition import Evaluation
from xbook.book.short import Part
from xbook.book.text import BlockQuote, Citation, Heading, Mention, Paragraph, Quote, compose, joined, plain
from xbook.errors import InputError
from xbook.memory.tombstones import Tombstones, copy_mark, handle_mark
from xbook.posts import Embedded, Record
from xbook.upkeep.forgetting import Target, parse_target
from xbook.upkeep.forgetting.prose import Cutter
from xbook.upkeep.forgetting.removal import Removal
from xbook.upkeep.forgetting.scrubbing import Scrubber
from xbook.upkeep.forgetting.wording import Wording

SECRET = "The quince trees behind my shed were stolen overnight, and the police say that it happens all the time."
GONE = Tombstones(frozenset({"7"}), frozenset({handle_mark("Ana"), copy_mark("cy", SECRET)}))
REMOVAL = Removal(GONE, [], {}, {"8"}, set(), Wording([SECRET], ["The police say nothing."]))


def test_each_way_to_name_a_target(sample_store):
    named = {
        "123": Target("post", "123"),
        "x.com/ana/status/123?s=20": Target("post", "123"),
        "https://mobile.twitter.com/i/web/status/123/photo/1": Target("post", "123"),
        "https://bsky.app/profile/did:plc:abc/post/3k": Target("post", "at://did:plc:abc/app.bsky.feed.post/3k"),
        "@123": Target("account", "123"),
        "https://x.com/Ana/": Target("account", "Ana"),
        "https://bsky.app/profile/ana.bsky.social": Target("account", "ana.bsky.social"),
        "skerrow_bakes": Target("account", "skerrow_bakes"),
    }
    assert {text: parse_target(sample_store.db, text) for text in named} == named
    assert parse_target(sample_store.db, "123", "account") == Target("account", "123")
    refused = [
        ("nobody", None, "--post or --account"),
        ("https://example.org/what", None, "neither a post nor an account"),
        ("https://bsky.app/profile/ana.bsky.social/post/3k", None, "at://"),
        ("https://x.com/ana/status/123", "account", "is a post"),
        ("https://x.com/ana", "post", "Give its id"),
        ("", "post", "not a post's id"),
    ]
    for text, kind, advice in refused:
        with pytest.raises(InputError, match=advice):
            parse_target(sample_store.db, text, kind)


def test_one_bad_target_stops_them_all(store, xbook):
    assert xbook(store, "forget").exit_code == xbook(store, "forget", "123", "@not a handle").exit_code == 2
    assert store.db.value("SELECT count(*) FROM forgotten_posts") == 0


def test_only_the_forgotten_handle_is_blanked():
    text = ".@ANA's plan, @ana-led, @ana.Then x.com/ana/status/1, but @anabel, @ana.bsky.social, bo@ana.org and Ana"
    assert GONE.masked(text) == text.replace("ANA", "___").replace("ana-", "___-").replace("ana.T", "___.T").replace(
        "/ana/", "/___/"
    )


@given(st.lists(st.sampled_from(["@", "ana", "Ana", "_", ".", "-", " ", "x.com/", "é", "b"])).map("".join))
def test_blanking_keeps_offsets_and_changes_nothing_twice(text):
    masked = GONE.masked(text)
    assert len(masked) == len(text)
    assert GONE.masked(masked) == masked


def test_a_copy_with_no_id_is_known_by_its_author_and_first_words():
    cut = Embedded(handle="CY", text=f"{SECRET[:90]}…")
    assert GONE.cleaned(post("", "bo", kind="repost", embedded=cut)) is None
    nested = post("", "bo", kind="repost", embedded=Embedded(post_id="9", handle="di", text="Look.", quoted=cut))
    assert GONE.cleaned(nested).embedded.quoted == Embedded(handle="CY", unavailable=True)
    other = post("", "bo", kind="repost", embedded=Embedded(handle="di", text=SECRET))
    assert GONE.cleaned(other) == other


def said(handle, frame, post_id):
    return compose(f"{frame}{{cite}}", who=Mention(handle=handle), cite=Citation(post_id=post_id))


def test_a_sentence_goes_with_those_that_lean_on_it():
    line = joined(
        [
            said("bo", "{who} told Dr. Lee of it.", "1"),
            said("cy", "{who} told Dr. Lee more.", "7"),
            said("cy", "It added a warning.", "2"),
            said("di", "{who} mocked what it quoted.", "8"),
            said("ed", "{who} agreed.", "3"),
        ]
    )
    assert plain(Cutter(REMOVAL, by_model=True).line(line)) == "@bo told Dr. Lee of it. @ed agreed."


def test_a_quote_takes_its_lead_in_the_next_ones_and_an_emptied_heading():
    def quoted(post_id):
        return BlockQuote(quote=Quote(post_id=post_id, speaker="bo", text="Words."))

    def lead_in(words):
        return Paragraph(spans=compose(words))

    answer = (lead_in("At noon:"), quoted("7"), lead_in("In answer:"), quoted("1"))
    blocks = (Heading(text="Empty"), quoted("7"), Heading(text="Kept"), *answer, lead_in("Later:"), quoted("2"))
    assert Cutter(REMOVAL, by_model=False).blocks(blocks) == (blocks[2], quoted("1"), *blocks[-2:])


def test_fields_that_the_scrubber_has_never_heard_of_are_scrubbed():
    class Card(Record):
        post_id: str
        about: Embedded | None = None

    class Appendix(Record):
        cards: tuple[Card, ...]
        counts: dict[str, int]
        caption: str | None
        remarks: tuple[str, ...]
        blurbs: tuple[Part, ...]

    appendix = Appendix(
        cards=(Card(post_id="7"), Card(post_id="8", about=Embedded(post_id="7", text=SECRET))),
        counts={"ana": 3, "bo": 1},
        caption=f"As one put it: {SECRET[:40]}",
        remarks=("@ana was busiest.", "So was @bo.", "It rests on post 7."),
        blurbs=(
            Part(spans=said("cy", "{who} lost some trees.", "7")),
            kept := Part(spans=said("bo", "{who} sang.", "1")),
        ),
    )
    assert Scrubber(REMOVAL, read_it=True).scrubbed(appendix) == Appendix(
        cards=(Card(post_id="8", about=Embedded(unavailable=True)),),
        counts={"bo": 1},
        caption=None,
        remarks=("So was @bo.",),
        blurbs=(kept,),
    )


def test_every_score_keeps_a_reason():
    reasons = {"source_accuracy": "A speaker is wrong: @ana.", "insight": "It has three voices."}
    scored = Evaluation(overall=1, passed=True, scores=dict.fromkeys(reasons, 1), reasons=reasons, review_reasons=())
    kept = Scrubber(REMOVAL, read_it=False).scrubbed(scored)
    assert kept.reasons == reasons | {"source_accuracy": "(removed)"}
