"""Turns a price file's stamps into the exchange's local days, or its wall times within a day."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from nextbell.data.readers.dates import DAY, Stamps, in_zone
from nextbell.data.readers.table import Table

ON_THE_EVE = (
    "Stamps are in UTC and fall on the eve of each weekday, so each bar is dated the day after. "
    "Set dataset.calendar if that is wrong."
)


def is_intraday(wall: pd.Series) -> bool:
    """Whether bars with these stamps are shorter than a day."""
    steps = np.diff(np.sort(pd.unique(wall.to_numpy())))
    return bool(len(steps)) and bool(np.mean(steps < np.timedelta64(20, "h")) > 0.4)


def local_days(stamps: Stamps, zone: ZoneInfo | None, table: Table) -> tuple[pd.Series, str]:
    """The trading day of each daily or longer bar, and a finding if it had to be worked out."""
    wall = stamps.wall
    offset = stamps.offset
    days = wall.dt.normalize()
    # A midnight stamp is the day itself, whatever zone it is written in.
    instants = offset.notna() & (wall != days)
    if not instants.any():
        return _without_offsets(wall, zone, table)
    if zone:
        local = in_zone(wall - offset, zone)
        return days.mask(instants, local.dt.normalize()), f"Dates are the days in {zone.key}."
    if (offset[instants] != pd.Timedelta(0)).any():
        return days, ""
    # From 10:00 UTC it is tomorrow somewhere. The right reading keeps bars off the weekend.
    late = instants & (wall.dt.hour >= 10)
    next_days = days.mask(late, days + DAY)
    weekends = _count_weekends(days)
    weekends_if_next = _count_weekends(next_days)
    if not late.any() or weekends < weekends_if_next / 2 or {5, 6} <= set(days.dt.day_of_week):
        return days, "Stamps are in UTC, and each bar is dated by its UTC day."
    if weekends_if_next < weekends / 2:
        return next_days, ON_THE_EVE
    raise table.error(
        f"stamps such as {wall[late].iloc[0]} UTC fall on one day in New York and may fall on the "
        "next in Asia. Set dataset.calendar to the exchange, such as XNYS."
    )


def _without_offsets(wall: pd.Series, zone: ZoneInfo | None, table: Table) -> tuple[pd.Series, str]:
    """A database gives an eastern midnight as the UTC time of the day before, without saying so."""
    days = wall.dt.normalize()
    eve = wall.dt.hour.between(10, 23) & (wall.dt.minute % 15 == 0)
    if zone and eve.any():
        local = in_zone(wall, zone)
        eve &= local == local.dt.normalize()
    weekends = _count_weekends(days[eve])
    weekends_if_next = _count_weekends(days[eve] + DAY)
    if weekends_if_next < weekends / 2:
        return days.mask(eve, days + DAY), ON_THE_EVE
    if zone and eve.any() and weekends == weekends_if_next == 0:
        raise table.error(
            f"{wall[eve].iloc[0]} may be a local time, or midnight in {zone.key} written in UTC. "
            "Give plain dates, a UTC offset, or a whole week of bars."
        )
    return days, ""


def _count_weekends(days: pd.Series) -> int:
    return int((days.dt.day_of_week >= 5).sum())


def wall_times(stamps: Stamps, zone: ZoneInfo | None) -> tuple[pd.Series, pd.Series]:
    """Each intraday bar's local wall time, and a time that puts the bars in their true order."""
    wall = stamps.wall
    if stamps.offset.notna().all():
        utc = wall - stamps.offset
        if zone:
            wall = in_zone(utc, zone)
        return wall, utc
    if zone and wall.duplicated().any():
        # Of two rows in the hour that clocks repeat, the earlier in the file's order is summer's.
        oldest_first = wall.iloc[0] <= wall.iloc[-1]
        summer = ~wall.duplicated(keep="first" if oldest_first else "last")
        local = wall.dt.tz_localize(zone, ambiguous=summer.to_numpy(), nonexistent="NaT")
        if not local.hasnans:
            return wall, local.dt.tz_convert(None)
    return wall, wall


def ascending(wall: np.ndarray) -> pd.DatetimeIndex:
    """Wall times that always rise: in a repeated hour, a microsecond after the bar before."""
    if (np.diff(wall) >= np.timedelta64(1000, "ns")).all():
        return pd.DatetimeIndex(wall, name="date", copy=True)
    steps = np.arange(len(wall)) * np.timedelta64(1000, "ns")
    return pd.DatetimeIndex(np.maximum.accumulate(wall - steps) + steps, name="date")
