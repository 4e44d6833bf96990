"""The same scores by year, or by the kind of market."""

from collections.abc import Sequence

import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.runs.comparison.figures import trading
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.panels import Panel
from nextbell.targets.tables import columns_of

REGIMES = {"rising": "falling", "wild": "calm"}  # Each with its opposite.


def by_period(standings: Sequence[Standing], by: str) -> pd.DataFrame:
    """A row for each panel, configuration or baseline, and period. Seeds are averaged.

    Args:
        standings: The panels.
        by: `year`; or `regime`, under which each date counts as rising or falling, and as calm or
            wild.
    """
    periods_of, rows = choose({"year": _years, "regime": _regimes}, by, "--by"), []
    for standing in standings:
        panel, target = standing.panel, standing.panel.first.target
        about = {"lookahead": "+".join(panel.first.lookahead), "panel": panel.title}
        for period, dates in periods_of(panel).items():
            kept = panel.first.predictions["date"].isin(dates).to_numpy()
            scores = {
                panel.arms[name].label: [
                    target.metrics(columns_of(run.predictions[kept])) | trading(run, dates)
                    for run in panel.arms[name].runs
                ]
                for name in standing.table.index
            } | {
                f"baseline: {name}": [target.metrics(columns_of(table[kept]))]
                for name, table in panel.first.baselines.items()
            }
            for label, seeds in scores.items():
                keys = about | {"label": label, by: period, "dates": len(dates)}
                rows.append(keys | dict(pd.DataFrame(seeds).mean()))
    return pd.DataFrame(rows)


def _years(panel: Panel) -> dict[str, pd.Series]:
    dates = panel.first.predictions["date"].drop_duplicates()
    return {str(year): own for year, own in dates.groupby(dates.dt.year)}


def _regimes(panel: Panel) -> dict[str, pd.Series]:
    runs = (run for arm in panel.arms.values() for run in arm.runs)
    if (table := next((run.regimes for run in runs if run.regimes is not None), None)) is None:
        raise UserError(f"{panel.title}: no run has a regimes.csv. Run one of them again.")
    dates, periods = panel.first.predictions["date"].drop_duplicates(), dict[str, pd.Series]()
    for name, opposite in REGIMES.items():
        flags = table[name].loc[dates].to_numpy()
        periods |= {name: dates[flags], opposite: dates[~flags]}
    return {name: own for name, own in periods.items() if len(own)}
