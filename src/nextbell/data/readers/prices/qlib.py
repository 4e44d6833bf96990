"""Qlib's data folders: a calendar, lists of instruments, and a binary file a stock and field."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.formats import table_from_frame
from nextbell.data.readers.intervals import intervals_table
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.prices.price_file import PriceReading
from nextbell.data.readers.prices.rows import PriceRows
from nextbell.data.readers.prices.values import dated_rows, read_values
from nextbell.data.readers.table import MAX_ROWS, Table, check_limit

SUFFIX = ".day.bin"
STALE = f"adjclose{SUFFIX}"  # The close is adjusted already, and Qlib's updates neglect this field.
BATCH = 50  # Stocks whose numbers are read as one table, which shares the work on its columns.


def is_qlib_folder(path: Path) -> bool:
    """Whether `path` has the calendars and the features of a Qlib data folder."""
    return (path / "calendars").is_dir() and (path / "features").is_dir()


def qlib_tickers(folder: Path) -> dict[str, Path]:
    """Each ticker's folder of fields. Qlib writes tickers in capitals, but for these folders."""
    with os.scandir(folder / "features") as entries:
        stocks = sorted(entry.name for entry in entries if entry.is_dir())
    # Qlib puts a prefix before a name that Windows keeps for a device, such as PRN.
    return {name.removeprefix("_qlib_").upper(): folder / "features" / name for name in stocks}


def qlib_files(folder: Path) -> list[Path]:
    """Every file that its daily bars and its lists are read from."""
    places = qlib_tickers(folder).values()
    fields = [place / f"{name}{SUFFIX}" for place in places for name in _field_names(place)]
    return [folder / "calendars" / "day.txt", *qlib_lists(folder).values(), *fields]


@dataclass(frozen=True)
class Stock:
    """One stock's rows that have a close, and the table that messages name."""

    ticker: str
    rows: PriceRows
    table: Table


def qlib_stocks(
    folder: Path, places: Mapping[str, Path], reading: PriceReading, left_out: dict[str, str]
) -> Iterator[Stock]:
    """The rows within the reading's span, stock by stock. One that has none is passed over.

    Args:
        folder: The Qlib data folder.
        places: Those of `qlib_tickers` to read.
        reading: The user's options.
        left_out: Gets the reason for each stock that cannot be read.
    """
    length, days = _calendar(folder, reading)
    fields = {ticker: _field_names(place) for ticker, place in places.items()}
    names = list(dict.fromkeys(name for own in fields.values() for name in own))
    tickers = list(places)
    total = 0
    for start in range(0, len(tickers), BATCH):
        numbers = {}  # By ticker: (names, bars).
        positions = []  # Of each one's bars among `days`.
        for ticker in tickers[start : start + BATCH]:
            try:
                own = _on_calendar(places[ticker], fields[ticker], names, length)
            except UserError as error:
                left_out[ticker] = str(error)
                continue
            traded = np.flatnonzero(~np.isnan(own[names.index("close"), days.number - 1]))
            if len(traded):
                numbers[ticker] = own.take(days.number[traded] - 1, axis=1)
                positions.append(traded)
        if not numbers:
            continue
        rows = days.take(np.concatenate(positions))
        total += len(rows)
        check_limit(str(folder), total, MAX_ROWS, "rows or more")
        table = _table(str(folder), numbers, names, rows, reading)
        layout = Layout.of(table)
        try:
            rows = read_values(table, layout, rows, layout.names, Notes())
        except UserError as error:
            left_out |= dict.fromkeys(numbers, table.reason(error))
            continue
        stops = np.cumsum([len(own) for own in positions])
        for ticker, own, stop in zip(numbers, positions, stops, strict=True):
            yield Stock(ticker, rows.take(slice(stop - len(own), stop)), table)


def _calendar(folder: Path, reading: PriceReading) -> tuple[int, PriceRows]:
    """The number of the calendar's days, and those within the span, numbered from 1."""
    path = folder / "calendars" / "day.txt"
    try:
        calendar = pd.DatetimeIndex(path.read_text(encoding="utf-8-sig").split())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is not a list of days, one a line ({error}).") from error
    table = table_from_frame(pd.DataFrame({"date": calendar}), str(folder), reading)
    return len(calendar), dated_rows(table, Layout([0], {}, {}, None, {}), reading, Notes())[1]


