"""Puts the records of a file of attributes on a universe's clock."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data import calendars
from nextbell.data.attributes import DAILY, EVERYONE, table_of
from nextbell.data.readers.attributes import Records, read_attributes
from nextbell.data.readers.dates import time_zone
from nextbell.data.readers.table import Reading
from nextbell.data.tickers import few_match, matches
from nextbell.data.universe import Universe

QUOTES = ("quoted_close", "quoted_vwap")


def with_files(universe: Universe, paths: Iterable[Path], reading: Reading) -> Universe:
    """`universe` with the attributes in the user's files, and with what to say about them."""
    sources: dict[str, Path] = {}
    settled: set[str] = set()
    for path in paths:
        file = read_attributes(path, reading, universe.tickers)
        settled |= file.settled
        names = [name for records in file.parts for name in records.values]
        for name in names:
            other = sources.setdefault(name, path)
            if other != path:
                raise UserError(
                    f"Both {other} and {path} have a column {quoted(name)}. Rename one."
                )
        for records in file.parts:
            universe = universe.with_attributes(on_clock(records, universe))
        whose = ", for every stock" if EVERYONE in file.parts[0].tickers.categories else ""
        finding = f"Attributes from {path.name}{whose}: {listing(names, 30)}."
        warnings = [*file.warnings, *_shortfalls(path, file.parts[0], universe)]
        universe = universe.noting([finding], warnings)
    asked = {f"columns.{role}": name for role, name in (reading.columns or {}).items()}
    asked |= {f"where.{name}": name for name in reading.where or {}}
    idle = sorted(asked.keys() - settled)
    if idle:
        raise UserError(
            f"{reading.prefix}{idle[0]} names the column {quoted(asked[idle[0]])}, and no file of "
            "dataset.attributes has it. Check its spelling."
        )
    return universe


def _shortfalls(path: Path, records: Records, universe: Universe) -> list[str]:
    """Warnings on a file that covers few of the tickers, or that is out of date."""
    names = _instruments(records, universe)
    warnings = [] if EVERYONE in names else few_match(path.name, names, universe.tickers)
    days = records.known.wall.dt.normalize()
    last = universe.dates[-1].normalize()
    recent = universe.dates[universe.dates.normalize() <= days.max()][-20:].normalize()
    if days.max() < last and len(recent) == 20 and recent.isin(days).all():
        warnings.append(
            f"{path.name} has a row for each day, but ends on {days.max():%Y-%m-%d}, before "
            "the prices do. Bring it up to date."
        )
    return warnings


def on_clock(records: Records, universe: Universe) -> dict[str, pd.DataFrame]:
    """Each attribute's table: a value holds from its date until the ticker's next row."""
    names = _instruments(records, universe)
    tickers = [EVERYONE] if names == [EVERYONE] else universe.tickers
    spelling = matches(names, tickers)
    column_of = pd.Index(tickers).get_indexer([spelling.get(name) for name in names])
    rows = _rows_in_force(records, universe, column_of[records.tickers.codes], len(tickers))
    dates = universe.dates.normalize().to_numpy()[:, None]
    times = records.known.wall.to_numpy()
    ended = dates[:, 0] > records.known.wall.max()
    tables = {}
    for name, values in records.values.items():
        if isinstance(values, pd.Categorical):
            classes = np.array([*values.categories, np.nan], dtype=object)
            table = classes[np.append(values.codes, -1)[rows]]
        else:
            table = np.append(values, values.dtype.type(np.nan))[rows]
        if name in DAILY:
            table[ended] = np.nan
        if name in QUOTES:  # A stock's quote says nothing of the next day's.
            table[times.astype("M8[D]")[rows] != dates] = np.nan
        tables[name] = table_of(table, universe.dates, tickers)
    return tables


def _rows_in_force(
    records: Records, universe: Universe, columns: np.ndarray, width: int
) -> np.ndarray:
    """(days, width): the position of the record that holds on each day; -1 where none does.

    `columns` has each record's column, or -1 for a ticker that the prices lack.
    """
    times = records.known.wall.to_numpy()
    # With the records in the order of their times, the latest is the one with the highest number.
    order = np.argsort(times, kind="stable")
    days = _first_days(records, universe)[order]
    # A last row and a last column take the records that come too late, or are of other tickers.
    latest = np.full((len(universe) + 1, width + 1), -1, np.int32)
    np.maximum.at(latest, (days, columns[order]), np.arange(len(order), dtype=np.int32))
    latest = np.maximum.accumulate(latest[:-1, :-1], axis=0)
    rows = np.where(latest < 0, -1, order[latest])
    if not np.isnat(records.ends).all():
        dates = universe.dates.normalize().to_numpy()[:, None]
        rows[records.ends[rows] < dates] = -1
    if records.listed is not None and records.listed.any():
        # A whole list, such as an index's weights, ends the values of the tickers that it lacks.
        listed = records.listed[order]
        newest = np.searchsorted(days[listed], np.arange(len(universe)), "right") - 1
        superseded = times[rows] < times[order][listed][newest, None]
        rows[superseded & (newest >= 0)[:, None]] = -1
    return rows


def _instruments(records: Records, universe: Universe) -> list[str]:
    """The file's tickers. Where it and the prices have one each, they are the same instrument."""
    names = list(records.tickers.categories)
    if len(names) == len(universe.markets) == 1:
        return [EVERYONE]
    return names


def _first_days(records: Records, universe: Universe) -> np.ndarray:
    """For each record, the first day by whose close it is known."""
    known = records.known
    dates = universe.dates
    intraday = len(dates) > 1 and calendars.spacing(dates) < calendars.DAY
    days = dates.normalize().searchsorted(known.wall, "right" if intraday else "left")
    timed = known.timed.to_numpy()
    if timed.any():
        times = known.utc(time_zone(calendars.zone(universe.calendar), "dataset.calendar"))
        closes = universe.closes
        if not universe.calendar:  # The exchange may be anywhere, and have closed a day earlier.
            closes = closes - calendars.DAY
        days[timed] = closes.searchsorted(times[timed])
    return days
