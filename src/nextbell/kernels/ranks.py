"""Ranks within the rows of a table, such as a date's stocks."""

import numpy as np
from numba import njit


def row_ranks(values: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Each finite value's rank in its row, from 1, and NaN for the others. Ties share their ranks.

    Args:
        values: (rows, columns).
        groups: Of the same shape, numbered from 0. A value is then ranked among its group alone.
    """
    # numpy sorts with vector instructions only where there is no NaN.
    values = np.ascontiguousarray(np.where(np.isfinite(values), values, np.inf))
    order = np.argsort(values, axis=1)
    if groups is None:
        return _ranks(values, order)
    return _ranks_in_groups(values, order, groups, int(groups.max(initial=0)) + 1)


@njit(cache=True, nogil=True)
def _ranks(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    ranks = np.full(values.shape, np.nan)
    for row in range(len(values)):
        own, places, first = values[row], order[row], 0
        while first < len(own) and own[places[first]] < np.inf:
            stop = first + 1
            while stop < len(own) and own[places[stop]] == own[places[first]]:
                stop += 1
            for i in range(first, stop):
                ranks[row, places[i]] = (first + stop + 1) / 2
            first = stop
    return ranks


@njit(cache=True, nogil=True)
def _ranks_in_groups(
    values: np.ndarray, order: np.ndarray, groups: np.ndarray, count: int
) -> np.ndarray:
    ranks, seen = np.full(values.shape, np.nan), np.zeros(count)
    for row in range(len(values)):
        own, places, group, first = values[row], order[row], groups[row], 0
        while first < len(own) and own[places[first]] < np.inf:
            stop = first + 1
            while stop < len(own) and own[places[stop]] == own[places[first]]:
                stop += 1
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
