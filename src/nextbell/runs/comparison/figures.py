"""What a leaderboard says of a run besides its metrics: its trading, its size and its time."""

import numpy as np
import pandas as pd

from nextbell.data.calendars import bars_per_year
from nextbell.experiment.result import Result
from nextbell.numerics.stats.overfitting import deflated_sharpes, overfitting_probability
from nextbell.portfolio.performance import drawdown, ratio
from nextbell.portfolio.statement import CASH
from nextbell.runs.comparison.panels import Panel
from nextbell.runs.comparison.wording import some
from nextbell.targets.metrics import Metric

FIGURES = {
    "validation_loss": Metric(
        "Validation loss", "", "The loss on the first fit's validation dates, before the test span."
    ),
    "net_return": Metric(
        "Net return", "% a year", "The leading strategy's mean return after costs.", "higher"
    ),
    "sharpe": Metric("Sharpe", "ratio", "That return over its yearly volatility.", "higher"),
    "lead": Metric("Lead", "% a year", "That return less the benchmark's.", "higher"),
    "information_ratio": Metric(
        "Information ratio", "ratio", "The lead over its yearly volatility.", "higher"
    ),
    "drawdown": Metric("Drawdown", "%", "The largest fall of wealth from an earlier peak."),
    "turnover": Metric("Turnover", "a year", "Purchases and sales, as a multiple of wealth."),
    "parameters": Metric("Parameters", "count", "A model's weights, or the leaves of its trees."),
    "train_seconds": Metric("Training time", "s", "The time that the model took, in all folds."),
    "total_seconds": Metric("Total time", "s", "The time of the whole test."),
}


def figures(run: Result) -> dict[str, float]:
    """Each of `FIGURES` that the run has. Trading counts on the dates of its `predictions`."""
    known = {
        "validation_loss": run.validation_loss,
        **trading(run),
        "turnover": run.leader.turnover,
        "parameters": run.parameters,
        "train_seconds": run.seconds.get("model"),
        "total_seconds": run.seconds.get("total"),
    }
    return {key: float(value) for key, value in known.items() if value is not None}


def trading(run: Result, dates: pd.Series | None = None) -> dict[str, float]:
    """The leading strategy's figures, on all bars or on those that follow these `dates`."""
    if run.backtest is None or len(table := _returns(run, dates)) < 2:
        return {}
    yearly = bars_per_year(pd.DatetimeIndex(run.backtest.index))
    net, lead = table.to_numpy().T
    return {
        "net_return": 100 * yearly * net.mean(),
        "sharpe": float(ratio(net, yearly)),
        "lead": 100 * yearly * lead.mean(),
        "information_ratio": float(ratio(lead, yearly)),
        "drawdown": 100 * float(drawdown(table["net"])),
    }


def overfitting(panel: Panel) -> tuple[pd.DataFrame, str]:
    """Each arm's deflated Sharpe ratios, with the panel's probability of overfitting; in words too.

    Each run counts as a trial, and an arm has the mean of its seeds.
    """
    runs = [(name, run) for name, arm in panel.arms.items() for run in arm.runs if not arm.withheld]
    traded = {(k, i): _returns(run) for i, (k, run) in enumerate(runs) if run.backtest is not None}
    if len({name for name, _ in traded}) < 2 or panel.first.lookahead:
        return pd.DataFrame(), ""
    returns = pd.concat(traded, axis="columns", join="inner")
    net, lead = (returns.xs(key, axis="columns", level=2) for key in ("net", "lead"))
    if len(net) < 3 or not (net.std() > 0).any():
        return pd.DataFrame(), ""
    columns = {
        "sharpe": net.mean() / net.std(),
        "deflated_sharpe": deflated_sharpes(net.to_numpy()),
        "deflated_lead": deflated_sharpes(lead.to_numpy()),
    }
    table = pd.DataFrame(columns).groupby(level=0).mean()
    best, probability = table.pop("sharpe").idxmax(), overfitting_probability(net.to_numpy())
    deflated, of_lead = table.loc[best]
    words = (
        f"In the backtest, {some([panel.arms[best].label])} has the highest Sharpe ratio. Deflated "
        f"for {len(traded):,} runs, the probability that it is above luck is {deflated:.2f}"
    )
    words += "." if np.isnan(of_lead) else f", and for its lead over the benchmark {of_lead:.2f}."
    if not np.isnan(probability):
        words += f" The probability of backtest overfitting is {probability:.2f}."
    return table.assign(overfitting_probability=probability), words


def choice_by_validation(panel: Panel, table: pd.DataFrame) -> str:
    """Names the arm that could have been chosen without the test; nothing if they do not differ."""
    losses = table.reindex(columns=["validation_loss"])["validation_loss"][table["withheld"] == ""]
    if losses.isna().any() or losses.astype("float32").nunique() < 2 or panel.first.lookahead:
        return ""
    name, key = losses.idxmin(), panel.first.target.headline
    return (
        f"Validation, before the test span, would have chosen {panel.arms[name].label}, whose "
        f"{key} is {table.loc[name, key]:.4g}."
    )


def _returns(run: Result, dates: pd.Series | None = None) -> pd.DataFrame:
    """`net` and `lead`, by bar."""
    assert run.backtest is not None
    table, tested = run.backtest, run.predictions
    if dates is not None:
        # A bar's return belongs to the last date that was forecast before it.
        known = pd.DatetimeIndex(tested["date"].unique())
        table = table[known[(known.searchsorted(table.index) - 1).clip(0)].isin(dates)]
    table = table[table.index > tested["date"].iloc[0]]
    table = table.iloc[: table.index.searchsorted(tested["target_date"].max(), "right")]
    against = run.leader.against or table.columns[-1]
    net = table.iloc[:, 0]
    return pd.DataFrame({"net": net, "lead": net - (0 if against == CASH else table[against])})
