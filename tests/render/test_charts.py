from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from tests.render.books import DAYS

from xbook.book.charts import ClaimSeries, Course, StorySeries, Tally
from xbook.book.edition import Book
from xbook.cli.running import SAMPLE_EDITIONS
from xbook.memory.charting import chart_data
from xbook.memory.drafts import published_book
from xbook.render.charts.canvas import BLUE, ORANGE, WIDTH
from xbook.render.charts.claim import claim_chart
from xbook.render.charts.story import story_chart
from xbook.render.contents import sections_of
from xbook.render.files import render


def charts_in(book: Book):
    return [chart for section in sections_of(book) for chart in section.charts]


def story(*tallies):
    return StorySeries(theme_id=1, name="The bridge", tallies=tallies)


def claim(**stances):
    sides = {"f": "for", "a": "against", "-": None}
    courses = [Course(handle=handle, stances=map(sides.get, days)) for handle, days in stances.items()]
    return ClaimSeries(claim_id="c", text="Build it", courses=courses)


def test_the_data_agree_with_the_public_views(sample_book, _published_sample):
    db, charts = _published_sample.db, sample_book.charts
    assert list(map(str, charts.days)) == list(SAMPLE_EDITIONS)
    rows = db.rows(
        "SELECT theme_id, edition, handle, sentiment FROM xbook.post_themes JOIN xbook.posts USING (post_id)"
    )
    assert len(charts.stories) > 2
    for series in charts.stories:
        told = [row for row in rows if row.theme_id == series.theme_id]
        for day, tally in zip(SAMPLE_EDITIONS, series.tallies, strict=True):
            tones = [row.sentiment for row in told if row.edition == day]
            assert tally == Tally(posts=len(tones), positive=tones.count("positive"), negative=tones.count("negative"))
        for entry in charts.attention:
            assert entry.posts.get(series.theme_id, 0) == sum(row.handle == entry.handle for row in told)
    held = db.rows("SELECT handle, stance FROM xbook.stances WHERE valid_to IS NULL")
    assert {(course.handle, course.stances[-1]) for course in charts.claims[0].courses} == set(held)


def test_later_editions_do_not_reach_an_earlier_ones_data(_published_sample):
    db, then = _published_sample.db, published_book(_published_sample.db, SAMPLE_EDITIONS[1]).charts
    now = chart_data(
        db,
        date(2019, 2, 1),
        then.days[-1],
        themes={series.theme_id: series.name for series in then.stories},
        claim_ids=[series.claim_id for series in then.claims],
        handles=dict(db.rows("SELECT account_id, handle FROM accounts")),
    )
    assert then.claims
    assert now == then


def test_charts_wait_for_a_history(sample_book, _published_sample):
    assert charts_in(published_book(_published_sample.db, SAMPLE_EDITIONS[1])) == []
    charts, markdown = charts_in(sample_book), render(sample_book, "book.md").replace("\\", "")
    assert [chart.title.split()[0] for chart in charts[-2:]] == ["Positions", "Who"]
    assert "@skerrow_bakes turned against it by 6 March." in charts[-2].description
    assert all(chart.description in markdown for chart in charts)


def test_a_chapter_that_is_gone_leaves_the_charts(sample_book):
    gone = sample_book.charts.stories[-1]
    kept = tuple(chapter for chapter in sample_book.chapters if chapter.theme_id != gone.theme_id)
    assert gone.name in charts_in(sample_book)[-1].description
    assert not any(gone.name in chart.svg for chart in charts_in(sample_book.model_copy(update={"chapters": kept})))


def test_a_day_with_no_edition_is_not_a_day_with_no_posts():
    chart = story_chart(story(Tally(posts=9, negative=2), None, Tally(posts=4, positive=1), Tally(posts=2)), DAYS)
    assert "no edition" in chart.note
    assert chart.description == (
        "15 posts in all 3 editions of 29 April to 2 May. The most was 9, on 29 April; 2 May had 2. "
        "By their wording, 1 read as positive and 2 as negative."
    )


@pytest.mark.parametrize(
    "stances", [{"ana": "ffff", "bo": "aaaa"}, {"ana": "-fff", "bo": "--ff"}], ids=["still", "agreed"]
)
def test_a_claim_with_nothing_to_show_has_no_chart(stances):
    assert claim_chart(claim(**stances), DAYS) is None


def test_a_crowded_claim_keeps_who_moved_and_the_smaller_side():
    chart = claim_chart(claim(**{f"many{number}": "ffff" for number in range(40)}, few="-aaa", mover="aaff"), DAYS)
    assert "@mover<" in chart.svg
    assert "@few<" in chart.svg
    assert "12 of 42 accounts" in chart.note
    assert "41 accounts for it and 1 against" in chart.description


@given(st.lists(st.tuples(st.integers(5, 20_000), st.integers(1, 2), st.integers(1, 2)), min_size=3, max_size=60))
def test_bars_are_to_scale_and_on_the_canvas(counts):
    tallies = [Tally(posts=posts, positive=positive, negative=negative) for posts, positive, negative in counts]
    days = [date(2021, 1, 1) + timedelta(days=step) for step in range(len(counts))]
    boxes = etree.fromstring(story_chart(story(*tallies), days).svg).findall("{*}rect")
    assert all(
        0 <= float(box.get("x")) <= WIDTH - float(box.get("width")) and float(box.get("y")) >= 0 for box in boxes
    )
    bars = [boxes[3 * place : 3 * place + 3] for place in range(len(counts))]
    scale = 62 / max(counts)[0]
    for tally, (low, middle, high) in zip(tallies, bars, strict=True):
        assert (low.get("fill"), high.get("fill")) == (ORANGE, BLUE)
        heights = [float(box.get("height")) for box in (low, middle, high)]
        assert (heights[0], sum(heights)) == pytest.approx((tally.negative * scale, tally.posts * scale), abs=0.02)
