"""Pettitt's test for one change point, and its repeated use."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Change:
    """A change point: where a series shifts to another level.

    Attributes:
        at: The position of the first value after the shift.
        p_value: That of Pettitt's test, against no shift at all.
    """

    at: int
    p_value: float


def pettitt(values: np.ndarray) -> Change:
    """Pettitt's (1979) rank test: the most likely change point of `values`, (n,), in order of time.

    With R(k) the sum of the first k ranks, it lies at the k with the largest |2 R(k) - k (n + 1)|.
    Tied values share their mean rank. The p-value is Pettitt's approximation.

    Example:
        >>> pettitt(np.array([1, 2, 1, 2, 8, 9, 8, 9])).at
        4
    """
    n = len(values)
    if n < 2:
        return Change(0, 1.0)
    # scipy's rankdata takes several times as long on so few values, and a run needs thousands.
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
    u = np.abs(2 * ranks.cumsum() - np.arange(1, n + 1) * (n + 1))[:-1]
    p_value = 2 * np.exp(-6 * u.max() ** 2 / (n**3 + n**2))
    return Change(int(u.argmax()) + 1, min(1.0, p_value))


def rightward(values: np.ndarray, beyond: int, level: float) -> list[Change]:
    """The DAE-LSTM paper's procedure: split, keep the later part, and repeat.

    Args:
        values: (n,), in order of time.
        beyond: It stops once a split falls after this position.
        level: It also stops at a split whose p-value is not below this, and leaves that one out.

    Returns:
        The splits in order, with their positions in `values`.
    """
    changes: list[Change] = []
    start = 0
    while start <= beyond:
        change = pettitt(values[start:])
        if change.p_value >= level:
            break
        start += change.at
        changes.append(Change(start, change.p_value))
    return changes


def all_changes(values: np.ndarray, level: float) -> list[int]:
    """The positions, in order, of every change point in `values` with a p-value below `level`.

    After each split, both parts are tested again.
    """
    change = pettitt(values)
    if change.p_value >= level:
        return []
    right = [change.at + at for at in all_changes(values[change.at :], level)]
    return [*all_changes(values[: change.at], level), change.at, *right]
