"""Figures of scored forecasts that several targets share, as data."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic

RECENT = 120  # Forecasts in a close-up. With more, the band is too thin to see.
GRID = np.linspace(0, 1, 401)
_LINES = {"y_true": "outcome", "y_pred": "forecast", "last_close": "last close"}


def against_truth(
    predictions: pd.DataFrame,
    unit: str,
    convert: Callable[[pd.DataFrame], pd.DataFrame] = lambda values: values,
) -> list[Diagnostic]:
    """Forecast and outcome over time, for all the test span and for its end.

    Args:
        predictions: Scored forecasts. Of a universe, one stock is drawn.
        unit: The label of the vertical axis.
        convert: Turns the table's values into that unit.
    """
    predictions, whose = _one_instrument(predictions)
    table = predictions.set_index("target_date").filter([*_LINES, "lower", "upper"])
    note = ""
    if "lower" in table:
        inside = table["y_true"].between(table["lower"], table["upper"]).mean()
        note = f"The band held {inside:.1%} of these {len(table):,} outcomes."
    table = convert(table).rename(columns=_LINES)
    whole = Diagnostic(f"Forecast against outcome{whose}", "band", table, unit, note)
    if len(table) <= 2 * RECENT:
        return [whole]
    return [whole, Diagnostic(f"The last {RECENT} forecasts{whose}", "band", table[-RECENT:], unit)]


def last_path(predictions: pd.DataFrame, steps: tuple[int, ...]) -> Diagnostic:
    """The last scored path beside the closes that came."""
    predictions, whose = _one_instrument(predictions)
    last = predictions.iloc[-1]
    lines = {
        name: [last["last_close"], *(last[f"{prefix}_{step}"] for step in steps)]
        for name, prefix in (("outcome", "true"), ("forecast", "path"))
    }
    table = pd.DataFrame(lines, index=pd.Index([0, *steps], name="bars ahead"))
    return Diagnostic(f"The path from {last['date']:%Y-%m-%d}{whose}", "band", table, "price")


def accuracy_over_time(tables: Mapping[str, pd.DataFrame], classes: int) -> Diagnostic:
    """The rolling accuracy of each of `tables`, on an axis around that of chance."""
    right = {
        name: (table["y_true"] == table["y_pred"]).groupby(table["date"]).mean()
        for name, table in tables.items()
    }
    around_chance = 1 / classes - 0.2, 1 / classes + 0.2
    return rolling_mean("Accuracy over time", pd.DataFrame(right), "accuracy", around_chance)


def rolling_mean(
    title: str, daily: pd.DataFrame, unit: str, at_least: tuple[float, float]
) -> Diagnostic:
    """Each column's mean over about the last sixth of the dates."""
    window = max(len(daily) // 6, min(len(daily) // 2, 20), 1)
    note = f"The mean over the last {window:,} dates."
    means = daily.rolling(window).mean().dropna().rename(columns=lambda k: k.replace("_", " "))
    return Diagnostic(title, "lines", means, unit, note, at_least)


def reliability(predictions: pd.DataFrame, event: str) -> Diagnostic:
    """How often class 1 came, against the probability that it was given."""
    # Ranks keep equal probabilities in one group.
    groups = np.clip(len(predictions) // 30, 1, 10)
    bins = np.ceil(predictions["probability"].rank(pct=True) * groups)
    means = predictions.groupby(bins)[["probability", "y_true"]].mean()
    index = pd.Index(means["probability"], name=f"forecast probability of {event}")
    table = pd.DataFrame({"share": means["y_true"].to_numpy(), "size": 1.0}, index)
    note = "Forecasts in groups of about equal size. Calibrated ones lie near the dotted line."
    return Diagnostic("Reliability", "bubbles", table, f"share that was {event}", note, (0.3, 0.7))


def ranking_curves(predictions: pd.DataFrame) -> list[Diagnostic]:
    """The ROC curve and the precision at each recall, where both classes occur."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    truth = predictions["y_true"]
    score = predictions.get("score", predictions["probability"])
    if truth.nunique() != 2 or not np.isfinite(score).all():
        return []
    false_alarms, hits, _ = roc_curve(truth, score)
    roc = {"model": np.interp(GRID, false_alarms, hits), "chance": GRID}
    # At the first threshold that reaches each recall, so that the area is the average precision.
    precision, recall, _ = precision_recall_curve(truth, score)
    precision = precision[-2::-1][np.searchsorted(recall[-2::-1], GRID)]
    precisions = {"model": precision, "chance": truth.mean()}
    roc_table = pd.DataFrame(roc, pd.Index(GRID, name="false positive rate"))
    precision_table = pd.DataFrame(precisions, pd.Index(GRID, name="recall"))
    note = "The dotted line is chance."
    return [
        Diagnostic("ROC curve", "curve", roc_table, "true positive rate", note),
        Diagnostic("Precision and recall", "curve", precision_table, "precision", note),
    ]


def _one_instrument(predictions: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Of a universe, the first ticker among those with the most forecasts."""
    if "ticker" not in predictions:
        return predictions, ""
    ticker = predictions["ticker"].value_counts().sort_index().idxmax()
    return predictions[predictions["ticker"] == ticker], f", for {ticker}"
