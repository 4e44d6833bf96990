"""When a bar opens and closes, which bars come next, and when they are due.

`dates` are always the bars' local dates or times, in ascending order. A `calendar` is an exchange's
name in exchange-calendars, such as `XNYS`, or None if the exchange is unknown.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError

DAY = pd.Timedelta(days=1)
SECOND = pd.Timedelta(seconds=1)
FIRST_YEAR = 1700  # Times in nanoseconds run from 1678 to 2261.
LAST_YEAR = 2250
USUAL_START = 1990  # Building a calendar is slow, so one from this year serves most runs.
LONGEST_DAILY = 4 * DAY  # Bars that are spaced between this and the next are weekly.
SHORTEST_MONTHLY = 27 * DAY
SETTLING = pd.Timedelta(minutes=30)  # Quotes are delayed, and closing auctions run past the bell.
LONG_WEEKEND = 4 * DAY  # How late a bar may be where no calendar says when it is due.
LONG_HOLIDAY = 14 * DAY  # The same past a calendar's end. Shanghai closes for up to ten days.


# An exchange's sessions.


def zone(calendar: str | None) -> str | None:
    """The name of the exchange's time zone, such as `America/New_York`; None if it is unknown."""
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
    if not calendar:
        return None
    end = _last_day(calendar)
    if end is None or date.normalize() <= end:
        return None
    return (
        f"The calendar {calendar} ends on {end:%Y-%m-%d}, so every later weekday is taken for a "
        "session, holidays included. A newer release of exchange-calendars may go further."
    )


def _usual_hours(days: pd.DatetimeIndex, calendar: str) -> tuple[pd.DatetimeIndex, ...]:
    """The opens and the closes (UTC) that `days` would have at the exchange's present hours."""
    rules = _calendar(calendar, USUAL_START)
    times = rules.open_times[-1][1], rules.close_times[-1][1]
    offsets = [pd.Timedelta(hours=time.hour, minutes=time.minute) for time in times]
    return tuple(_to_utc(days + offset, calendar) for offset in offsets)


def _to_utc(local: pd.DatetimeIndex, calendar: str | None) -> pd.DatetimeIndex:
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
    start = pd.Timestamp(first_year, 1, 1)
    end = pd.Timestamp(_this_year() + 2, 12, 31)
    try:
        return exchange_calendars.get_calendar(name, start=start, end=end)
    except ValueError:  # It has bounds, which only its class knows.
        kind = type(exchange_calendars.get_calendar(name, start="2024-01-01", end="2024-01-31"))
        start = max(start, kind.bound_min() or start)
        end = min(end, kind.bound_max() or end)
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
    opens, closes = _usual_hours(days, name)
    assumed = pd.DataFrame({"open": opens, "close": closes, "assumed": True}, index=days)
    return pd.concat([listed.assign(assumed=False), assumed]).sort_index()


# The hours of each bar, and the dates of the bars to come.


@dataclass(frozen=True)
class Hours:
    """UTC times for each bar. `regular` is false on a day that the calendar says is closed."""

    opens: pd.DatetimeIndex
    closes: pd.DatetimeIndex
    next_opens: pd.DatetimeIndex
    regular: np.ndarray


def spacing(dates: pd.DatetimeIndex) -> pd.Timedelta:
    """The usual time between bars, from the first ones so that later rows cannot change it."""
    if len(dates) < 2:
        return DAY
    return pd.Timedelta(dates[:60].to_series().diff().median())


def bars_per_year(dates: pd.DatetimeIndex) -> float:
    """How many bars a year holds, on average over `dates`."""
    return float((len(dates) - 1) / ((dates[-1] - dates[0]) / (365.25 * DAY)))


