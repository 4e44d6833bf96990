"""The operators that compare a date's stocks. Only that date's members enter the comparison.

Each takes the panel, the share of their size within which two numbers are equal, and `values` with
a number for each of the panel's bars. It returns a number for each bar too. With `groups`, such as
sectors, a stock is compared within its group.
"""

import numpy as np
import pandas as pd

from nextbell.features.formulas.panel import Panel
from nextbell.numerics.kernels.ranks import row_ranks
from nextbell.numerics.kernels.rolling import difference

FLAT = 1e-12  # Values whose spread is below this share of their mean are all the same.


def total(panel: Panel, tolerance: float, values: np.ndarray) -> np.ndarray:
    """The sum of the members' values. A stock that is no member gets it too."""
    counted = _counted(panel, values, None)
    totals = _totals(panel.days, np.where(counted, values, 0), tolerance)
    return np.where(np.bincount(panel.days, counted) > 0, totals, np.nan)[panel.days]


def mean(
    panel: Panel, tolerance: float, values: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """The mean of the members' values. A stock that is no member gets it too."""
    keys = _keys(panel, groups)
    counted = _counted(panel, values, groups)
    totals = _totals(keys, np.where(counted, values, 0), tolerance)
    means = (totals / np.bincount(keys, counted))[keys]
    if groups is None:
        return means
    return np.where(np.isnan(groups), np.nan, means)


def zscore(panel: Panel, tolerance: float, values: np.ndarray) -> np.ndarray:
    """A member's distance from the members' mean, in their sample standard deviations."""
    counted = _counted(panel, values, None)
    centre = mean(panel, tolerance, values)
    centred = difference(values, centre, tolerance)
    squares = np.bincount(panel.days, np.where(counted, centred**2, 0))
    spread = np.sqrt(squares / (np.bincount(panel.days, counted) - 1))[panel.days]
    return np.where(counted & (spread > FLAT * np.abs(centre)), centred / spread, np.nan)


def rank(
    panel: Panel, tolerance: float, values: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """A member's rank over the number ranked, so the highest has 1. Ties share their ranks."""
    keys = _keys(panel, groups)
    counted = _counted(panel, values, groups)
    table = panel.by_date(np.where(counted, values, np.nan), np.nan)
    group_table = None
    if groups is not None:
        group_table = panel.by_date(keys, 0)
    ranks = row_ranks(table, group_table, tolerance)
    return panel.by_bar(ranks) / np.bincount(keys, counted)[keys]


def _totals(keys: np.ndarray, values: np.ndarray, tolerance: float) -> np.ndarray:
    """The sum for each key, which is exactly 0 where the values cancel but for rounding."""
    totals = np.bincount(keys, values)
    return np.where(np.abs(totals) < tolerance * np.bincount(keys, np.abs(values)), 0, totals)


def _counted(panel: Panel, values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Which bars enter the comparison: those of members that have a value, and a group."""
    counted = (panel.samples >= 0) & np.isfinite(values)
    if groups is not None:
        counted &= ~np.isnan(groups)
    return counted


def _keys(panel: Panel, groups: np.ndarray | None) -> np.ndarray:
    """A number for each date, or for each group on each date."""
    if groups is None:
        return panel.days
    codes, kinds = pd.factorize(groups, use_na_sentinel=False)
    keys = panel.days * len(kinds) + codes
    if keys.max(initial=0) < 4 * len(keys):
        return keys
    return pd.factorize(keys)[0]  # `bincount` takes memory in proportion to the largest key.
