"""When the rows of a side series became known, and for how long their values stay current."""

import re
from dataclasses import dataclass

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.readers.stamps import Stamps, latest_utc, read_stamps, time_zone
from nextbell.data.readers.table import Table

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DEFAULT_AGE_DAYS = {"instant": 14, "day": 14, "week": 21, "month": 70, "quarter": 190, "year": 550}
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 168, "month": 744, "year": 8784}


@dataclass(frozen=True)
class Schedule:
    """When the rows of a side series became known, and for how long they stay current.

    Attributes:
        owner: The series' name in messages. The other fields are those of `SideSeries`.
    """

    owner: str
    lag: str | int | None
    release_column: str | None
    frequency: str | None
    timezone: str | None
    max_age: str | None

    def __post_init__(self) -> None:
        if self.lag is None and self.release_column is None:
            raise UserError(
                f"{self.owner}: it does not say when its values became known. A figure is "
                "published after the period that it describes, and using it sooner is look-ahead. "
                "Set lag to the time from the period's end to its release (such as '15 days', or 0 "
                "if there is none), or release_column to a column of release dates."
            )
        if self.frequency not in (None, *_DEFAULT_AGE_DAYS):
            raise UserError(
                f"{self.owner}: frequency must be one of {', '.join(_DEFAULT_AGE_DAYS)}."
            )

    @property
    def lifetime(self) -> pd.Timedelta:
        """How long a value is carried forward: `max_age`, or the default for the frequency."""
        if self.max_age is None:
            return pd.Timedelta(days=_DEFAULT_AGE_DAYS[self.frequency or "day"])
        count, unit = self._span("max_age", self.max_age)
        return pd.Timedelta(hours=count * _HOURS[unit])

    def check_spacing(self, periods: pd.DatetimeIndex) -> None:
        """Refuse records so far apart that the default `max_age` would leave gaps between them."""
        step = periods.unique().sort_values().to_series().diff().dropna().median()
        if self.max_age is None and step > self.lifetime:
            raise UserError(
                f"{self.owner}: its records are over {self.lifetime.days} days apart. Set max_age "
                "to how long a value stays current, such as '70 days'."
            )

    def times(self, table: Table, stamps: Stamps) -> tuple[pd.Series, pd.Series]:
        """The start of each row's period, and the UTC time at which the row became known."""
        zone = time_zone(self.timezone, "this series' timezone")
        start, end = self._periods(table, stamps)
        count, unit = (0, "day") if self.lag is None else self._span("lag", self.lag)
        lag = pd.DateOffset(**{f"{unit}s": count})
        if self.release_column is not None:
            released = read_stamps(table, [table.find(self.release_column, "release_column")])
            return start, released.utc(zone) + lag
        if self.frequency == "instant":
            return start, stamps.utc(zone, exact=stamps.timed.any()) + lag
        return start, latest_utc(end + lag, zone)

    def _periods(self, table: Table, stamps: Stamps) -> tuple[pd.Series, pd.Series]:
        wall, frequency = stamps.wall.dropna(), self.frequency or "day"
        step = wall.drop_duplicates().sort_values().diff().dropna().median()
        daily = pd.isna(step) or pd.Timedelta(hours=20) < step < pd.Timedelta(days=5)
        if self.frequency is None and self.release_column is None and not daily:
            raise table.error(
                f"its records are about {step / pd.Timedelta(days=1):.2g} days apart, and lag "
                f"counts from the end of the period that each describes. Set "
                f"{table.key('frequency')} to that period: {', '.join(_DEFAULT_AGE_DAYS)}."
            )
        days = wall.dt.normalize()
        if frequency == "instant":
            return wall - stamps.offset.fillna(pd.Timedelta(0))[wall.index], wall
        if frequency in _MONTHS:
            start = days.dt.to_period(frequency[0].upper()).dt.start_time
            return start, start + pd.DateOffset(months=_MONTHS[frequency])
        return days, days + pd.Timedelta(days=7 if frequency == "week" else 1)

    def _span(self, option: str, value: object) -> tuple[int, str]:
        text = str(value).strip().lower()
        match = re.fullmatch(
            rf"(\d{{1,5}}) ?({'|'.join(_HOURS)})s?", "0 days" if text == "0" else text
        )
        if not match or int(match[1]) * _HOURS[match[2]] > 30 * _HOURS["year"]:
            raise UserError(
                f"{self.owner}: {option} is {text!r}. Write a whole number and a unit, such as "
                "'36 hours', '15 days' or '2 months', from 0 to 30 years."
            )
        return int(match[1]), match[2]