def hours(dates: pd.DatetimeIndex, calendar: str | None) -> Hours:
    """When each bar of `dates` opens and closes.

    An intraday bar stands at its stamp. Without a calendar, a daily bar spans its UTC day.
    """
    _require_in_range(dates[0].year, dates[-1].year)
    dates = dates.as_unit("ns")
    everywhere = np.ones(len(dates), dtype=bool)
    if spacing(dates) < DAY:
        stamps = pd.DatetimeIndex(_to_utc(dates, calendar).to_series().cummax())
        return Hours(stamps, stamps, stamps, everywhere)
    dates = dates.normalize()
    if not calendar:
        starts = dates.tz_localize("UTC")
        return Hours(starts, starts + DAY - SECOND, starts + DAY, everywhere)

    schedule = sessions(calendar, dates[0], dates[-1])
    listed = schedule.reindex(dates)
    usual_opens, _ = _usual_hours(dates, calendar)
    # A special session may run into the evening, so it counts as closed only at midnight.
    midnights = _to_utc(dates + DAY, calendar) - SECOND
    regular = listed["close"].notna().to_numpy()
    opens = pd.DatetimeIndex(listed["open"]).where(regular, usual_opens)
    closes = pd.DatetimeIndex(listed["close"]).where(regular, midnights)
    planned = pd.DatetimeIndex(schedule["open"].iloc[schedule.index.searchsorted(dates, "right")])
    # Special sessions are announced, and a forecast for one must be out before it opens.
    actual = opens[1:].append(planned[-1:])
    return Hours(opens, closes, planned.where(planned <= actual, actual), regular)


def following(dates: pd.DatetimeIndex, calendar: str | None, count: int) -> pd.DatetimeIndex:
    """The dates of the `count` bars after the last of `dates`."""
    step = spacing(dates)
    last = dates[-1]
    _require_in_range(last.year, last.year + count * (step / DAY) / 366)
    if step >= SHORTEST_MONTHLY:
        offset = pd.offsets.MonthEnd() if last.day > 25 else pd.DateOffset(months=1)
        return pd.DatetimeIndex([last + offset * (i + 1) for i in range(count)])
    if step > LONGEST_DAILY:
        return pd.date_range(last + step, periods=count, freq=step)
    if step < DAY:
        return _following_intraday(dates, calendar, count)
    days = _trading_days(dates, calendar, count + 1)
    return days[days > last][:count]


