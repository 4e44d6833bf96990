"""Forecasts that another tool made, judged like a run's own."""

from dataclasses import replace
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
from nextbell.data.rows import Rows
from nextbell.data.tickers import few_match, matches
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import conclude
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.loop import naive_forecasts
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster.rows import divide
from nextbell.runs.store.records import PENDING
from nextbell.targets.base import Target

CHANCE = 2.5  # Standard errors.
WITHHELD = "the stocks without a forecast seem to be chosen by their outcomes"


def gaps(rows: Rows, target: Target, name: str) -> tuple[list[str], str]:
    """A warning if members with a bar lack a forecast on the dates of `rows`, from the file `name`.

    Returns:
        That warning; and `WITHHELD` if those members then did better or worse than chance allows.
    """
    universe, days = rows.universe, np.unique(rows.days)
    closes = universe.table("close")
    expected = universe.members[days] & closes.notna().to_numpy()[days]
    lacking = expected.copy()
    lacking[days.searchsorted(rows.days), rows.instruments] = False
    if not lacking.any():
        return [], ""
    warning = (
        f"{lacking.sum():,} of {expected.sum():,} member-days on the dates of {name} lack a "
        "forecast. If they were dropped for what happened next, the result is flattered."
    )
    closes = closes.ffill()
    for first, last in {(0, 1), (target.delay, target.reach)}:
        returns = (closes.shift(-last) / closes.shift(-first)).iloc[days].where(expected)
        if abs(_standing(returns, lacking)) > CHANCE * np.sqrt(last - first):
            return [
                f"{warning} They did not fare as the others did, so nothing is traded."
            ], WITHHELD
    return [warning], ""


def _standing(returns: pd.DataFrame, chosen: np.ndarray) -> float:
    """How far the `chosen` rank from the middle of their days, in standard errors."""
    ranks = returns.rank(axis="columns", pct=True)
    daily = ranks.sub(ranks.mean(axis="columns"), axis="index").where(chosen).mean(axis="columns")
    return float(daily.sum() / (np.sqrt((daily**2).sum()) or 1))


LEARNING = 70  # Dates that the baselines need before the first forecast, at the least.
SCORES = ("score", "pred", "prediction", "forecast", "signal")  # Other tools' names for y_pred.
UNCHECKED = "another tool made these forecasts"


def score(path: Path, setup: Setup, reading: Reading) -> Result:
    """Judge the forecasts in a file. The outcomes come from `setup.universe`, never from the file.

    Args:
        path: A table with `date` or `target_date`, `ticker` for a universe, and the target's
            `forecast_columns`. A `lookahead` column, as nextbell writes it, marks the result.
        setup: Gives the data, the target, the backtest, and when the baselines are fitted again.
        reading: Settles what the file leaves open.
    """
    target = setup.forecaster.target
    target.check_parameters()
    if target.delay:
        # The outcome then starts at a later close, so a forecast for a suspended stock has one too.
        setup = replace(setup, universe=replace(setup.universe, with_suspended=True))
    universe = setup.universe
    table = _with_pending(read_table(path, reading, []), path)
    header = _header(table, target)
    keys: list[str] = [key for key in ("date", "target_date") if key in header]
    if not keys or not {*target.forecast_columns} & {*header}:
        raise table.error(
            "it needs a column date (the last bar known) or target_date (the bar forecast), and a "
            f"column {' or '.join(target.forecast_columns[:2]).removesuffix(' or lower')}."
        )
    table = table.rows(read_stamps(table, [header.index(keys[0])]).wall.notna())
    instruments, misspelt = _instruments(table, header, universe)
    days = _days(table, header, keys, universe, target)
    samples = np.where((days < 0) | (instruments < 0), -1, universe.grid[days, instruments])
    values = _values(table, header, samples, universe, target)
    try:
        forecasts = target.read_forecasts(values.reset_index(drop=True)).set_axis(values.index)
    except UserError as error:
        raise table.error(str(error)) from error

    if len(forecasts) and (universe.quote_ratios != 1).any():  # They are at the quoted prices.
        ratios = Rows(universe, forecasts.index.to_numpy()).quote_ratios
        forecasts = target.rescaled(forecasts, 1 / ratios)
    rows, tables, baselines = Rows(universe, forecasts.index.to_numpy()), [], []
    for fold in setup.split.folds_of(universe, np.unique(rows.days)):
        past = Rows.on(universe.known_at(fold.cutoff), fold.train_rows)
        training = divide(past, target, setup.forecaster.validation, warmup=0)
        tested = rows[np.isin(rows.days, fold.test_rows)]
        tables.append(forecasts.loc[tested.numbers])
        baselines.append(naive_forecasts(target, training, fold.train_rows, tested))
    lacking, withheld = gaps(rows, target, path.name)
    provenance = Provenance(_switches(table, header), UNCHECKED, withheld)
    result = conclude(setup, tables, baselines, provenance, traded=not withheld)
    result = replace(result, warnings=(*misspelt, *lacking, *result.warnings))
    if len(forecasts) == len(samples):
        return result
    note = (
        f"Left out {len(samples) - len(forecasts):,} of the {len(samples):,} forecasts in "
        f"{table.name}: they are empty, repeated, not on a bar of {_whose(universe)}, or among its "
        f"first {_first_day(target)} dates."
    )
    return replace(result, findings=(note, *result.findings))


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
    days = []
    for key in keys:
        stamps = read_stamps(table, [header.index(key)]).wall
        daily = calendars.spacing(universe.dates) >= calendars.DAY
        matched = universe.dates.get_indexer(stamps.dt.normalize() if daily else stamps)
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
    return places[codes], misspelt if 2 * len(spelling) < len(names) else []


def _values(
    table: Table, header: list[str], samples: np.ndarray, universe: Universe, target: Target
) -> pd.DataFrame:
    """The target's columns, with one line for each sample that has them all."""
    columns = {}
    for name in (name for name in target.forecast_columns if name in header):
        numbers = read_numbers(table, header.index(name))
        if len(bad := numbers.unreadable):
            raise table.error(f"its {name} is not a number in row {bad.index[0]}.")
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
