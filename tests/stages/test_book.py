"""What the extractive engine writes."""

import json
import re
from collections import Counter

import pytest
from tests.feeds import EDITION, changed, config_for, post, write_posts
from tests.pipeline import draft_edition, make_edition, remember_edition

from xbook.book.text import BlockQuote, Bullets, Figure, Paragraph, Words, plain, quotes_in
from xbook.memory.analyses import load_account_days
from xbook.memory.drafts import published_book
from xbook.memory.snapshots import current_snapshot, material_for
from xbook.memory.threads import find_threads
from xbook.posts import Embedded
from xbook.stages.edit.extractive import revise
from xbook.stages.evaluate import cited_vectors
from xbook.stages.evaluate.rubric import WEIGHTS, score_book

FIRST, SECOND, LAST = "2019-03-04", "2019-03-05", "2019-03-06"


def test_the_parts_come_in_order(sample_store, markdown):
    book = published_book(sample_store.db, LAST)
    headings = [
        heading for heading in re.findall(r"(?m)^## (.*)", markdown(sample_store, LAST)) if heading != "Short items"
    ]
    closing = ["What changed", "The longer view", "Coverage by account", "Sources", "How this edition was made"]
    assert headings == ["The day in brief", *(chapter.title for chapter in book.chapters), *closing]


def test_book_json_has_the_public_keys(sample_store):
    book = json.loads(sample_store.artifacts.read(f"books/{LAST}/book.json"))
    assert (book["format"], book["edition"], book["engine"]) == (1, LAST, "extractive")
    assert {"handle", "status", "posts"} <= book["coverage"][0].keys()
    chapter, evaluation = book["chapters"][0], book["evaluation"]
    assert {quote["post_id"] for quote in chapter["quotes"]} <= set(chapter["sources"])
    weighted = sum(weight * evaluation["scores"][name] for name, weight in WEIGHTS.items())
    assert evaluation["overall"] == pytest.approx(weighted, abs=0.001)


def test_the_book_remembers(sample_store, markdown):
    text = markdown(sample_store, LAST)
    assert "Third day running, and the busiest" in text
    assert "Joining for the first time: @skerrow_library" in text
    assert re.search(r"New: .*shipwreck", text)
    assert re.search(r"Gone quiet: .*clock", text)
    before, after = quotes_in(published_book(sample_store.db, LAST).changes)
    assert "I want the bridge built" in before.text
    assert "now against the bridge" in after.text
    assert "day running" not in markdown(sample_store, FIRST)


def test_an_edition_uses_nothing_dated_after_its_window(sample_store, sample_config, markdown):
    before = markdown(sample_store, SECOND)
    make_edition(sample_store, sample_config, SECOND, refresh=True)
    assert markdown(sample_store, SECOND) == before


@pytest.mark.parametrize("style", ["analytical", "narrative", "summary"])
def test_each_style_is_checked_and_repeats_no_quote(sample_store, sample_config, xbook, style):
    book = make_edition(sample_store, changed(sample_config, book_settings={"style": style}), LAST)
    blocks = [block for chapter in book.chapters for block in chapter.blocks]
    quotes = sum(isinstance(block, BlockQuote) for block in blocks)
    times = sum(
        isinstance(block, Paragraph) and bool(re.search(r"\d:\d\d.*:$", plain(block.spans))) for block in blocks
    )
    shape = "summary" if not quotes else "narrative" if times >= len(book.chapters) else "analytical"
    assert shape == style
    assert any(isinstance(block, Bullets) for block in blocks) == (style == "summary")
    assert max(Counter(quote.post_id for quote in quotes_in(book.blocks)).values()) == 1
    assert len({plain(chapter.blocks[0].spans) for chapter in book.chapters}) == len(book.chapters)
    assert xbook(sample_store, "check", sample_store.artifacts.location(f"books/{LAST}/book.md")).exit_code == 0


def test_the_length_follows_the_target_and_a_short_book_says_so(sample_store, sample_config, markdown):
    small = make_edition(sample_store, changed(sample_config, book_settings={"target_word_count": 900}), LAST)
    assert 720 <= small.word_count <= 1080
    assert "short of its target" not in markdown(sample_store, LAST)
    make_edition(sample_store, changed(sample_config, book_settings={"target_word_count": 9000}), LAST)
    assert "short of its target" in markdown(sample_store, LAST)


def test_themes_of_interest_and_priority_order_the_chapters(sample_store, sample_config):
    def book_with(**preferences):
        accounts = [{"handle": account.handle, **preferences} for account in sample_config.target_accounts]
        return draft_edition(sample_store, changed(sample_config, target_accounts=accounts), LAST).book

    assert "walrus" in book_with().chapters[0].title
    assert "shipwreck" in book_with(themes_of_interest=["shipwrecks"]).chapters[0].title

    def quotes_of_the_doctor(priority):
        accounts = [
            {"handle": account.handle, "priority": priority if "doctor" in account.handle else "medium"}
            for account in sample_config.target_accounts
        ]
        config = changed(sample_config, target_accounts=accounts, book_settings={"target_word_count": 900})
        return sum(
            source.handle == "skerrow_doctor" for source in draft_edition(sample_store, config, LAST).book.sources
        )

    assert quotes_of_the_doctor("high") > quotes_of_the_doctor("low")


