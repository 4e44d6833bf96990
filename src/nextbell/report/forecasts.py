"""Figures of a run's test forecasts."""

from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.experiment.result import Result
from nextbell.report import canvas
from nextbell.report.canvas import COLOURS, INK, Exhibit
from nextbell.report.curves import curves
from nextbell.report.diagnostics import draw, lines
from nextbell.targets.base import columns_of

RECENT = 120  # Forecasts in the close-up. With more, the band is too thin to see.


def forecast_figures(result: Result) -> list[Exhibit]:
    table, task = result.predictions, result.target.task
    if task.classifies:
        return [
            _confusion(table),
            *curves({"model": [table]}),
            *_reliability(table),
            _accuracy_over_time(result),
            *_cumulative_gains(result),
        ]
    if task.kind == "path":
        return [_change_points(table, result.target.horizon), *_cumulative_gains(result)]
    return [*_against_truth(result), *_cumulative_gains(result)]


def _confusion(table: pd.DataFrame) -> Exhibit:
    cells = np.bincount((2 * table["y_true"] + table["y_pred"]).astype(int), minlength=4)
    classes = pd.Index(["no rise", "rise"])
    counts = pd.DataFrame(cells.reshape(2, 2), classes.rename("truth"), classes.rename("forecast"))
    return draw(Diagnostic("Confusion matrix", "heatmap", counts, "forecasts"))


def _reliability(table: pd.DataFrame) -> list[Exhibit]:
    table = table[np.isfinite(table["probability"])]
    if table.empty:
        return []
    # Ranks keep equal probabilities in one bin.
    bins = np.ceil(table["probability"].rank(pct=True) * np.clip(len(table) // 30, 1, 10))
    means = table.groupby(bins)[["probability", "y_true"]].mean()
    figure, axes = canvas.new_figure("forecast probability of a rise", "share that rose")
    axes.plot(means["probability"], means["y_true"], "o-", color=COLOURS[0], ms=4, lw=1.2)
    ends = means.min(axis=None) - 0.02, means.max(axis=None) + 0.02
    axes.plot(ends, ends, ":", color=INK, linewidth=0.9)
    note = "Forecasts in groups of about equal size. Calibrated ones lie near the dotted line."
    return [Exhibit("Reliability", figure, note)]


def _accuracy_over_time(result: Result) -> Exhibit:
    tables = {"model": result.predictions, **result.baselines}
    right = pd.DataFrame({name: t["y_true"] == t["y_pred"] for name, t in tables.items()})
    window = max(len(right) // 6, min(len(right) // 2, 20), 1)
    rolling = right.set_axis(result.predictions["date"]).rolling(window).mean().dropna()
    note = f"Over the last {window:,} forecasts at each date."
    return draw(Diagnostic("Accuracy over time", "lines", rolling, "accuracy", note))


def _cumulative_gains(result: Result) -> list[Exhibit]:
    losses = result.target.losses
    rivals = {name: losses(columns_of(table)) for name, table in result.baselines.items()}
    found = []
    for key, ours in losses(columns_of(result.predictions)).items():
        gains = pd.DataFrame(
            {f"against {name}": theirs[key] - ours for name, theirs in rivals.items()},
            index=result.predictions["date"],
        )
        loss = key.replace("_", " ")
        title = f"Cumulative lead over each baseline, in {loss}"
        note = "A line rises while the model does better than that baseline."
        unit = "baseline's loss less the model's"
        # The first style is the model's, so a baseline looks the same in every figure.
        found.append(Exhibit(title, lines(gains.cumsum(), unit, first_style=1), note))
    return found


def _against_truth(result: Result) -> list[Exhibit]:
    table = result.predictions.set_index("target_date")
    table = table.filter(["y_true", "y_pred", "last_close", "lower", "upper"])
    unit = "price"
    if result.target.task.kind == "volatility":
        table, unit = 100 * np.sqrt(table.clip(lower=0)), "volatility, % a bar"
    banded = "lower" in table and table["lower"].notna().any()
    note = ""
    if banded:
        asked = (result.origin.config.get("calibration") or {}).get("coverage")
        note = (
            f"The band held {result.scores.model.get('coverage', np.nan):.1%} of the "
            f"{len(table):,} outcomes{f', and was set to hold {asked:.0%}' if asked else ''}."
        )
    spans = {"Forecast against truth": canvas.thinned(table)}
    if len(table) > 2 * RECENT:
        spans[f"The last {RECENT} forecasts"] = table.tail(RECENT)
    found: list[Exhibit] = []
    for title, part in spans.items():
        figure, axes = canvas.new_figure(y=unit)
        x = canvas.along(axes, part.index)
        width = 0.6 if len(part) > 2 * RECENT else 1.1
        style: dict[str, Any] = {"lw": width, "marker": "." * (len(part) <= 12)}
        drawn: dict[str, object] = {
            "truth": axes.plot(x, part["y_true"], color=INK, **style)[0],
            "forecast": axes.plot(x, part["y_pred"], color=COLOURS[0], **style)[0],
        }
        if "last_close" in part:
            beneath: dict[str, Any] = style | {
                "color": COLOURS[1],
                "linestyle": "--",
                "zorder": 1.5,
            }
            drawn["last close"] = axes.plot(x, part["last_close"], **beneath)[0]
        if banded:
            drawn["band"] = axes.fill_between(
                x, part["lower"], part["upper"], color=COLOURS[4], alpha=0.3, linewidth=0
            )
        canvas.legend(axes, drawn.values(), drawn)
        found.append(Exhibit(title, figure, "" if found else note))
    return found


def _change_points(table: pd.DataFrame, horizon: int) -> Exhibit:
    none = horizon + max(2, horizon // 8)
    counts = table[["y_true", "y_pred"]].fillna(none).value_counts().reset_index()
    figure, axes = canvas.new_figure("true bars to the change point", "forecast bars")
    area = counts["count"] * min(22, 400 / counts["count"].max())
    axes.scatter(counts["y_true"], counts["y_pred"], area, COLOURS[0], alpha=0.6, linewidths=0)
    axes.plot((0, none), (0, none), ":", color=INK, linewidth=0.9)
    ticks = range(0, horizon + 1, max(1, horizon // 6))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([*ticks, none], [*map(str, ticks), "none"])
    note = "A dot's area is its number of origins. Right forecasts lie on the dotted line."
    return Exhibit("Forecast against true change points", figure, note)
