"""The file of a side series: its numbers, and each row's period, time of release and ticker."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.core.text import day
from nextbell.data.readers.dates import Stamps, date_columns, latest_utc, read_stamps, time_zone
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.names import columns_for, plain
from nextbell.data.readers.notes import some
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.table import Reading, Table, labels
from nextbell.data.tickers import label

log = logging.getLogger(__name__)

# No file has columns of these names.
KNOWN = "\0known"
PERIOD = "\0period"
OWNER = "\0ticker"
_NOT_ALWAYS_TICKERS = ("name", "code", "stock")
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
        count, unit = self._span("lag", 0 if self.lag is None else self.lag)
        lag = pd.DateOffset(**{f"{unit}s": count})
        if self.release_column is not None:
            released = read_stamps(table, [table.find(self.release_column, "release_column")])
            return start, released.utc(zone) + lag
        if self.frequency == "instant":
            return start, stamps.utc(zone, exact=stamps.timed.any()) + lag
        return start, latest_utc(end + lag, zone)

    def _periods(self, table: Table, stamps: Stamps) -> tuple[pd.Series, pd.Series]:
        """The start and the end of the period that each dated row describes."""
        wall = stamps.wall.dropna()
        frequency = self.frequency or "day"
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
        """A setting such as `36 hours` as a count and a unit."""
        text = str(value).strip().lower()
        if text == "0":
            return 0, "day"
        match = re.fullmatch(rf"(\d{{1,5}}) ?({'|'.join(_HOURS)})s?", text)
        if not match or int(match[1]) * _HOURS[match[2]] > 30 * _HOURS["year"]:
            raise UserError(
                f"{self.owner}: {option} is {text!r}. Write a whole number and a unit, such as "
                "'36 hours', '15 days' or '2 months', from 0 to 30 years."
            )
        return int(match[1]), match[2]


@dataclass(frozen=True)
class SeriesFile:
    """How a `SideSeries` reads its file. The fields are the series' own, as lists and dates.

    Attributes:
        inputs: The columns to read, each with the other names that a file may give it.
    """

    inputs: Mapping[str, Sequence[str]]
    schedule: Schedule
    reading: Reading
    dates: Sequence[str | int]
    where: Mapping[str, Any]
    missing: Sequence[str | float]
    ticker_column: str | int | bool
    start: pd.Timestamp | None

    def read(self, path: Path, name: str | None = None) -> dict[str, pd.DataFrame]:
        """Every release in the file, by ticker; a file without tickers has the key "".

        Each table is indexed by the start of the period, holds the inputs and `KNOWN`, and is in
        the order of release. `name` stands for the file in messages.
        """
        release = [self.schedule.release_column] if self.schedule.release_column else []
        aliases = [alias for names in self.inputs.values() for alias in names]
        named = [*self.inputs, *aliases, *self.where, *self.dates, *release]
        table = read_table(path, self.reading, named, name)
        for column, value in self.where.items():
            table = table.where(table.find(column, "where"), value, "where")
        stamps = read_stamps(table, self._date_columns(table))
        table = table.rows(stamps.wall.notna())
        if table.cells.empty:
            raise table.error(f"it has no dated rows. Check the file, and {table.key('date')}.")
        rows = pd.DataFrame({column: self._numbers(table, column) for column in self.inputs})
        rows = rows.dropna(how="all")
        periods, known = self.schedule.times(table, stamps)
        rows[PERIOD] = periods[rows.index]
        rows[KNOWN] = known[rows.index]
        rows[OWNER] = self._tickers(table, named)[rows.index]
        unreleased = rows[KNOWN].isna()
        if unreleased.any():
            left_out = some(rows.index[unreleased])
            log.warning("%s: left out %s without a release date.", table.name, left_out)
        rows = rows[~unreleased]
        if self.start is not None:
            rows = rows[rows[PERIOD] >= self.start]
        if rows.empty:
            raise table.error("no record is left. Check this series' start and release_column.")
        rows = rows.drop_duplicates().sort_values([KNOWN, PERIOD], kind="stable")
        conflict = rows.duplicated([OWNER, PERIOD, KNOWN])
        if conflict.any():
            raise table.error(
                f"it has different values for {day(rows[PERIOD][conflict].iloc[0])}. Remove the "
                f"wrong row, or choose rows with {table.key('where')}, or name its ticker_column, "
                "or set a shorter frequency."
            )
        by_ticker = rows.set_index(PERIOD).rename_axis(None).groupby(OWNER, sort=False)
        return {str(ticker): own.drop(columns=OWNER) for ticker, own in by_ticker}

    def _date_columns(self, table: Table) -> list[int]:
        if self.dates:
            return [table.find(column, "date") for column in self.dates]
        if self.schedule.release_column is None:
            return date_columns(table, table.key("date"))
        release = table.find(self.schedule.release_column, "release_column")
        header = tuple("" if p == release else name for p, name in enumerate(table.header))
        with suppress(UserError):  # A calendar of releases has no other dates.
            others = replace(table, header=header, cells=table.cells.drop(columns=release))
            return date_columns(others, "")
        return [release]

    def _numbers(self, table: Table, column: str) -> pd.Series:
        header = {plain(name) for name in table.header}
        names = (name for name in (column, *self.inputs[column]) if plain(name) in header)
        position = table.find(next(names, column), "columns")
        numbers = read_numbers(table, position, self.missing)
        bad = numbers.unreadable
        if len(bad):
            raise table.error(
                f"column {table.title(position)} is not a number in {some(bad.index)}, such as "
                f"{quoted(bad.iloc[0])}. Correct it, or list such marks in {table.key('missing')}."
            )
        if numbers.values.isna().all():
            raise table.error(
                f"column {table.title(position)} is empty. Take it out of {table.key('columns')}."
            )
        return numbers.values

    def _tickers(self, table: Table, named: Sequence[object]) -> pd.Series:
        if self.ticker_column is True:
            taken = {*map(plain, named), *_NOT_ALWAYS_TICKERS}
            likely = columns_for("ticker", table.header)
            positions = [p for p in likely if plain(table.header[p]) not in taken]
        elif self.ticker_column:
            positions = [table.find(self.ticker_column, "ticker_column")]
        else:
            positions = []
        if not positions:
            return pd.Series("", index=table.cells.index)
        cells = table.text(positions[0])
        spellings = {label(cell): cell for cell in labels(cells)}
        return cells.map({cell: spellings.get(label(cell), "") for cell in cells.unique()})
