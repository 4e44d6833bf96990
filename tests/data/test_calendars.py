import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data import calendars


def hourly(last, first_bar, count):
    days = pd.bdate_range(end=last[:10], periods=8)
    times = pd.timedelta_range(f"{first_bar}:00", periods=count, freq="h")
    stamps = pd.DatetimeIndex([day + time for day in days for time in times])
    return stamps[stamps <= last]


@pytest.mark.parametrize(
    ("dates", "calendar", "expected"),
    [
        (hourly("2021-03-05 15:15", "09:15", 7), "XBOM", "2021-03-08 09:15"),
        (hourly("2021-03-05 15:15", "09:15", 7), None, "2021-03-08 09:15"),
        (hourly("2021-03-05 11:15", "09:15", 7), "XBOM", "2021-03-05 12:15"),
        (hourly("2021-03-10 15:15", "09:15", 7), "XBOM", "2021-03-12 09:15"),
        (hourly("2021-11-26 12:30", "09:30", 7), "XNYS", "2021-11-29 09:30"),
        (pd.date_range(end="2021-03-05 23:00", periods=400, freq="h"), None, "2021-03-06 00:00"),
    ],
    ids=["weekend", "no calendar", "midday", "holiday", "short day", "round the clock"],
)
def test_the_next_intraday_bar_follows_the_sessions_hours(dates, calendar, expected):
    assert calendars.following(dates, calendar, 1)[0] == pd.Timestamp(expected)
    assert len(calendars.following(dates, calendar, 500)) == 500


@pytest.mark.parametrize(
    ("dates", "calendar", "expected"),
    [
        (pd.bdate_range(end="2021-11-26", periods=9), "XNYS", "2021-11-26 18:00"),
        (pd.bdate_range(end="2021-11-26", periods=9), None, "2021-11-26 23:59:59"),
        (pd.date_range(end="2019-04-15", periods=9, freq="W-MON"), "XNYS", "2019-04-18 20:00"),
        (pd.date_range(end="2019-04-14", periods=9, freq="W-SUN"), None, "2019-04-21 23:59:59"),
        (pd.date_range(end="2019-06-01", periods=9, freq="MS"), "XNYS", "2019-06-28 20:00"),
        (hourly("2021-03-05 14:15", "09:15", 7), "XBOM", "2021-03-05 09:45"),
        (hourly("2021-03-05 15:15", "09:15", 7), "XBOM", "2021-03-05 10:00"),
    ],
)
def test_a_bar_is_finished_when_its_period_ends(dates, calendar, expected):
    time = pd.Timestamp(expected, tz="UTC")
    assert calendars.is_finished(dates, calendar, time)
    assert calendars.is_trading(dates, calendar, time - calendars.SECOND)


def test_bars_far_ahead_are_all_given_or_refused():
    dates = pd.bdate_range(end="2026-06-01", periods=9)
    assert len(calendars.following(dates, "XNYS", 2000)) == 2000
    with pytest.raises(UserError, match=r"target\.horizon"):
        calendars.following(dates, "XNYS", 10**20)


def test_a_calendar_whose_holidays_run_out_counts_as_ended():
    far = pd.Timestamp.now().normalize() + pd.DateOffset(years=2)
    assert "XIDX ends on" in calendars.ended("XIDX", far)
    assert calendars.sessions("XIDX", far, far)["assumed"][far:].all()
    assert calendars.ended("XNYS", far) is calendars.ended("XTAE", far) is None