def _trading_days(dates: pd.DatetimeIndex, calendar: str | None, count: int) -> pd.DatetimeIndex:
    """`count` trading days from the day of the last bar; without a calendar, its usual weekdays."""
    today = dates[-1].normalize()
    weekdays = dates.normalize().unique()[-60:].day_of_week.value_counts()
    usual = weekdays.index[weekdays > weekdays.max() / 4]
    if not calendar and dates[-1] - dates[0] < 7 * DAY:
        usual = usual.union(range(5))
    days_a_bar = 1.6 if calendar else 7 / len(usual)
    ahead = int(count * days_a_bar) + 8
    _require_in_range(today.year, today.year + ahead // 366)
    if calendar:
        days = pd.DatetimeIndex(sessions(calendar, dates[0], today + pd.DateOffset(ahead)).index)
    else:
        days = pd.date_range(today, periods=ahead)
        days = days[days.day_of_week.isin(usual)]
    return days[days >= today][:count]


def _following_intraday(
    dates: pd.DatetimeIndex, calendar: str | None, count: int
) -> pd.DatetimeIndex:
    """Each session has bars at the times of day that most of the last five whole days had."""
    step = spacing(dates)
    days = dates.normalize()
    whole_days = days.unique()[-6:-1]
    seen = (dates - days)[days.isin(whole_days)].value_counts()
    times = pd.TimedeltaIndex(seen.index[seen >= len(whole_days) / 2]).sort_values()
    if times.empty:
        return pd.date_range(dates[-1] + step, periods=count, freq=step)
    coming = _trading_days(dates, calendar, 2 * (count // len(times)) + 4)
    stamps = coming.repeat(len(times)) + np.tile(times, len(coming))
    if calendar:
        # On a short day, the bars of the usual day's last hours are not there.
        closes = pd.DatetimeIndex(sessions(calendar, dates[0], coming[-1])["close"][coming])
        short = (closes < _usual_hours(coming, calendar)[1]).repeat(len(times))
        stamps = stamps[~short | (_to_utc(stamps, calendar) < closes.repeat(len(times)))]
    return pd.DatetimeIndex(stamps[stamps > dates[-1]][:count])


def _require_in_range(first_year: float, last_year: float) -> None:
    if first_year < FIRST_YEAR or last_year > LAST_YEAR + 1:
        raise UserError(
            f"Bars and their outcomes must lie in the years {FIRST_YEAR} to {LAST_YEAR}. Check the "
            "dates of the prices, and target.horizon."
        )


# When a bar is finished, and when the next one is due.


def finished_at(dates: pd.DatetimeIndex, calendar: str | None) -> pd.DatetimeIndex:
    """The time (UTC) from which each bar can no longer change.

    A stamp may be the start of its bar. So an intraday bar lasts one step from it, and a weekly or
    monthly bar until its week or month ends. With a calendar that is the last close in the period.
    """
    step = spacing(dates)
    closes = hours(dates, calendar).closes
    if DAY <= step <= LONGEST_DAILY:
        return closes
    days = dates.normalize().as_unit("ns")
    if step < DAY:
        if not calendar:
            return closes + step
        bells = pd.DatetimeIndex(sessions(calendar, days[0], days[-1])["close"].reindex(days))
        cut_short = (closes <= bells) & (bells < closes + step)
        return (closes + step).where(~cut_short, bells)
    if step >= SHORTEST_MONTHLY:
        last_days = days + pd.offsets.MonthEnd(0)
    else:
        # A Sunday may stamp the week before it or the one after, so it is taken for the later.
        last_days = days + pd.offsets.Week(weekday=6)
    if not calendar:
        return pd.DatetimeIndex(last_days.tz_localize("UTC") + DAY - SECOND)
    schedule = sessions(calendar, days[0], days[-1])
    return pd.DatetimeIndex(
        schedule["close"].iloc[schedule.index.searchsorted(last_days, "right") - 1]
    )


def is_finished(dates: pd.DatetimeIndex, calendar: str | None, time: pd.Timestamp) -> bool:
    """Whether the last bar of `dates` is sure to be finished at `time`."""
    finished = finished_at(_ends(dates), calendar)[-1]
    if not calendar and spacing(dates) < DAY:
        finished += DAY / 2  # The time of day may be on a clock that is half a day behind UTC.
    return bool(finished <= time)


def is_trading(dates: pd.DatetimeIndex, calendar: str | None, time: pd.Timestamp) -> bool:
    """Whether the last bar of `dates` has begun at `time`, and is not finished."""
    step = spacing(dates)
    begun = hours(_ends(dates), calendar).opens[-1]
    if step > LONGEST_DAILY:
        begun -= step  # The stamp may be the period's end.
    elif not calendar:
        begun -= DAY / 2  # East of Greenwich, a day begins before its UTC day does.
    return bool(begun <= time) and not is_finished(dates, calendar, time)


def has_just_begun(dates: pd.DatetimeIndex, calendar: str | None, time: pd.Timestamp) -> bool:
    """Whether the last bar of `dates`, of a day or less, is in its first seventh at `time`.

    That is until 03:25 of a UTC day, when no exchange has closed yet.
    """
    step = spacing(dates)
    begun = hours(_ends(dates), calendar).opens[-1]
    earliest = begun - DAY / 2 if step == DAY else begun
    return bool(step <= DAY and earliest <= time < begun + step / 7)


def has_next(dates: pd.DatetimeIndex, calendar: str | None, time: pd.Timestamp) -> bool:
    """Whether the bar after `dates` may have closed by `time`."""
    coming = hours(_with_next(dates, calendar), calendar)
    earliest_closes = coming.closes if calendar else coming.opens
    return bool(earliest_closes[-1] <= time)


def next_due(dates: pd.DatetimeIndex, calendar: str | None) -> pd.Timestamp:
    """The time (UTC) by which a source should have the bar after `dates`."""
    coming = _with_next(dates, calendar)
    finished = finished_at(coming, calendar)[-1]
    day = coming[-1].normalize()
    if calendar and sessions(calendar, coming[0], day)["assumed"].get(day, False):
        return finished + LONG_HOLIDAY
    if calendar and spacing(dates) == DAY:
        return finished + SETTLING
    return finished + LONG_WEEKEND


def missing_bar(dates: pd.DatetimeIndex, calendar: str | None) -> str:
    """A sentence that names the last bar of `dates` and the one that should follow."""
    coming = following(dates, calendar, 1)[0]
    return f"The prices end on {dates[-1]:%Y-%m-%d}, and the bar of {coming:%Y-%m-%d} is due."


def _ends(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The first bars, which set the spacing, and the last one."""
    return pd.DatetimeIndex(dates[:60].append(dates[60:][-1:]))


def _with_next(dates: pd.DatetimeIndex, calendar: str | None) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(dates[:60].append(following(dates, calendar, 1)))
