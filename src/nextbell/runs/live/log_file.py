"""The file of a forecast log: reading it, however a spreadsheet saved it, and writing it."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.core.files import current, put_in_place, write_text
from nextbell.core.text import escape_cell, unescape_cell
from nextbell.data.readers.dates import read_stamps
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.table import Reading, Table
from nextbell.runs.store.migrations import log_format_1

FORMAT = 2
DATES = ("date", "target_date", "trained_through", "scored")
LABELS = ("instrument", "ticker", "model", "target")
NEEDED = ("date", "target_date", "y_pred", "close", "logged_at", "target", "format")
YEAR_LAST = r"\d\d?(?P<mark>[./-])\d\d?[./-](?P<year>\d{4}|\d\d)\b"  # Such as 03/01/2022.
DAY_FIRST = ("%d", "%m")
MONTH_FIRST = ("%m", "%d")


def read(path: Path) -> pd.DataFrame:
    """The log's lines, with dates and numbers parsed; none if there is no file.

    The file may be of an earlier format, or have been saved from a spreadsheet with another
    separator, decimal mark or date order. Columns that the user added are kept.
    """
    path = current(path)
    if not path.exists():
        return completed(pd.DataFrame(columns=list(NEEDED)))
    try:
        lines = _parsed(read_table(path, Reading(""), NEEDED))
    except ValueError as error:
        # A reader's advice names settings that the log does not have, so only its cause is shown.
        message = str(error).splitlines()[0].removeprefix(f"{path}: ")
        cause = message.partition(". Correct ")[0].rstrip(".")
        raise UserError(f"{path} cannot be read ({cause}). Mend it, or move it away.") from error
    if lines["format"].max() > FORMAT:
        raise UserError(f"{path} comes from a newer nextbell. Upgrade, or move it away.")
    return completed(log_format_1.with_scores(lines).assign(format=FORMAT))


def write(lines: pd.DataFrame, path: Path) -> None:
    """Replace the file with `lines`, with ISO dates and plain numbers."""
    table = pd.DataFrame({name: _cells(column) for name, column in lines.items()})
    if "ticker" in table and (table["ticker"] == "").all():
        table = table.drop(columns="ticker")
    new = path.with_name(f".new-{path.name}")
    write_text(new, table.to_csv(index=False, lineterminator="\n"))
    put_in_place(new, path)


def completed(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines with every column that nextbell reads, each of its proper type."""
    wanted = [*DATES, *LABELS, "previous_close", "late"]
    lines = lines.reindex(columns=lines.columns.union(wanted, sort=False))
    for name in LABELS:
        lines[name] = lines[name].astype(object).fillna("")
    for name in DATES:
        lines[name] = lines[name].astype("datetime64[ns]")
    lines["logged_at"] = lines["logged_at"].astype("datetime64[ns, UTC]")
    return lines.astype(dict.fromkeys(["y_pred", "close", "previous_close", "late"], float))


def _cells(column: pd.Series) -> pd.Series:
    if column.name == "logged_at":
        return column.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00")
    if pd.api.types.is_datetime64_dtype(column):
        return column.dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")
    if column.name in LABELS:
        return column.map(escape_cell, na_action="ignore")
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
        return column.map("{:.0f}".format, na_action="ignore")
    return column


def _parsed(table: Table) -> pd.DataFrame:
    for name in NEEDED:
        if name not in table.header:
            raise UserError(f"it lacks the column {name}")
    table = table.rows(table.text(table.header.index("date")) != "")
    dates = _dates(table)
    columns = {}
    for position, name in enumerate(table.header):
        if name in dates:
            columns[name] = dates[name]
        elif name in LABELS:
            columns[name] = table.text(position).map(unescape_cell)
        elif name:
            columns[name] = _numbers_or_text(table, position)
    lines = pd.DataFrame(columns).reset_index(drop=True)
    if lines["logged_at"].hasnans:
        raise UserError("a line lacks its logged_at")
    lines["logged_at"] = lines["logged_at"].dt.tz_localize("UTC")
    for name in ("y_pred", "close", "format"):
        lines[name] = pd.to_numeric(lines[name])
    return lines


def _numbers_or_text(table: Table, position: int) -> pd.Series:
    """A column of numbers if every cell is one, and otherwise of text."""
    text = table.text(position)
    with suppress(ValueError):  # As nextbell wrote it, which is quick, and may hold inf.
        return pd.Series(np.array([cell or "nan" for cell in text.tolist()], float), text.index)
    # 141.264 may be a fraction or a whole number. Here it is a fraction, in the file's own mark.
    mark = "," if text.str.contains(r",\d+(?:[eE].*|\s*%)?$").any() else "."
    numbers = read_numbers(replace(table, reading=Reading("", decimal=mark)), position)
    if len(numbers.unreadable):
        return text
    return numbers.values.where(~text.str.endswith("%"), numbers.values / 100)


def _dates(table: Table) -> pd.DataFrame:
    """The columns of dates, in whichever order of day and month keeps each line's dates together.

    The readers refuse a column in which no cell proves the order, as a short log's may not.
    """
    date_cells = table.text(table.header.index("date"))
    orders = [MONTH_FIRST]
    if date_cells.str.match(r"\d\d?\.").any():
        orders = [DAY_FIRST, MONTH_FIRST]
    elif date_cells.str.match(YEAR_LAST).any():
        orders = [MONTH_FIRST, DAY_FIRST]

    positions = {name: i for i, name in enumerate(table.header) if name in (*DATES, "logged_at")}
    readings = []
    errors = []
    for order in orders:
        try:
            readings.append({name: _times(table, i, order) for name, i in positions.items()})
        except UserError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return min(map(pd.DataFrame, readings), key=_seconds_apart)


def _times(table: Table, position: int, order: tuple[str, str]) -> pd.Series:
    """A column of dates, in UTC if they have an offset. `order` is for those of `YEAR_LAST`."""
    cells = table.text(position)
    table = table.rows(~cells.duplicated())  # A universe has many lines for each date.
    text = table.text(position)
    year_last = text.str.match(YEAR_LAST)
    parts = [table.rows(~year_last)]
    if year_last.any():
        example = re.match(YEAR_LAST, text[year_last].iloc[0])
        assert example
        year = "%Y" if len(example["year"]) == 4 else "%y"
        stated = Reading("", date_format=example["mark"].join([*order, year]))
        parts.append(replace(table.rows(year_last), reading=stated))

    times = pd.Series(pd.NaT, text.index, "datetime64[ns]")
    for part in parts:
        stamps = read_stamps(part, [position])
        times = times.fillna(stamps.wall - stamps.offset.fillna(pd.Timedelta(0)))
    words = text[times.isna() & (text != "")]  # The readers take these for notes, and skip them.
    if len(words):
        raise UserError(f"{quoted(words.iloc[0])} in row {words.index[0]} is not a date")
    return times.set_axis(text).reindex(cells).set_axis(cells.index)


def _seconds_apart(dates: pd.DataFrame) -> float:
    """How far the lines' dates lie from their target dates, their logging and the line before."""
    gaps = [
        dates["target_date"] - dates["date"],
        dates["logged_at"] - dates["date"],
        dates["date"].diff(),
    ]
    return float(sum(gap.abs().dt.total_seconds().sum() for gap in gaps))
