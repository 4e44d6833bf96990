"""How far the best of many configurations owes its place to having been chosen on the test span."""

import numpy as np
import pandas as pd

from nextbell.numerics.stats.overfitting import deflated_sharpes, overfitting_probability
from nextbell.runs.comparison.columns import Returns, with_riskless_seeds
from nextbell.runs.comparison.groups import ComparisonGroup


def backtest_overfitting(group: ComparisonGroup) -> tuple[pd.DataFrame, str]:
    """Deflate each arm's Sharpe ratios, and estimate the probability of backtest overfitting.

    Each run counts as a trial, and an arm has the mean of its seeds.

    Returns:
        A table with a row for each traded arm and the columns of `columns.OVERFITTING`, and the
        same in words. Both are empty with look-ahead, or with fewer than two such arms.
    """
    runs = [(name, run) for name, arm in group.arms.items() if not arm.withheld for run in arm.runs]
    trials = {
        (name, i): Returns.of(run)
        for i, (name, run) in enumerate(runs)
        if run.backtest is not None and len(run.backtest) > 1
    }
    if len({name for name, _ in trials}) < 2 or group.first.lookahead:
        return pd.DataFrame(), ""
    net = pd.concat({key: one.net for key, one in trials.items()}, axis=1, join="inner")
    excess = pd.concat({key: one.excess for key, one in trials.items()}, axis=1, join="inner")
    if len(net) < 3 or not (net.std() > 0).any():
        return pd.DataFrame(), ""

    by_trial = {
        "sharpe": net.mean() / net.std(),
        "deflated_sharpe": deflated_sharpes(net.to_numpy()),
        "deflated_lead": deflated_sharpes(excess.to_numpy()),
    }
    by_arm = pd.DataFrame(by_trial).groupby(level=0)
    table = by_arm.apply(lambda seeds: with_riskless_seeds(seeds).mean())
    best = table.pop("sharpe").idxmax()
    table["overfitting_probability"] = overfitting_probability(net.to_numpy())
    return table, _in_words(group.arms[best].label, table.loc[best], len(trials))


def choice_by_validation(group: ComparisonGroup, table: pd.DataFrame) -> str:
    """A sentence that names the arm which could have been chosen without seeing the test span.

    It is empty if the validation losses in `table`, a standing's, are unknown or all the same.
    """
    if "validation_loss" not in table or group.first.lookahead:
        return ""
    losses = table.loc[table["withheld"] == "", "validation_loss"]
    if losses.isna().any() or losses.astype("float32").nunique() < 2:
        return ""
    chosen = losses.idxmin()
    metric = group.first.target.headline
    return (
        f"Validation, before the test span, would have chosen {group.arms[chosen].label}, whose "
        f"{metric} is {table.loc[chosen, metric]:.4g}."
    )


def _in_words(label: str, row: pd.Series, trials: int) -> str:
    words = (
        f"In the backtest, {label} has the highest Sharpe ratio. Deflated for {trials:,} runs, "
        f"the probability that it is above luck is {row['deflated_sharpe']:.2f}"
    )
    if not np.isnan(row["deflated_lead"]):
        words += f", and for its excess return over the benchmark {row['deflated_lead']:.2f}"
    words += "."
    probability = row["overfitting_probability"]
    if not np.isnan(probability):
        words += f" The probability of backtest overfitting is {probability:.2f}."
    return words
