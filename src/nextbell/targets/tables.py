"""Tables of forecasts and outcomes, as the metrics and tests read them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.core.rounding import TOLERANCE
from nextbell.numerics.stats.cross_section import zscores

# A table by column. Plain arrays keep the bootstrap fast.
Columns = Mapping[str, np.ndarray]
DAY = "day"  # The column that numbers the table's dates, from 0.


def columns_of(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The numeric columns of `table`, and `day`. Without a `date`, each row is a day of its own."""
    columns = {str(k): v.to_numpy(float) for k, v in table.items() if v.dtype.kind in "fiu"}
    days = pd.factorize(table["date"], sort=True)[0] if "date" in table else np.arange(len(table))
    return columns | {DAY: days}


def by_day(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The mean of `values` on each of `days`, which are numbered from 0 without gaps.

    The stocks of one day move together, so tests count days as observations, not rows.
    """
    return np.bincount(days, values) / np.bincount(days)


def standard_scores(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1 within each day; all 0 on a day whose values are equal."""
    return zscores(values, days, flat=1e-12 * np.abs(values).max(initial=0))


def rank_scores(values: np.ndarray, days: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """The `standard_scores` of the ranks within each day. Ties are as for `row_ranks`."""
    from nextbell.numerics.kernels.ranks import row_ranks  # numba is slow to import.

    order = np.argsort(days, kind="stable")
    counts = np.bincount(days)
    # A row a day sorts several times as fast as the whole by day and value.
    filled = np.arange(counts.max(initial=0)) < counts[:, None]
    table = np.full(filled.shape, np.inf)
    table[filled] = values[order]
    ranks = np.empty(len(values))
    ranks[order] = row_ranks(table, tolerance=tolerance)[filled]
    return standard_scores(ranks, days)


def r_squared(mse: float | np.floating, naive_mse: float | np.floating) -> float:
    """The share of a naive forecast's mean squared error that is removed; NaN if it has none."""
    if not naive_mse:
        return np.nan
    return float(1 - mse / naive_mse)


def coverage(table: Columns) -> dict[str, float]:
    """The share of outcomes inside their interval, where the table has intervals."""
    if "lower" not in table:
        return {}
    inside = (table["lower"] <= table["y_true"]) & (table["y_true"] <= table["upper"])
    return {"coverage": float(inside.mean())}
