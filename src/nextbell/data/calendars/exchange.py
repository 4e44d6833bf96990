"""An exchange's sessions, from exchange-calendars."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError

DAY = pd.Timedelta(days=1)
SECOND = pd.Timedelta(seconds=1)
FIRST_YEAR, LAST_YEAR = 1700, 2250  # Times in nanoseconds run from 1678 to 2261.
USUAL_START = 1990  # Building a calendar is slow, so one from this year serves most runs.


def zone(calendar: str | None) -> str | None:
    """The name of the exchange's time zone."""
    return str(_calendar(calendar, USUAL_START).tz) if calendar else None


def sessions(calendar: str, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    """The sessions from `first`, or earlier, to at least a year after `last`.

    Returns:
        `open` and `close` in UTC, by local date. Outside the years that the calendar covers, every
        weekday is taken for a session with the usual hours, and is marked as `assumed`.
    """
    return _sessions(calendar, min(first.year, USUAL_START), max(last.year, _this_year()) + 2)


def ended(calendar: str | None, date: pd.Timestamp) -> str | None:
    """A sentence that says so, if `date` lies past the end of the calendar."""
    end = _last_day(calendar) if calendar else None
    if end is None or date.normalize() <= end:
        return None
    return (
        f"The calendar {calendar} ends on {end:%Y-%m-%d}, so every later weekday is taken for a "
        "session, holidays included. A newer release of exchange-calendars may go further."
    )


def usual_hours(days: pd.DatetimeIndex, calendar: str) -> tuple[pd.DatetimeIndex, ...]:
    """The opens and the closes (UTC) that `days` would have at the exchange's present hours."""
    rules = _calendar(calendar, USUAL_START)
    times = rules.open_times[-1][1], rules.close_times[-1][1]
    offsets = [pd.Timedelta(hours=time.hour, minutes=time.minute) for time in times]
    return tuple(to_utc(days + offset, calendar) for offset in offsets)


def to_utc(local: pd.DatetimeIndex, calendar: str | None) -> pd.DatetimeIndex:
    """Times on the exchange's clock, in UTC. Without a calendar they are in UTC already."""
    summer = np.ones(len(local), dtype=bool)
    timezone = zone(calendar) or "UTC"
    placed = local.tz_localize(timezone, ambiguous=summer, nonexistent="shift_forward")
    return placed.tz_convert("UTC").as_unit("ns")


def _this_year() -> int:
    return pd.Timestamp.now().year


@cache
def _calendar(name: str, first_year: int) -> Any:
    """The calendar from `first_year` to the year after next, or as far as it goes."""
    import exchange_calendars

    if name not in exchange_calendars.get_calendar_names():
        raise UserError(
            f"dataset.calendar={name} is not a calendar of exchange-calendars. "
            "Use the exchange's ISO code, such as XNYS, XLON, XSHG or XBOM."
        )
    start, end = pd.Timestamp(first_year, 1, 1), pd.Timestamp(_this_year() + 2, 12, 31)
    try:
        return exchange_calendars.get_calendar(name, start=start, end=end)
    except ValueError:  # It has bounds, which only its class knows.
        kind = type(exchange_calendars.get_calendar(name, start="2024-01-01", end="2024-01-31"))
        start, end = max(start, kind.bound_min() or start), min(end, kind.bound_max() or end)
        return kind(start=start, end=end)


@cache
def _last_day(name: str) -> pd.Timestamp | None:
    """The calendar's end: the one that it states, or else that of the last year with its holidays.

    Holidays that follow the moon are listed year by year, so a year that lacks many is not listed.
    """
    calendar = _calendar(name, USUAL_START)
    days = pd.date_range(f"{_this_year() - 10}-01-01", calendar.last_session)
    shut = pd.Series(~days.isin(calendar.sessions)).groupby([days.year, days.day_of_week]).sum()
    holidays = shut.where(shut < 26, 0).groupby(level=0).sum()  # The other days are weekends.
    usual = holidays.iloc[:8].median()
    lacking = holidays[(holidays < usual / 2) & (holidays <= usual - 7)].index
    if calendar.bound_max() is None and holidays.index[-1] in lacking:
        return pd.Timestamp(holidays.index.difference(lacking)[-1], 12, 31)
    return calendar.bound_max()


@cache
def _sessions(name: str, first_year: int, last_year: int) -> pd.DataFrame:
    listed = _calendar(name, first_year).schedule[["open", "close"]].astype("datetime64[ns, UTC]")
    listed = listed[: _last_day(name)]
    days = pd.date_range(f"{first_year}-01-01", f"{last_year}-12-31", unit="ns")
    covered = (days >= listed.index[0]) & (days <= listed.index[-1])
    days = days[(days.day_of_week < 5) & ~covered]
    opens, closes = usual_hours(days, name)
    assumed = pd.DataFrame({"open": opens, "close": closes, "assumed": True}, index=days)
    return pd.concat([listed.assign(assumed=False), assumed]).sort_index()
