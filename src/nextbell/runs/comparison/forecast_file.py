"""Reading a file of forecasts that another tool made, and matching its lines to samples."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.readers.dates import read_stamps
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.names import columns_for
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.table import Reading, Table, as_text
from nextbell.data.tickers import few_match, matches
from nextbell.data.universe import Universe
from nextbell.runs.store.records import PENDING
from nextbell.targets.base import Target

LEARNING = 70  # Dates that the baselines need before the first forecast, at the least.
SCORES = ("score", "pred", "prediction", "forecast", "signal")  # Other tools' names for y_pred.


@dataclass(frozen=True)
class ForecastFile:
    """What a file of forecasts holds.

    Attributes:
        forecasts: The target's columns, indexed by the universe's sample numbers, in their order.
        lookahead: The switches that its column `lookahead` names, if it has one.
        warnings: That few of its tickers are known, if so.
        findings: How many of its lines were left out, if any were.
    """

    forecasts: pd.DataFrame
    lookahead: list[str]
    warnings: list[str]
    findings: list[str]


def read_forecast_file(
    path: Path, reading: Reading, universe: Universe, target: Target
) -> ForecastFile:
    """The forecasts in a file that can be scored on `universe`.

    Args:
        path: A table with `date` or `target_date`, `ticker` for many stocks, and the target's
            `forecast_columns`.
        reading: Settles what the file leaves open.
        universe: Whose dates and tickers the lines must match.
        target: Says which columns hold a forecast, and what they mean.
    """
    table = _with_pending(read_table(path, reading, []), path)
    header = _header(table, target)
    date_columns: list[str] = [name for name in ("date", "target_date") if name in header]
    if not date_columns or set(target.forecast_columns).isdisjoint(header):
        raise table.error(
            "it needs a column date (the last bar known) or target_date (the bar forecast), and a "
            f"column {' or '.join(target.forecast_columns[:2]).removesuffix(' or lower')}."
        )
    table = table.rows(read_stamps(table, [header.index(date_columns[0])]).wall.notna())
    instruments, warnings = _instruments(table, header, universe)
    days = _days(table, header, date_columns, universe, target)
    samples = np.where((days < 0) | (instruments < 0), -1, universe.grid[days, instruments])
    values = _values(table, header, samples, universe, target)
    try:
        forecasts = target.read_forecasts(values.reset_index(drop=True)).set_axis(values.index)
    except UserError as error:
        raise table.error(str(error)) from error

    findings = []
    if len(forecasts) < len(samples):
        findings.append(
            f"Left out {len(samples) - len(forecasts):,} of the {len(samples):,} forecasts in "
            f"{table.name}: they are empty, repeated, not on a bar of {_whose(universe)}, or among "
            f"its first {_first_day(target)} dates."
        )
    return ForecastFile(forecasts, _switches(table, header), warnings, findings)


def _header(table: Table, target: Target) -> list[str]:
    """The columns under nextbell's names, where the file has Qlib's or other usual ones."""
    header = [name.strip().lower().replace(" ", "_") for name in table.header]
    scores = [header.index(name) for name in SCORES if name in header]
    for name, own, others in (
        ("date", ["date", "target_date"], columns_for("date", table.header)),
        ("ticker", ["ticker"], columns_for("ticker", table.header)),
        ("y_pred", target.forecast_columns, scores),
    ):
        if others and not {*own} & {*header}:
            header[others[0]] = name
    return header


def _with_pending(table: Table, path: Path) -> Table:
    """A run's predictions.csv, with the forecasts that it traded and could not score.

    Without them, a backtest would know in advance which stocks are about to halt or be delisted.
    """
    beside = path.with_name(PENDING)
    if path.name != "predictions.csv" or not beside.is_file():
        return table
    pending = read_table(beside, table.reading, [])
    cells = pending.cells.set_axis(pending.header, axis="columns")
    cells = cells.reindex(columns=table.header, fill_value="").set_axis(table.cells.columns, axis=1)
    cells.index += table.cells.index.max()
    return replace(table, cells=pd.concat([table.cells, cells]))


def _first_day(target: Target) -> int:
    return LEARNING + 3 * target.reach


def _whose(universe: Universe) -> str:
    return universe.name if universe.single else f"a member of {universe.name}"


def _days(
    table: Table, header: list[str], keys: list[str], universe: Universe, target: Target
) -> np.ndarray:
    """The day of each line's last known bar; below 0 where there is none."""
    is_daily = calendars.spacing(universe.dates) >= calendars.DAY
    days = []
    for key in keys:
        stamps = read_stamps(table, [header.index(key)]).wall
        if is_daily:
            stamps = stamps.dt.normalize()
        matched = universe.dates.get_indexer(stamps)
        ahead = target.reach if key == "target_date" else 0
        days.append(np.where(matched < 0, -1, matched - ahead))
    if ((days[0] != days[-1]) & (days[0] >= 0) & (days[-1] >= 0)).any():
        raise table.error(
            f"its target_date is not always {target.in_bars(target.reach)} after date. "
            "Set target.horizon."
        )
    return np.where(days[0] < _first_day(target), -1, days[0])


def _instruments(
    table: Table, header: list[str], universe: Universe
) -> tuple[np.ndarray, list[str]]:
    """Each line's instrument, or -1; and a warning if few of the tickers are known."""
    if universe.single:
        return np.zeros(len(table.cells), dtype=int), []
    if "ticker" not in header:
        raise table.error(f"it needs a column ticker, since {universe.name} has many stocks.")
    codes, names = pd.factorize(as_text(table.cells.iloc[:, header.index("ticker")]))
    spelling = matches(names, universe.tickers)
    misspelt = few_match("the forecasts", names, universe.tickers)
    if len(names) and not spelling:
        raise table.error(misspelt[0])
    places = pd.Index(universe.tickers).get_indexer([spelling.get(name) for name in names])
    if 2 * len(spelling) >= len(names):
        return places[codes], []
    return places[codes], misspelt


def _values(
    table: Table, header: list[str], samples: np.ndarray, universe: Universe, target: Target
) -> pd.DataFrame:
    """The target's columns, with one line for each sample that has them all."""
    columns = {}
    for name in (name for name in target.forecast_columns if name in header):
        numbers = read_numbers(table, header.index(name))
        if len(numbers.unreadable):
            raise table.error(f"its {name} is not a number in row {numbers.unreadable.index[0]}.")
        columns[name] = numbers.values.to_numpy()
    values = pd.DataFrame(columns).dropna(axis="columns", how="all").assign(sample=samples)
    values = values[samples >= 0].dropna().drop_duplicates()
    values = values.set_index("sample").rename_axis(None).sort_index()
    days = universe.sample_days[values.index]
    if values.index.has_duplicates:
        date = universe.dates[days[values.index.duplicated()][0]]
        raise table.error(f"it has different forecasts for {date:%Y-%m-%d}. Keep one.")
    if values.empty or days[0] + target.reach >= len(universe):
        raise table.error(
            f"none of its forecasts can be scored on {universe.name}, which runs from "
            f"{universe.dates[0]:%Y-%m-%d} to {universe.dates[-1]:%Y-%m-%d}. "
            "Check dataset and its dates."
        )
    return values


def _switches(table: Table, header: list[str]) -> list[str]:
    if "lookahead" not in header:
        return []
    marks = as_text(table.cells.iloc[:, header.index("lookahead")]).str.strip().unique()
    return list(dict.fromkeys(name for mark in marks for name in mark.split("+") if name))
