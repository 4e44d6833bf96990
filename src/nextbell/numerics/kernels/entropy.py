"""Sample entropy (Richman and Moorman, 2000)."""

import math

import numpy as np
from numba import njit


def sample_entropy(series: np.ndarray, order: int = 2, tolerance: float = 0.2) -> float:
    """Minus the log of the chance that runs alike for `order` points are alike for one more.

    Points are alike when closer than `tolerance` standard deviations. The result is NaN if no runs
    are alike, as in a constant series, and infinite if none stay so.
    """
    values = np.array(series, dtype=np.float64)
    if values.ndim != 1 or order < 1:
        raise ValueError(f"Expected a series (n,) and order >= 1, got {values.shape} and {order}.")
    alike, still_alike = _count_matches(values, int(order), tolerance * values.std())
    if alike == 0:
        return math.nan
    return math.log(alike / still_alike) if still_alike else math.inf


@njit(cache=True, nogil=True)
def _count_matches(values: np.ndarray, order: int, radius: float) -> tuple[int, int]:
    """Pairs of runs that match for `order` points, and for `order + 1`."""
    n = len(values)
    alike = still_alike = 0
    for lag in range(1, n - order):
        run = 0
        for i in range(n - lag):
            # A run counts only if a point follows it, so it is counted one step late.
            alike += run >= order
            run = (run + 1) * (abs(values[i + lag] - values[i]) < radius)
            still_alike += run > order
    return alike, still_alike
