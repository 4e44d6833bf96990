"""The same scores by year, or by market regime."""

from collections.abc import Sequence

import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.runs.comparison.columns import backtest_values
from nextbell.runs.comparison.groups import ComparisonGroup
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.targets.tables import columns_of

REGIMES = {"rising": "falling", "wild": "calm"}  # Each with its opposite.


def by_period(standings: Sequence[Standing], by: str) -> pd.DataFrame:
    """A row for each comparison group, period, and configuration or baseline. Seeds are averaged.

    Args:
        standings: One for each comparison group.
        by: `year`; or `regime`, under which each date counts as rising or falling, and as calm or
            wild.
    """
    periods_of = choose({"year": _years, "regime": _regimes}, by, "--by")
    rows = []
    for standing in standings:
        group = standing.group
        about = {"lookahead": "+".join(group.first.lookahead), "panel": group.title}
        for period, dates in periods_of(group).items():
            for label, scores in _scores_on(dates, standing).items():
                rows.append(about | {"label": label, by: period, "dates": len(dates)} | scores)
    return pd.DataFrame(rows)


def _scores_on(dates: pd.Series, standing: Standing) -> dict[str, dict[str, float]]:
    """By label, the scores of each configuration and then each baseline on these dates."""
    first = standing.group.first
    kept = first.predictions["date"].isin(dates).to_numpy()
    by_seed = {}
    for name in standing.table.index:
        arm = standing.group.arms[name]
        by_seed[arm.label] = [
            first.target.metrics(columns_of(run.predictions[kept])) | backtest_values(run, dates)
            for run in arm.runs
        ]
    for name, forecasts in first.baselines.items():
        by_seed[f"baseline: {name}"] = [first.target.metrics(columns_of(forecasts[kept]))]
    return {label: dict(pd.DataFrame(seeds).mean()) for label, seeds in by_seed.items()}


def _years(group: ComparisonGroup) -> dict[str, pd.Series]:
    dates = group.first.predictions["date"].drop_duplicates()
    return {str(year): own for year, own in dates.groupby(dates.dt.year)}


def _regimes(group: ComparisonGroup) -> dict[str, pd.Series]:
    tables = [run.regimes for run in group.runs if run.regimes is not None]
    if not tables:
        raise UserError(f"{group.title}: no run has a regimes.csv. Run one of them again.")
    dates = group.first.predictions["date"].drop_duplicates()
    periods = {}
    for name, opposite in REGIMES.items():
        holds = tables[0][name].loc[dates].to_numpy()
        periods[name] = dates[holds]
        periods[opposite] = dates[~holds]
    return {name: own for name, own in periods.items() if len(own)}