def test_other_peoples_words_are_never_the_accounts_quote_or_stance(store, sample_config, tmp_path):
    theirs = Embedded(handle="outsider", text="I want the bridge built, because the ferry strands us all every winter.")
    posts = [post("", "ana", 1, kind="repost", embedded=theirs), post("Hm.", "bo", 2, kind="quote", embedded=theirs)]
    config = config_for(write_posts(tmp_path / "posts.jsonl", posts), claims=sample_config.claims)
    assert quotes_in(draft_edition(store, config, EDITION).book.blocks) == []
    assert store.db.rows("SELECT * FROM xbook.post_stances") == []


def test_the_analysis_of_an_account(sample_store):
    analysis = load_account_days(sample_store.db, LAST)["skerrow_library"].analysis
    assert [topic.score for topic in analysis.topics] == sorted(
        (topic.score for topic in analysis.topics), reverse=True
    )
    assert any("shipwreck" in topic.name or "Tern Beach" in topic.name for topic in analysis.topics)
    assert all(topic.engagement for topic in analysis.topics)
    assert sum(hour.posts for hour in analysis.hours) == sum(analysis.kinds.values())
    assert analysis.insights
    assert any(len(thread.post_ids) > 1 for thread in analysis.threads)


def test_the_editor_corrects_a_number_and_cuts_a_false_quote(sample_store):
    snapshot, _, _ = current_snapshot(sample_store.db, LAST)
    sound = published_book(sample_store.db, LAST).chapters[0]
    opening = sound.blocks[0]
    figure = next(span for span in opening.spans if isinstance(span, Figure) and span.name == "story_posts")
    spans = tuple(span.model_copy(update={"text": "99 posts"}) if span is figure else span for span in opening.spans)
    invented = BlockQuote(quote=sound.quotes[0].model_copy(update={"text": "I never said this."}))
    lead_in = Paragraph(spans=(Words(text="And then:"),))
    spoiled = sound.model_copy(update={"blocks": (Paragraph(spans=spans), *sound.blocks[1:], lead_in, invented)})
    mended = revise(spoiled, snapshot.chapter(1), material_for(sample_store.db, snapshot))
    assert mended.blocks == sound.blocks
    assert any("99 posts" in note for note in mended.editor_notes)
    assert any("I never said this" in note for note in mended.editor_notes)


def test_each_score_falls_with_its_kind_of_damage(sample_store):
    book, (snapshot, _, _) = published_book(sample_store.db, LAST), current_snapshot(sample_store.db, LAST)
    material = material_for(sample_store.db, snapshot)
    vectors = cited_vectors(sample_store.db, book, material)
    first, *rest, second = book.chapters
    quote = next(block for block in first.blocks if isinstance(block, BlockQuote))
    misquote = BlockQuote(quote=quote.quote.model_copy(update={"speaker": "somebody"}))

    def with_blocks(chapter, *blocks):
        return chapter.model_copy(update={"blocks": blocks, "summary": ()})

    damage = {
        "source_accuracy": (with_blocks(first, *first.blocks, misquote), second, *rest),
        "thematic_coherence": (with_blocks(first, *first.blocks[:3], *second.blocks[1:]), second, *rest),
        "completeness": tuple(chapter for chapter in book.chapters if chapter.theme_id != first.theme_id),
        "insight": (with_blocks(first, quote), second, *rest),
        "readability": (first.model_copy(update={"title": "Miscellaneous"}), second, *rest),
    }
    sound = score_book(book, material, vectors)
    for name, chapters in damage.items():
        spoiled = score_book(book.model_copy(update={"chapters": chapters}), material, vectors)
        assert spoiled[name].value < sound[name].value, name


def test_a_story_that_went_to_another_theme_is_neither_new_nor_quiet(store, sample_config, markdown):
    make_edition(store, sample_config, FIRST)
    store.db.execute("UPDATE themes SET size = 0")  # So that the next day's posts link to no theme.
    make_edition(store, sample_config, SECOND)
    assert store.db.value("SELECT count(*) = count(DISTINCT theme_id) FROM theme_days")
    assert not re.search(r"New|new story|Gone quiet", markdown(store, SECOND))


def test_a_story_that_fell_since_yesterday_is_not_called_growing(store, tmp_path, markdown):
    def day(number, count):
        said = "The ferry was cancelled again on Monday because of the storm, and {} passengers were stranded."
        other = "The storm has stopped the ferry for the whole of Monday, so {} passengers could not get home at all."
        return [post((said, other)[n % 2].format(n), f"a{n % 2}", number * 1440 + n) for n in range(count)]

    config = config_for(write_posts(tmp_path / "posts.jsonl", [*day(0, 2), *day(1, 2), *day(2, 12), *day(3, 11)]))
    for edition in ("2021-05-02", "2021-05-03", "2021-05-04", "2021-05-05"):
        remember_edition(store, config, edition)
    trends = [current_snapshot(store.db, day)[0].stories[0].history.trend for day in ("2021-05-04", "2021-05-05")]
    assert trends == ["growing", "running"]


def test_a_fraction_is_not_a_threads_number():
    posts = [post("1/2 of all sailings were cancelled.", minute=1), post("2/3 of the children had measles.", minute=99)]
    assert find_threads(posts) == {}
    assert find_threads([post("1/2 It sank.", minute=1), post("And so on. 2/2", minute=99)]) == {"ana-99": "ana-1"}
