"""The leaderboard's columns.

To add one, add an entry to `RUN_COLUMNS`, and its line to the table in docs/comparisons.md. It is
then averaged over the seeds, is written to leaderboard.csv, and can be chosen for the paper's table
with `--metrics`. With a `heading`, the terminal and the page show it too.

A score of the forecasts, such as accuracy, is instead one of the target's `metrics`, as in
`targets/classes.py`. A test that compares configurations is computed in `leaderboard.py`, and
named in `TESTS` here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from nextbell.data.calendars import bars_per_year
from nextbell.experiment.result import Result
from nextbell.portfolio.performance import drawdown, ratio
from nextbell.portfolio.statement import CASH, Leader
from nextbell.targets.metrics import Metric


@dataclass(frozen=True)
class Returns:
    """What a run's leading strategy earned on each bar, as fractions.

    Attributes:
        net: Its return after costs, by date.
        excess: That return less the benchmark's.
        per_year: The number of bars in a year.
    """

    net: pd.Series
    excess: pd.Series
    per_year: float

    @classmethod
    def of(cls, run: Result, dates: pd.Series | None = None) -> Self:
        """The returns of a run with a backtest, over the span of its `predictions`.

        Args:
            run: Its predictions may have been cut to the dates that it shares with other runs.
            dates: If given, only the bars that follow the forecasts of these dates count.
        """
        assert run.backtest is not None
        table = run.backtest
        if dates is not None:
            # A bar's return belongs to the last date that was forecast before it.
            forecast_dates = pd.DatetimeIndex(run.predictions["date"].unique())
            previous = (forecast_dates.searchsorted(table.index) - 1).clip(0)
            table = table[forecast_dates[previous].isin(dates)]
        table = table[table.index > run.predictions["date"].iloc[0]]
        end = table.index.searchsorted(run.predictions["target_date"].max(), "right")
        table = table.iloc[:end]

        net = table.iloc[:, 0]
        benchmark = run.leader.against or table.columns[-1]
        excess = net if benchmark == CASH else net - table[benchmark]
        return cls(net, excess, bars_per_year(pd.DatetimeIndex(run.backtest.index)))

    def at(self, bars: np.ndarray) -> Self:
        """The returns at these positions, such as those of a bootstrap's draw."""
        net = pd.Series(self.net.to_numpy()[bars])
        excess = pd.Series(self.excess.to_numpy()[bars])
        return replace(self, net=net, excess=excess)


@dataclass(frozen=True)
class Column:
    """A number that the leaderboard gives for each run. It has `of_run` or `of_returns`.

    Attributes:
        metric: Its title, its unit, its meaning, and whether `higher` or `lower` is better. Give
            `better=None` if neither is; the default is `lower`.
        of_run: Computes it from a run; None if that run has no such number.
        of_returns: Computes it from the backtest. Tables by year and by regime then have it too.
        heading: Its heading in the terminal and on the page; empty to leave it out of those.
    """

    metric: Metric
    of_run: Callable[[Result], float | None] | None = None
    of_returns: Callable[[Returns], float] | None = None
    heading: str = ""


# By name in leaderboard.csv, in that file's order.
RUN_COLUMNS = {
    "validation_loss": Column(
        Metric(
            "Validation loss",
            meaning="The loss on the first fit's validation dates, before the test span.",
        ),
        of_run=lambda run: run.validation_loss,
        heading="validation loss",
    ),
    "net_return": Column(
        Metric(
            "Net return", "% a year", "The leading strategy's mean return after costs.", "higher"
        ),
        of_returns=lambda returns: 100 * returns.per_year * returns.net.mean(),
        heading="net % a year",
    ),
    "sharpe": Column(
        Metric("Sharpe", "ratio", "That return over its yearly volatility.", "higher"),
        of_returns=lambda returns: float(ratio(returns.net.to_numpy(), returns.per_year)),
        heading="Sharpe",
    ),
    "lead": Column(
        Metric("Excess return", "% a year", "That return less the benchmark's.", "higher"),
        of_returns=lambda returns: 100 * returns.per_year * returns.excess.mean(),
    ),
    "information_ratio": Column(
        Metric(
            "Information ratio", "ratio", "The excess return over its yearly volatility.", "higher"
        ),
        of_returns=lambda returns: float(ratio(returns.excess.to_numpy(), returns.per_year)),
    ),
    "drawdown": Column(
        Metric("Drawdown", "%", "The largest fall of wealth from an earlier peak."),
        of_returns=lambda returns: 100 * float(drawdown(returns.net)),
    ),
    "turnover": Column(
        Metric("Turnover", "a year", "Purchases and sales, as a multiple of wealth."),
        of_run=lambda run: run.leader.turnover,
    ),
    "parameters": Column(
        Metric("Parameters", "count", "A model's weights, or the leaves of its trees."),
        of_run=lambda run: run.parameters,
    ),
    "train_seconds": Column(
        Metric("Training time", "s", "The time that the model took, in all folds."),
        of_run=lambda run: run.seconds.get("model"),
    ),
    "total_seconds": Column(
        Metric("Total time", "s", "The time of the whole test."),
        of_run=lambda run: run.seconds.get("total"),
    ),
}

