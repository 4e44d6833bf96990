"""The same scores by year, or by market regime, with their intervals."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.experiment.evaluation.verdict import overlap
from nextbell.experiment.result import Result
from nextbell.numerics.stats.comparison import interval, resamples
from nextbell.runs.comparison.columns import (
    OF_BENCHMARK,
    RUN_COLUMNS,
    Returns,
    backtest_values,
    benchmark_run,
    with_riskless_seeds,
)
from nextbell.runs.comparison.groups import ComparisonGroup
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.names import Name
from nextbell.runs.comparison.paper_table import PaperTable, TableOptions, blocks_of, paper_tables
from nextbell.runs.comparison.row_notes import row_notes
from nextbell.targets.base import Target
from nextbell.targets.tables import columns_of

REGIMES = {"rising": "falling", "wild": "calm"}  # Each with its opposite.
BASELINE = "baseline: "  # Starts the label of a baseline, and of the benchmark.
FEWEST_DATES = 10  # For an interval, or four times the labels' overlap if that is more.


def by_period(
    standings: Sequence[Standing], by: str, metrics: Collection[str] = ()
) -> pd.DataFrame:
    """A row for each comparison group, period, and configuration or baseline. Seeds are averaged.

    `METRIC_low` and `METRIC_high` bound a configuration's 95% interval, from a block bootstrap over
    the period's dates. Its ends are averaged over the seeds too, so it does not hold their luck.

    Args:
        standings: One for each comparison group.
        by: `year`; or `regime`, under which each date counts as rising or falling, and as calm or
            wild.
        metrics: Of the backtest's figures, only these get an interval. By default `lead` does.
    """
    periods_of = choose({"year": _years, "regime": _regimes}, by, "--by")
    rows = []
    for standing in standings:
        group = standing.group
        about = {"lookahead": "+".join(group.first.lookahead), "panel": group.title}
        for period, dates in periods_of(group).items():
            for label, scores in _scores_on(dates, standing, metrics or ["lead"]).items():
                rows.append(about | {"label": label, by: period, "dates": len(dates)} | scores)
    return pd.DataFrame(rows)


def period_tables(
    standings: Sequence[Standing], scores: pd.DataFrame, by: str, options: TableOptions
) -> list[PaperTable]:
    """A table for each comparison group, with a column a period, from what `by_period` gave."""
    known = [key for key in scores if any(key in standing.shown for standing in standings)]
    unknown = [key for key in options.metrics if key not in known]
    if unknown:
        raise UserError(f"--by has no metric {unknown[0]}. It has {', '.join(known)}.")
    tables = []
    for whole in paper_tables(standings, options):
        for column, standing in enumerate(whole.standings):
            own = scores[scores["panel"] == standing.group.title]
            tables.append(_table(whole, column, own, by, options))
    return tables


def row_labels(table: PaperTable, column: int) -> dict[str, Name]:
    """The display names of one standing's rows, by their `label` in what `by_period` gives."""
    arms = table.standings[column].group.arms
    names = {arm.label: table.rows[column][name] for name, arm in arms.items()}
    return names | {BASELINE + key: name for key, name in table.baselines.items()}


def _table(
    whole: PaperTable, column: int, scores: pd.DataFrame, by: str, options: TableOptions
) -> PaperTable:
    """One column of the `whole` table, spread over its periods."""
    standing = whole.standings[column]
    rows = whole.rows[column]
    names = row_labels(whole, column)
    models = [name for name in whole.models if name in rows.values()]
    of_arms = standing.table.rename(index=rows)[["seeds", "random", "withheld"]]

    columns = {}
    for period, own in scores.groupby(by, sort=False):
        table = own.set_index("label").rename(index=names).join(of_arms)
        table = table.reindex([*models, *whole.baselines.values()])
        columns[str(period)] = table.assign(fewer_seeds=table["seeds"] < table["seeds"].max())
    no_marks = pd.DataFrame("", [*models, *whole.baselines.values()], range(len(columns)))
    default = [standing.metrics[0], "lead"]
    options = replace(options, metrics=options.metrics or default)
    return replace(
        whole,
        standings=[standing],
        rows=[rows],
        columns=[(whole.column_names[column], period) for period in columns],
        models=models,
        blocks=blocks_of([standing], list(columns.values()), no_marks, options),
        notes=row_notes([standing], [rows], [whole.column_names[column]]),
        overall=pd.DataFrame(),
        by=by,
    )


def _scores_on(
    dates: pd.Series, standing: Standing, traded: Collection[str]
) -> dict[str, dict[str, float]]:
    """By label, the scores of each configuration and then each baseline on these dates."""
    group = standing.group
    target = group.first.target
    lags = overlap(group.first.predictions)
    kept = group.first.predictions["date"].isin(dates).to_numpy()
    by_seed = {}
    for name in standing.table.index:
        arm = group.arms[name]
        by_seed[arm.label] = [
            _of_forecasts(target, run.predictions[kept], lags)
            | _of_backtest(run, dates, traded, lags)
            for run in (arm.runs if arm.random else arm.runs[:1])
        ]
    for name, forecasts in group.first.baselines.items():
        by_seed[BASELINE + name] = [target.metrics(columns_of(forecasts[kept]))]
    for name, run in benchmark_run([*group.arms[standing.reference].runs, *group.runs]).items():
        scores = _of_backtest(run, dates, set(traded) & set(OF_BENCHMARK), lags)
        by_seed[BASELINE + name] = [{k: v for k, v in scores.items() if k.startswith(OF_BENCHMARK)}]
    return {
        label: dict(with_riskless_seeds(pd.DataFrame(seeds)).mean())
        for label, seeds in by_seed.items()
    }


def _of_forecasts(target: Target, forecasts: pd.DataFrame, lags: int) -> dict[str, float]:
    table = columns_of(forecasts)
    scores = target.metrics(table)
    if _has_interval(forecasts["date"].nunique(), lags):
        for key, ends in target.intervals(table, lags).items():
            scores |= _interval_columns(key, ends)
    return scores


def _of_backtest(
    run: Result, dates: pd.Series, with_interval: Collection[str], lags: int
) -> dict[str, float]:
    scores = backtest_values(run, dates)
    keys = [key for key in scores if key in with_interval]
    if not keys or not _has_interval(len(dates), lags):
        return scores
    returns = Returns.of(run, dates)
    draws = [returns.at(bars) for bars in resamples(len(returns.net), lags)]
    for key in keys:
        compute = RUN_COLUMNS[key].of_returns
        assert compute
        scores |= _interval_columns(key, interval(np.array([compute(one) for one in draws])))
    return scores


def _has_interval(dates: int, lags: int) -> bool:
    return dates >= max(FEWEST_DATES, 4 * lags)


def _interval_columns(key: str, ends: tuple[float, float]) -> dict[str, float]:
    return {f"{key}_low": ends[0], f"{key}_high": ends[1]}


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
