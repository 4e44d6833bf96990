"""ROC and precision-recall curves, for one model or several."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from nextbell.report import canvas
from nextbell.report.canvas import COLOURS, FAINT, Exhibit

GRID = np.linspace(0, 1, 401)


def curves(models: Mapping[str, Sequence[pd.DataFrame]], heading: str = "") -> list[Exhibit]:
    """Each model has a table of predictions a seed, on the same rows. The first ones are named."""
    models = {
        name: tables
        for name, tables in models.items()
        if all(t["y_true"].nunique() == 2 and np.isfinite(t["probability"]).all() for t in tables)
    }
    if not models:
        return []
    share = float(next(iter(models.values()))[0]["y_true"].mean())
    kinds = [
        ("ROC curve", _roc, "false positive rate", "true positive rate", (0.0, 1.0)),
        ("Precision and recall", _precision, "recall", "precision", (share, share)),
    ]
    note = "The dotted line is chance."
    if any(len(tables) > 1 for tables in models.values()):
        note += " A curve is the mean of its seeds' curves."
    if len(models) > len(COLOURS):
        note += f" The best {len(COLOURS)} of {len(models):,} are named, and the others are grey."
    found = []
    for title, curve, x, y, chance in kinds:
        figure, axes = canvas.new_figure(x, y)
        for i, tables in enumerate(models.values()):
            named = i < len(COLOURS)
            style = canvas.line_style(i) if named else {"color": FAINT, "lw": 0.6, "zorder": 1}
            axes.plot(GRID, np.mean([curve(table) for table in tables], axis=0), **style)
        if len(models) > 1:
            canvas.legend(axes, axes.lines[: len(COLOURS)], list(models)[: len(COLOURS)], heading)
        axes.plot((0, 1), chance, ":", color=canvas.INK, linewidth=0.9)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        found.append(Exhibit(title, figure, note))
    return found


def _roc(table: pd.DataFrame) -> np.ndarray:
    false_alarms, hits, _ = roc_curve(table["y_true"], table["probability"])
    return np.interp(GRID, false_alarms, hits)


def _precision(table: pd.DataFrame) -> np.ndarray:
    """At the first threshold that reaches each recall, so the area is average precision."""
    precision, recall, _ = precision_recall_curve(table["y_true"], table["probability"])
    return precision[-2::-1][np.searchsorted(recall[-2::-1], GRID)]