# The other columns of leaderboard.csv.
LABELS = ("lookahead", "warnings", "panel", "label", "dataset", "target")
COUNTS = ("seeds", "n_test")
TESTS = (
    "p_value", "p_corrected", "skill", "in_confidence_set", "checked", "reference",
    "loss_change", "loss_change_low", "loss_change_high", "p_holm",
)  # fmt: skip
TUNING = ("tuning_trials", "tuned_values")
OVERFITTING = ("deflated_sharpe", "deflated_lead", "overfitting_probability")
DEFLATED_SHARPE = Metric(
    "Deflated Sharpe",
    "probability",
    "That the Sharpe ratio is above that of the luckiest of so many runs.",
    "higher",
)
OF_BENCHMARK = ("net_return", "sharpe", "drawdown")  # The columns that a benchmark has too.
RATIOS = ("sharpe", "information_ratio", "deflated_sharpe", "deflated_lead")  # Of return to risk.


def csv_columns(swept_keys: Iterable[str], metrics: Iterable[str]) -> list[str]:
    """All columns of leaderboard.csv in order, for these swept keys and the targets' metrics."""
    scores = [name for metric in metrics for name in (metric, f"{metric}_std")]
    names = [*LABELS, *swept_keys, *COUNTS, *scores, *TESTS, *RUN_COLUMNS, *OVERFITTING, *TUNING]
    return list(dict.fromkeys(names))


def run_values(run: Result) -> dict[str, float]:
    """The run's value in each of `RUN_COLUMNS` that it has."""
    values = backtest_values(run)
    for name, column in RUN_COLUMNS.items():
        value = column.of_run(run) if column.of_run else None
        if value is not None:
            values[name] = float(value)
    return {name: values[name] for name in RUN_COLUMNS if name in values}


def with_riskless_seeds(seeds: pd.DataFrame) -> pd.DataFrame:
    """One configuration's figures, a row a seed, with 0 for a ratio that only some seeds have.

    A seed that never trades has no Sharpe ratio, and one that only holds its benchmark has no
    information ratio. A mean without them would be that of the seeds that took a risk.
    """
    ratios = [name for name in seeds if name.startswith(RATIOS) and seeds[name].notna().any()]
    return seeds.fillna(dict.fromkeys(ratios, 0.0))


def benchmark_run(runs: Iterable[Result]) -> dict[str, Result]:
    """The first backtest's benchmark as if it were that run's strategy, by its column's name.

    It is buy and hold for one instrument. Without any backtest, the result is empty.
    """
    for run in runs:
        if run.backtest is not None:
            name = run.leader.against
            if name not in run.backtest:
                name = run.backtest.columns[-1]
            only = run.backtest[[name]]
            return {str(name): replace(run, backtest=only, leader=Leader(CASH))}
    return {}


def backtest_values(run: Result, dates: pd.Series | None = None) -> dict[str, float]:
    """The values that come from the run's backtest, if it has one; `dates` as for `Returns.of`."""
    if run.backtest is None or len(run.backtest) < 2:
        return {}
    returns = Returns.of(run, dates)
    if len(returns.net) < 2:
        return {}
    return {
        name: float(column.of_returns(returns))
        for name, column in RUN_COLUMNS.items()
        if column.of_returns
    }
