from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xbook.config.calendar import DAY, newest_closed_edition, parse_edition, publish_moment, window_of
from xbook.config.settings import Schedule
from xbook.errors import InputError

NEW_YORK = Schedule(timezone="America/New_York")


@pytest.mark.parametrize(
    ("edition", "end", "hours"),
    [("2021-03-13", "11:00", 24), ("2021-03-14", "10:00", 23), ("2021-11-07", "11:00", 25)],
)
def test_a_window_ends_at_the_local_scrape_time(edition, end, hours):
    window = window_of(date.fromisoformat(edition), NEW_YORK)
    assert window.end == datetime.fromisoformat(f"{edition}T{end}Z")
    assert window.end - window.start == timedelta(hours=hours)


@given(
    change=st.sampled_from([date(2021, 3, 14), date(2021, 11, 7), date(2021, 10, 3)]),
    minutes=st.integers(-1500, 1500),
    scrape_time=st.sampled_from(["00:00", "01:30", "02:15", "06:00", "23:59"]),
    zone=st.sampled_from(["UTC", "America/New_York", "America/Havana", "Australia/Lord_Howe"]),
)
def test_each_moment_is_in_the_edition_after_the_newest_closed_one(change, minutes, scrape_time, zone):
    schedule = Schedule(scrape_time=scrape_time, timezone=zone)
    moment = window_of(change, schedule).end + timedelta(minutes=minutes)
    closed = newest_closed_edition(moment, schedule)
    assert moment in window_of(closed + DAY, schedule)
    assert moment not in window_of(closed, schedule)


def test_a_publish_time_before_the_scrape_time_is_on_the_next_day():
    schedule = Schedule(scrape_time="22:00", publish_time="07:00")
    assert publish_moment(date(2021, 5, 2), schedule) == datetime.fromisoformat("2021-05-03T07:00Z")


@pytest.mark.parametrize("text", ["2022-02-20 00:01", "02/03/2022", "0022-02-20", ""])
def test_an_edition_is_a_date_and_nothing_else(text):
    with pytest.raises(InputError, match="is not an edition"):
        parse_edition(text)


def test_a_time_zone_may_be_typed_in_any_case():
    assert Schedule(timezone="europe/berlin").timezone == "Europe/Berlin"