def _field_names(place: Path) -> list[str]:
    files = sorted(os.listdir(place))  # noqa: PTH208 (Thousands of paths are slow to make.)
    return [name.removesuffix(SUFFIX) for name in files if name.endswith(SUFFIX) and name != STALE]


def _on_calendar(place: Path, fields: list[str], names: list[str], length: int) -> np.ndarray:
    """(names, length): a stock's `fields` on each day of the calendar, and NaN elsewhere."""
    values = np.full((len(names), length), np.nan, np.float32)
    for name in fields:
        first, numbers = _field(f"{place}{os.sep}{name}{SUFFIX}", length)
        values[names.index(name), first : first + len(numbers)] = numbers
    if "close" not in fields or np.isnan(values[names.index("close")]).all():
        raise UserError(f"{place} holds no closes.")
    return values


def _table(
    name: str,
    numbers: Mapping[str, np.ndarray],
    names: list[str],
    rows: PriceRows,
    reading: PriceReading,
) -> Table:
    """Some stocks' `numbers` as a long table, whose dates `rows` has."""
    columns = np.concatenate(list(numbers.values()), axis=1)
    codes = np.repeat(np.arange(len(numbers)), [own.shape[1] for own in numbers.values()])
    frame = {
        "date": rows.wall,
        **dict(zip(names, columns, strict=True)),
        "ticker": pd.Categorical.from_codes(codes, pd.Index(list(numbers))),
    }
    return table_from_frame(pd.DataFrame(frame, copy=False), name, reading)


def has_adjusted_volumes(places: Iterable[Path]) -> bool:
    """Whether the volumes are divided by the adjustment ratios, as in Qlib's own downloads.

    Other folders hold them as traded, in whole shares or in hundredths of a lot. Single precision
    shows that only in small numbers, so the folders of many stocks, `places`, are asked.
    """
    files = [place / f"volume{SUFFIX}" for place in places]
    files = [file for file in files if file.is_file()]
    sample = files[:: max(1, len(files) // 50)]
    volumes = np.concatenate([[], *(np.fromfile(file, "<f4")[1:] for file in sample)])
    for largest, decimals in ((2**16, 2), (2**23, 0)):
        small = volumes[(volumes > 0) & (volumes < largest)]
        if len(small) >= 20:
            return bool((small.round(decimals).astype("<f4") != small).mean() > 0.1)
    return True


def _field(path: str, length: int) -> tuple[int, np.ndarray]:
    """A file of little-endian float32: its first day's place in the calendar, then the values."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = file.read()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    numbers = np.frombuffer(content, "<f4", len(content) // 4)
    room = length - (len(numbers) - 1)
    if not len(numbers) or not (0 <= numbers[0] <= room and numbers[0] == int(numbers[0])):
        raise UserError(f"{path} does not fit calendars/day.txt. Dump the folder again.")
    return int(numbers[0]), numbers[1:]


def qlib_lists(folder: Path) -> dict[str, Path]:
    """The folder's lists of instruments by name, such as `csi300`."""
    return {path.stem: path for path in sorted((folder / "instruments").glob("*.txt"))}


def read_qlib_members(folder: Path, name: str) -> pd.DataFrame:
    """The membership intervals in one of the folder's lists, whose lines are ticker, start, end."""
    lists = qlib_lists(folder)
    if name not in lists:
        raise UserError(
            f"dataset.members={quoted(name)} is neither a file nor a list of {folder}, which has "
            f"{listing(lists) or 'none'}."
        )
    try:
        lines = lists[name].read_text("utf-8-sig").splitlines()
        rows = [line.split("\t") for line in lines if line]
        return intervals_table(
            (ticker.upper(), pd.Timestamp(start).normalize(), pd.Timestamp(end))
            for ticker, start, end in rows
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"{lists[name]} cannot be read as lines of ticker, start and end, with tabs between "
            f"them ({error})."
        ) from error
