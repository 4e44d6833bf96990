"""Forecasts that another tool made, judged like a run's own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.data.readers.table import Reading
from nextbell.data.rows import Rows
from nextbell.experiment.conclusion import conclude
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.loop import naive_forecasts
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster.rows import divide
from nextbell.runs.comparison.forecast_file import read_forecast_file
from nextbell.targets.base import Target

CHANCE = 2.5  # Standard errors.
UNCHECKED = "another tool made these forecasts"
WITHHELD = "the stocks without a forecast seem to be chosen by their outcomes"


def score(path: Path, setup: Setup, reading: Reading) -> Result:
    """Judge the forecasts in a file. The outcomes come from `setup.universe`, never from the file.

    Args:
        path: As for `read_forecast_file`. A `lookahead` column, as nextbell writes it, marks the
            result.
        setup: Gives the data, the target, the backtest, and when the baselines are fitted again.
        reading: Settles what the file leaves open.
    """
    target = setup.forecaster.target
    target.check_parameters()
    if target.delay:
        # The outcome then starts at a later close, so a forecast for a suspended stock has one too.
        setup = replace(setup, universe=replace(setup.universe, with_suspended=True))
    universe = setup.universe
    file = read_forecast_file(path, reading, universe, target)
    forecasts = file.forecasts
    rows = Rows(universe, forecasts.index.to_numpy())
    if len(forecasts) and (universe.quote_ratios != 1).any():  # They are at the quoted prices.
        forecasts = target.rescaled(forecasts, 1 / rows.quote_ratios)

    by_fold = []
    baselines = []
    for fold in setup.split.folds_of(universe, np.unique(rows.days)):
        past = Rows.on(universe.known_at(fold.cutoff), fold.train_days)
        training = divide(past, target, setup.forecaster.validation, warmup=0)
        tested = rows[np.isin(rows.days, fold.test_days)]
        by_fold.append(forecasts.loc[tested.numbers])
        baselines.append(naive_forecasts(target, training, fold.train_days, tested))

    on_gaps, withheld = gaps(rows, target, path.name)
    provenance = Provenance(file.lookahead, UNCHECKED, withheld)
    result = conclude(setup, by_fold, baselines, provenance, traded=not withheld)
    return replace(
        result,
        warnings=(*file.warnings, *on_gaps, *result.warnings),
        findings=(*file.findings, *result.findings),
    )


def gaps(rows: Rows, target: Target, name: str) -> tuple[list[str], str]:
    """A warning if members with a bar lack a forecast on the dates of `rows`, from the file `name`.

    Returns:
        That warning; and `WITHHELD` if those members then did better or worse than chance allows.
    """
    universe = rows.universe
    days = np.unique(rows.days)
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
        if abs(_rank_z_score(returns, lacking)) > CHANCE * np.sqrt(last - first):
            warning += " They did not fare as the others did, so nothing is traded."
            return [warning], WITHHELD
    return [warning], ""


def _rank_z_score(returns: pd.DataFrame, chosen: np.ndarray) -> float:
    """How far the `chosen` rank from the middle of their days, in standard errors."""
    ranks = returns.rank(axis="columns", pct=True)
    daily = ranks.sub(ranks.mean(axis="columns"), axis="index").where(chosen).mean(axis="columns")
    return float(daily.sum() / (np.sqrt((daily**2).sum()) or 1))
