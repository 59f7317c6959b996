from datetime import date

import pytest

from xbook.book.wording import abridged, date_range, period


@pytest.mark.parametrize(
    ("first", "last", "dated", "named"),
    [
        ("2019-03-31", "2019-03-31", "31 March 2019", "31 March 2019"),
        ("2019-03-01", "2019-03-31", "1 to 31 March 2019", "March 2019"),
        ("2019-02-01", "2019-03-31", "1 February to 31 March 2019", "1 February to 31 March 2019"),
        ("2018-03-01", "2019-03-31", "1 March 2018 to 31 March 2019", "1 March 2018 to 31 March 2019"),
    ],
)
def test_only_a_whole_month_goes_by_its_name(first, last, dated, named):
    ends = date.fromisoformat(first), date.fromisoformat(last)
    assert (date_range(*ends), period(*ends)) == (dated, named)


def test_a_long_list_ends_in_a_count():
    assert [abridged("abcd", most) for most in (2, 3, 4)] == [[*"ab", "2 others"], [*"abc", "1 other"], [*"abcd"]]
