"""Telling that a run's forecasts are all but constant, as those of a dead network are."""

import numpy as np

from nextbell.targets.tables import Columns

SHARE = 0.9  # Of the forecasts, that must be the same.
BAND = 1e-3  # Within which they count as the same, in standard deviations of the outcomes.
FEWEST = 10  # Forecasts that show anything, besides the first of each fit.


def all_but_constant(forecasts: np.ndarray, outcomes: np.ndarray, table: Columns) -> bool:
    """Whether each fit gives nearly all of its forecasts one value.

    Args:
        forecasts: (rows,).
        outcomes: (rows,), in the same unit.
        table: Whose `fold` tells the fits apart, if it has one.
    """
    folds = table.get("fold", np.zeros(len(forecasts)))
    band = BAND * np.std(outcomes)
    repeats = 0
    for fold in np.unique(folds):
        values = np.sort(forecasts[folds == fold])
        within_band = values.searchsorted(values + band, "right") - np.arange(len(values))
        repeats += within_band.max() - 1
    possible = len(forecasts) - len(np.unique(folds))
    return possible >= FEWEST and repeats >= SHARE * possible
