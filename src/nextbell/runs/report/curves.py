"""A target's curves, such as the ROC curve, for several models at once."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextbell.runs.report.canvas import COLOURS, Exhibit
from nextbell.runs.report.diagnostics import curve
from nextbell.targets.base import Target


def curves(
    target: Target, models: Mapping[str, Sequence[pd.DataFrame]], heading: str = ""
) -> list[Exhibit]:
    """One figure for each of the target's curves, with a line a model.

    Args:
        target: Makes the curves. Many targets have none.
        models: Best first. Each has a table of predictions a seed, on the same rows.
        heading: The legend's title.
    """
    drawn = {name: [target.curves(table) for table in tables] for name, tables in models.items()}
    drawn = {name: seeds for name, seeds in drawn.items() if all(seeds)}
    if not drawn:
        return []
    notes = []
    if any(len(seeds) > 1 for seeds in drawn.values()):
        notes.append("A curve is the mean of its seeds' curves.")
    if len(drawn) > len(COLOURS):
        notes.append(
            f"The best {len(COLOURS)} of {len(drawn):,} are named, and the others are grey."
        )
    exhibits = []
    for i, first in enumerate(next(iter(drawn.values()))[0]):
        means = [
            np.mean([seed[i].table["model"] for seed in seeds], axis=0) for seeds in drawn.values()
        ]
        table = pd.DataFrame(np.transpose(means), first.table.index, list(drawn))
        figure = curve(pd.concat([table, first.table["chance"]], axis=1), first.unit, heading)
        exhibits.append(Exhibit(first.title, figure, " ".join([first.note, *notes])))
    return exhibits
