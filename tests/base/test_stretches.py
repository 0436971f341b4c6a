from datetime import UTC, date, datetime, timedelta

import pytest

from nqtm import InputError
from nqtm.base.stretches import Stretch, days_in_words

NEWEST = datetime(2024, 3, 20, 23, 59, 59, 999_999, tzinfo=UTC)


def days(since, until, timezone="UTC", newest=NEWEST):
    stretch = Stretch.asked(since, until, newest, timezone)
    return days_in_words(stretch.start.date(), stretch.last_day)


@pytest.mark.parametrize(
    ("since", "until", "words"),
    [
        ("7d", None, "14 to 20 March"),
        (timedelta(days=1), None, "20 March"),
        ("2024-03-02", None, "2 to 20 March"),
        ("1w", "2024-03-03", "26 February to 3 March"),
        (date(2024, 3, 3), date(2024, 3, 3), "3 March"),
        ("2024-02", "2024-02", "1 to 29 February"),
        ("2023-12-30", "2024-01-02T09:00", "30 December 2023 to 2 January 2024"),
    ],
)
def test_a_stretch_has_the_days_that_were_asked_for(since, until, words):
    assert days(since, until) == words


def test_until_includes_its_whole_day_in_the_workspaces_zone():
    stretch = Stretch.asked("1d", "2024-03-10", NEWEST, "Europe/Berlin")
    assert (stretch.start, stretch.end) == tuple(datetime(2024, 3, day, 23, tzinfo=UTC) for day in (9, 10))


@pytest.mark.parametrize(
    ("since", "until", "message"),
    [
        ("soon", None, "`since` is 'soon', but must be a date .* or a length of time"),
        ("7d", "7d", "`until` is '7d', but must be a date"),
        ("7d", "2024-13", "`until` is '2024-13'"),
        ("7d", "9999-12-31", "`until`"),
        ("2024-03-10", "2024-03-01", "is after `until`"),
    ],
)
def test_a_slip_is_named(since, until, message):
    with pytest.raises(InputError, match=message):
        days(since, until)
