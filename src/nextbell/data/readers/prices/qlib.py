"""Qlib's data folders: a calendar, lists of instruments, and a binary file a stock and field."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.intervals import intervals_table

SUFFIX = ".day.bin"
STALE = f"adjclose{SUFFIX}"  # The close is adjusted already, and Qlib's updates neglect this field.


def is_qlib_folder(path: Path) -> bool:
    """Whether `path` has the calendars and the features of a Qlib data folder."""
    return (path / "calendars").is_dir() and (path / "features").is_dir()


def qlib_tickers(folder: Path) -> dict[str, Path]:
    """Each ticker's folder of fields. Qlib writes tickers in capitals, but for these folders."""
    stocks = sorted(path for path in (folder / "features").iterdir() if path.is_dir())
    # Qlib puts a prefix before a name that Windows keeps for a device, such as PRN.
    return {path.name.removeprefix("_qlib_").upper(): path for path in stocks}


def read_qlib_prices(folder: Path, tickers: Iterable[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The bars of `tickers` as a long table, and why each that is not in it was left out."""
    path = folder / "calendars" / "day.txt"
    try:
        calendar = pd.DatetimeIndex(path.read_text(encoding="utf-8-sig").split(), name="date")
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is not a list of days, one a line ({error}).") from error
    stocks = qlib_tickers(folder)
    tables = []
    left_out = {}
    for ticker in tickers:
        try:
            files = sorted(f for f in stocks[ticker].glob(f"*{SUFFIX}") if f.name != STALE)
            fields = {file.name.removesuffix(SUFFIX): _field(file, calendar) for file in files}
        except UserError as error:
            left_out[ticker] = str(error)
            continue
        if "close" not in fields or fields["close"].isna().all():
            left_out[ticker] = f"{stocks[ticker]} holds no closes."
            continue
        tables.append(pd.DataFrame(fields).dropna(subset="close").assign(ticker=ticker))
    if not tables:
        return pd.DataFrame(), left_out
    return pd.concat(tables).reset_index(), left_out


def has_adjusted_volumes(folder: Path) -> bool:
    """Whether the volumes are divided by the adjustment ratios, as in Qlib's own downloads.

    Other folders hold them as traded, in whole shares or in hundredths of a lot. Single precision
    shows that only in small numbers, so many stocks are asked.
    """
    files = [stock / f"volume{SUFFIX}" for stock in qlib_tickers(folder).values()]
    files = [file for file in files if file.is_file()]
    sample = files[:: max(1, len(files) // 50)]
    volumes = np.concatenate([[], *(np.fromfile(file, "<f4")[1:] for file in sample)])
    for largest, decimals in ((2**16, 2), (2**23, 0)):
        small = volumes[(volumes > 0) & (volumes < largest)]
        if len(small) >= 20:
            return bool((small.round(decimals).astype("<f4") != small).mean() > 0.1)
    return True


def _field(path: Path, calendar: pd.DatetimeIndex) -> pd.Series:
    """A file of little-endian float32: its first day's place in the calendar, then the values."""
    try:
        numbers = np.fromfile(path, "<f4")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    room = len(calendar) - (len(numbers) - 1)
    if not len(numbers) or not (0 <= numbers[0] <= room and numbers[0] == int(numbers[0])):
        raise UserError(f"{path} does not fit calendars/day.txt. Dump the folder again.")
    first = int(numbers[0])
    return pd.Series(numbers[1:], calendar[first : first + len(numbers) - 1])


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
