"""When a bar opens and closes, and which bars come next."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError

DAY = pd.Timedelta(days=1)
SECOND = pd.Timedelta(seconds=1)

# Yahoo's ticker suffixes. A ticker with none trades in New York, unless it is an index or a pair.
SUFFIXES = {
    "L": "XLON", "DE": "XFRA", "PA": "XPAR", "AS": "XAMS", "MC": "XMAD", "MI": "XMIL", "SW": "XSWX",
    "T": "XTKS", "HK": "XHKG", "SS": "XSHG", "SZ": "XSHG", "NS": "XBOM", "BO": "XBOM", "TO": "XTSE",
    "AX": "XASX", "KS": "XKRX", "SA": "BVMF",
}  # fmt: skip


@dataclass(frozen=True)
class Hours:
    """UTC times for each bar. `regular` is false on a day that the calendar says is closed."""

    opens: pd.DatetimeIndex
    closes: pd.DatetimeIndex
    next_opens: pd.DatetimeIndex
    regular: np.ndarray


def calendar_of(ticker: str) -> str | None:
    if "." in ticker:
        return SUFFIXES.get(ticker.rpartition(".")[2].upper())
    return "XNYS" if ticker.isalpha() else None


def zone(calendar: str | None) -> str | None:
    return str(_calendar(calendar, 1990).tz) if calendar else None


def spacing(dates: pd.DatetimeIndex) -> pd.Timedelta:
    """The usual time between bars, from the first ones so that later rows cannot change it."""
    return pd.Timedelta(dates[:60].to_series().diff().median()) if len(dates) > 1 else DAY


def hours(dates: pd.DatetimeIndex, calendar: str | None) -> Hours:
    """An intraday bar stands at its stamp. Without a calendar a daily bar spans its UTC day."""
    dates = dates.as_unit("ns")
    everywhere = np.ones(len(dates), dtype=bool)
    if spacing(dates) < DAY:
        stamps = _utc(dates, zone(calendar) or "UTC")
        stamps = pd.DatetimeIndex(stamps.to_series().cummax())
        return Hours(stamps, stamps, stamps, everywhere)
    dates = dates.normalize()
    if not calendar:
        starts = dates.tz_localize("UTC")
        return Hours(starts, starts + DAY - SECOND, starts + DAY, everywhere)

    schedule = _schedule(calendar, min(dates[0].year, 1990), _last_year(dates[-1]))
    listed = schedule.reindex(dates)
    usual_opens, _ = _usual_hours(dates, _calendar(calendar, 1990))
    # A special session may run into the evening, so it counts as closed only at midnight.
    midnights = _utc(dates + DAY, str(zone(calendar))) - SECOND
    regular = listed["close"].notna().to_numpy()
    opens = pd.DatetimeIndex(listed["open"]).where(regular, usual_opens)
    closes = pd.DatetimeIndex(listed["close"]).where(regular, midnights)
    planned = pd.DatetimeIndex(schedule["open"].iloc[schedule.index.searchsorted(dates, "right")])
    # Special sessions are announced, and a forecast for one must be out before it opens.
    actual = opens[1:].append(planned[-1:])
    return Hours(opens, closes, planned.where(planned <= actual, actual), regular)


def following(dates: pd.DatetimeIndex, calendar: str | None, count: int) -> pd.DatetimeIndex:
    """The dates of the `count` bars after the last of `dates`."""
    step, last = spacing(dates), dates[-1]
    if step >= 27 * DAY:
        offset = pd.offsets.MonthEnd() if last.day > 25 else pd.DateOffset(months=1)
        return pd.DatetimeIndex([last + offset * (i + 1) for i in range(count)])
    if step < DAY or step > 4 * DAY:
        return pd.date_range(last + step, periods=count, freq=step)
    if calendar:
        days = _schedule(calendar, min(dates[0].year, 1990), _last_year(last)).index
    else:
        weekdays = dates[-60:].day_of_week.value_counts()
        days = pd.date_range(last.normalize(), periods=7 * count + 8)
        days = days[days.day_of_week.isin(weekdays.index[weekdays > weekdays.max() / 4])]
    return pd.DatetimeIndex(days[days > last][:count])


def bars_per_year(dates: pd.DatetimeIndex) -> float:
    return float((len(dates) - 1) / ((dates[-1] - dates[0]) / (365.25 * DAY)))


def _last_year(date: pd.Timestamp) -> int:
    return int(max(date.year, pd.Timestamp.now().year) + 2)


@cache
def _calendar(name: str, first_year: int) -> Any:
    import exchange_calendars

    if name not in exchange_calendars.get_calendar_names():
        raise UserError(
            f"dataset.calendar={name} is not a calendar of exchange-calendars. "
            "Use the exchange's ISO code, such as XNYS, XLON, XSHG or XBOM."
        )
    kind = type(exchange_calendars.get_calendar(name, start="2024-01-01", end="2024-01-31"))
    start = pd.Timestamp(first_year, 1, 1)
    end = pd.Timestamp(_last_year(start), 12, 31)
    return kind(start=max(start, kind.bound_min() or start), end=min(end, kind.bound_max() or end))


@cache
def _schedule(name: str, first_year: int, last_year: int) -> pd.DataFrame:
    """Sessions by date. Outside the years that the calendar covers, every weekday is one."""
    calendar = _calendar(name, first_year)
    days = pd.date_range(f"{first_year}-01-01", f"{last_year}-12-31", unit="ns")
    covered = (days >= calendar.first_session) & (days <= calendar.last_session)
    days = days[(days.day_of_week < 5) & ~covered]
    opens, closes = _usual_hours(days, calendar)
    assumed = pd.DataFrame({"open": opens, "close": closes}, index=days)
    both = pd.concat([calendar.schedule[["open", "close"]], assumed]).sort_index()
    return both.astype("datetime64[ns, UTC]")


def _usual_hours(days: pd.DatetimeIndex, calendar: Any) -> tuple[pd.DatetimeIndex, ...]:
    times = calendar.open_times[-1][1], calendar.close_times[-1][1]
    offsets = [pd.Timedelta(hours=time.hour, minutes=time.minute) for time in times]
    return tuple(_utc(days + offset, str(calendar.tz)) for offset in offsets)


def _utc(local: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    summer = np.ones(len(local), dtype=bool)
    placed = local.tz_localize(timezone, ambiguous=summer, nonexistent="shift_forward")
    return placed.tz_convert("UTC").as_unit("ns")
