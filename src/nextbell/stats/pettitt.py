"""Pettitt's test for one change point, and its repeated use."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata


@dataclass(frozen=True)
class Change:
    """The series is split before position `at`, with this p-value."""

    at: int
    p_value: float


def pettitt(values: np.ndarray) -> Change:
    """U(k) = 2 * (sum of the first k ranks) - k (n + 1); tied values share their mean rank."""
    n = len(values)
    if n < 2:
        return Change(0, 1.0)
    u = np.abs(2 * rankdata(values).cumsum() - np.arange(1, n + 1) * (n + 1))[:-1]
    return Change(int(u.argmax()) + 1, min(1.0, 2 * np.exp(-6 * u.max() ** 2 / (n**3 + n**2))))


def rightward(values: np.ndarray, beyond: int, level: float) -> list[Change]:
    """Split, keep the right-hand part and repeat, until a split falls after position `beyond`."""
    changes: list[Change] = []
    start = 0
    while start <= beyond and (change := pettitt(values[start:])).p_value < level:
        start += change.at
        changes.append(Change(start, change.p_value))
    return changes


def all_changes(values: np.ndarray, level: float) -> list[int]:
    """Split both parts again until none holds a change."""
    change = pettitt(values)
    if change.p_value >= level:
        return []
    right = [change.at + at for at in all_changes(values[change.at :], level)]
    return [*all_changes(values[: change.at], level), change.at, *right]
