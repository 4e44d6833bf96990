"""The file of the forecasts that `predict` has given: reading it, however saved, and writing it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.files import current, put_in_place, write_text
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.table import Reading, Table

NAME = "forecast_log.csv"
FORMAT = 2
DATES = ("date", "target_date", "trained_through", "scored")
LABELS = ("instrument", "ticker", "model", "target")
NEEDED = ("date", "target_date", "y_pred", "close", "logged_at", "target", "format")
FORMULA = r"[=+@-]"  # A spreadsheet runs text that starts so, unless an apostrophe comes first.


def read(path: Path) -> pd.DataFrame:
    """The log's lines, with dates and numbers parsed; none if there is no file.

    The file may be of format 1, or have been saved from a spreadsheet with another separator,
    decimal mark or date order. Columns that the user added are kept.
    """
    if not (path := current(path)).exists():
        return completed(pd.DataFrame(columns=list(NEEDED)))
    try:
        table = read_table(path, Reading(""), NEEDED)
        if lacking := [name for name in NEEDED if name not in table.header]:
            raise UserError(f"it lacks the column {lacking[0]}")
        table = table.rows(table.text(table.header.index("date")) != "")
        columns = {name: _column(table, i) for i, name in enumerate(table.header) if name}
        lines = _with_dates(pd.DataFrame(columns).reset_index(drop=True))
        for name in ("y_pred", "close", "format"):
            lines[name] = pd.to_numeric(lines[name])
    except ValueError as error:
        cause = str(error).splitlines()[0].removeprefix(f"{path}: ").rstrip(".")
        raise UserError(f"{path} cannot be read ({cause}). Mend it, or move it away.") from error
    if lines["format"].max() > FORMAT:
        raise UserError(f"{path} comes from a newer nextbell. Upgrade, or move it away.")
    return completed(_from_format_1(lines))


def write(lines: pd.DataFrame, path: Path) -> None:
    """Replace the file with `lines`, with ISO dates and plain numbers."""
    cells = {}
    for name, column in lines.items():
        if name == "logged_at":
            cells[name] = column.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00")
        elif pd.api.types.is_datetime64_dtype(column):
            cells[name] = column.dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")
        elif name in LABELS:
            cells[name] = column.str.replace(f"^({FORMULA})", r"'\1", regex=True)
        elif pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
            cells[name] = column.map("{:.0f}".format, na_action="ignore")
        else:
            cells[name] = column
    table = pd.DataFrame(cells)
    if "ticker" in table and (table["ticker"] == "").all():
        table = table.drop(columns="ticker")
    new = path.with_name(f".new-{path.name}")
    write_text(new, table.to_csv(index=False, lineterminator="\n"))
    put_in_place(new, path)


def _column(table: Table, position: int) -> pd.Series:
    """A column of numbers if every cell is one, and otherwise of text."""
    name, text = table.header[position], table.text(position)
    if name in LABELS:
        return text.str.replace(f"^'({FORMULA})", r"\1", regex=True)
    if name in (*DATES, "logged_at"):
        return text
    with suppress(ValueError):  # As nextbell wrote it.
        return pd.Series(np.array([cell or "nan" for cell in text.tolist()], float), text.index)
    # 141.264 may be a fraction or a whole number. Here it is a fraction, in the file's own mark.
    mark = "," if text.str.contains(r",\d+(?:[eE].*|\s*%)?$").any() else "."
    marked = Table(table.name, table.header, table.cells, Reading("", decimal=mark))
    numbers = read_numbers(marked, position)
    if len(numbers.unreadable):
        return text
    return numbers.values.where(~text.str.endswith("%"), numbers.values / 100)


def _with_dates(lines: pd.DataFrame) -> pd.DataFrame:
    """Of the two ways to read 03/01/2022, the one that keeps each line's dates together."""
    names = [name for name in (*DATES, "logged_at") if name in lines]

    def parsed(day_first: bool) -> pd.DataFrame:
        return pd.DataFrame({name: _dates(lines[name], day_first) for name in names})

    def spread(dates: pd.DataFrame) -> float:
        gaps = dates[["target_date", "logged_at"]].sub(dates["date"], axis=0)
        steps = dates["date"].diff().abs()
        return float(
            sum(gap.abs().dt.total_seconds().sum() for gap in (*dict(gaps).values(), steps))
        )

    dotted = bool(lines["date"].str.match(r"\d\d?\.").any())
    dates = parsed(dotted)
    if lines["date"].str.match(r"\d\d?\D").any():
        dates = min(dates, parsed(not dotted), key=spread)
    if dates[["date", "logged_at"]].isna().any(axis=None):
        raise UserError("a line lacks its logged_at")
    return lines.assign(**dict(dates)).assign(logged_at=dates["logged_at"].dt.tz_localize("UTC"))


def _dates(text: pd.Series, day_first: bool) -> pd.Series:
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("ns")
    if (other := dates.isna() & (text != "")).any():
        rest = pd.to_datetime(text[other], format="mixed", dayfirst=day_first, utc=True)
        dates = dates.fillna(rest.dt.as_unit("ns"))
    return dates.dt.tz_localize(None)


def _from_format_1(lines: pd.DataFrame) -> pd.DataFrame:
    """Format 1 had no `score` beside a probability. Its instrument and model stay blank here."""
    old = lines["format"] < FORMAT
    if old.any() and "probability" in lines:
        score = lines["probability"] - 0.5
        lines["score"] = lines["score"].fillna(score.where(old)) if "score" in lines else score
    return lines.assign(format=FORMAT)


def completed(lines: pd.DataFrame) -> pd.DataFrame:
    """With every column that nextbell reads, each of its proper type."""
    wanted = [*DATES, *LABELS, "previous_close", "late"]
    lines = lines.reindex(columns=lines.columns.union(wanted, sort=False))
    for name in LABELS:
        lines[name] = lines[name].astype(object).fillna("")
    for name in DATES:
        lines[name] = lines[name].astype("datetime64[ns]")
    lines["logged_at"] = lines["logged_at"].astype("datetime64[ns, UTC]")
    return lines.astype(dict.fromkeys(["y_pred", "close", "previous_close", "late"], float))
