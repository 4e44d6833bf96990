"""Reads one file of a side series into numbers, with each row's period, release and ticker."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import quoted
from nextbell.data.readers.checks import some, when
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.names import columns_for, plain
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.stamps import date_columns, read_stamps
from nextbell.data.readers.table import Reading, Table, labels
from nextbell.data.releases import Schedule
from nextbell.data.tickers import label

log = logging.getLogger(__name__)

# No file has columns of these names.
KNOWN, PERIOD, OWNER = "\0known", "\0period", "\0ticker"
_NOT_ALWAYS_TICKERS = ("name", "code", "stock")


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
        rows[PERIOD], rows[KNOWN] = (t[rows.index] for t in self.schedule.times(table, stamps))
        rows[OWNER] = self._tickers(table, named)[rows.index]
        if (unreleased := rows[KNOWN].isna()).any():
            left_out = some(rows.index[unreleased])
            log.warning("%s: left out %s without a release date.", table.name, left_out)
        rows = rows[~unreleased]
        if self.start is not None:
            rows = rows[rows[PERIOD] >= self.start]
        if rows.empty:
            raise table.error("no record is left. Check this series' start and release_column.")
        rows = rows.drop_duplicates().sort_values([KNOWN, PERIOD], kind="stable")
        if (conflict := rows.duplicated([OWNER, PERIOD, KNOWN])).any():
            raise table.error(
                f"it has different values for {when(rows[PERIOD][conflict].iloc[0])}. Remove the "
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
        if len(bad := numbers.unreadable):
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
        else:
            positions = (
                [table.find(self.ticker_column, "ticker_column")] if self.ticker_column else []
            )
        if not positions:
            return pd.Series("", index=table.cells.index)
        cells = table.text(positions[0])
        spellings = {label(cell): cell for cell in labels(cells)}
        return cells.map({cell: spellings.get(label(cell), "") for cell in cells.unique()})
