"""Ranks within the rows of a table, such as a date's stocks."""

import numpy as np
from numba import njit

from nextbell.core.rounding import TOLERANCE


def row_ranks(
    values: np.ndarray, groups: np.ndarray | None = None, tolerance: float = TOLERANCE
) -> np.ndarray:
    """Each finite value's rank in its row, from 1, and NaN for the others. Ties share their ranks.

    Args:
        values: (rows, columns).
        groups: Of the same shape, numbered from 0. A value is then ranked among its group alone.
        tolerance: Values tie if they differ by no more than this share of their size. So do those
            that are this small beside both quartiles of their row, being 0 but for rounding.
    """
    # numpy sorts with vector instructions only where there is no NaN.
    values = np.ascontiguousarray(np.where(np.isfinite(values), values, np.inf))
    order = np.argsort(values, axis=1)
    if groups is None:
        return _ranks(values, order, tolerance)
    return _ranks_in_groups(values, order, groups, int(groups.max(initial=0)) + 1, tolerance)


@njit(cache=True, nogil=True, inline="always")
def _negligible(values: np.ndarray, order: np.ndarray, tolerance: float) -> float:
    """The size up to which a row's values count as 0. Missing ones are infinite."""
    last = len(values) - 1
    while last >= 0 and values[order[last]] == np.inf:
        last -= 1
    if last < 0:
        return 0.0
    lower_quartile = values[order[last // 4]]
    upper_quartile = values[order[last - last // 4]]
    return tolerance * min(abs(lower_quartile), abs(upper_quartile))


@njit(cache=True, nogil=True, inline="always")
def _end_of_tie(
    values: np.ndarray, order: np.ndarray, first: int, tolerance: float, negligible: float
) -> int:
    """The place in `order` after the last value that ties with the one at `first`."""
    lowest = values[order[first]]
    highest = negligible if abs(lowest) <= negligible else lowest + tolerance * abs(lowest)
    stop = first + 1
    while stop < len(values) and values[order[stop]] <= highest:
        stop += 1
    return stop


@njit(cache=True, nogil=True)
def _ranks(values: np.ndarray, order: np.ndarray, tolerance: float) -> np.ndarray:
    ranks = np.full(values.shape, np.nan)
    for row in range(len(values)):
        own, places, first = values[row], order[row], 0
        negligible = _negligible(own, places, tolerance)
        while first < len(own) and own[places[first]] < np.inf:
            stop = _end_of_tie(own, places, first, tolerance, negligible)
            for i in range(first, stop):
                ranks[row, places[i]] = (first + stop + 1) / 2
            first = stop
    return ranks


@njit(cache=True, nogil=True)
def _ranks_in_groups(
    values: np.ndarray, order: np.ndarray, groups: np.ndarray, count: int, tolerance: float
) -> np.ndarray:
    ranks, seen = np.full(values.shape, np.nan), np.zeros(count)
    for row in range(len(values)):
        own, places, group, first = values[row], order[row], groups[row], 0
        negligible = _negligible(own, places, tolerance)
        while first < len(own) and own[places[first]] < np.inf:
            stop = _end_of_tie(own, places, first, tolerance, negligible)
            for i in range(first, stop):
                ranks[row, places[i]] = seen[group[places[i]]] + 1
            for i in range(first, stop):
                seen[group[places[i]]] += 1
            for i in range(first, stop):
                ranks[row, places[i]] = (ranks[row, places[i]] + seen[group[places[i]]]) / 2
            first = stop
        for column in range(len(own)):
            seen[group[column]] = 0
    return ranks
