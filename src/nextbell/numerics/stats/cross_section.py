"""Statistics across the stocks of one day: z-scores, and residuals after some exposures."""

from collections.abc import Sequence

import numpy as np

NEGLIGIBLE = 1e-9  # A residual below this share of its column's size is rounding error.


def zscores(
    values: np.ndarray, days: np.ndarray | None = None, tolerance: float = 0.0, flat: float = 0.0
) -> np.ndarray:
    """Each value's distance from its day's mean, in that day's population standard deviations.

    Args:
        values: One day's (stocks, columns), of which each column is taken alone. With `days`,
            (samples,).
        days: (samples,): each value's day, numbered from 0.
        tolerance: A value within this share of the mean is equal to it.
        flat: The standard deviation up to which a day's values count as all the same.

    Returns:
        An array like `values`, with 0 for a missing value and where a day's are all the same.

    Example:
        >>> zscores(np.array([1.0, 5.0, 7.0, 7.0]), days=np.array([0, 0, 1, 1]))
        array([-1.,  1.,  0.,  0.])
    """
    known = np.isfinite(values)
    mean = _daily_mean(values, known, days)
    centred = values - mean
    if tolerance:
        centred[np.abs(centred) < tolerance * np.abs(mean)] = 0
    spread = np.sqrt(_daily_mean(centred**2, known, days))
    return np.divide(centred, spread, out=np.zeros(values.shape), where=known & (spread > flat))


def residuals(
    values: np.ndarray, numbers: np.ndarray, classes: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """What is left of one day's values after a least-squares regression on some exposures.

    Args:
        values: (stocks, columns). Each column is regressed over the stocks for which it is known.
        numbers: (stocks, exposures). One that is missing counts as the exposure's mean.
        classes: Each is (stocks,), such as sectors, and gives every one of its values a constant.

    Returns:
        (stocks, columns), with NaN where `values` is missing.
    """
    design = _design_matrix(numbers, classes)
    known = np.isfinite(values)
    # Columns that lack the same stocks share one regression.
    alike: dict[bytes, list[int]] = {}
    for column, stocks in enumerate(known.T):
        alike.setdefault(stocks.tobytes(), []).append(column)

    result = np.full(values.shape, np.nan)
    for columns in alike.values():
        stocks = known[:, columns[0]]
        if not stocks.any():
            continue
        x = design[stocks]
        y = values[np.ix_(stocks, columns)].astype(float)
        rest = y - x @ np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)[0]
        result[np.ix_(stocks, columns)] = rest * (np.abs(rest) > NEGLIGIBLE * _size(y))
    return result


def _daily_mean(values: np.ndarray, known: np.ndarray, days: np.ndarray | None) -> np.ndarray:
    """The mean of each day's known values, in a shape that broadcasts against `values`."""
    if days is None:
        totals = np.sum(values, axis=0, where=known, dtype=float)
        return np.asarray(totals / known.sum(axis=0).clip(1))
    totals = np.bincount(days, np.where(known, values, 0))
    return np.asarray((totals / np.bincount(days[known], minlength=len(totals)).clip(1))[days])


def _design_matrix(numbers: np.ndarray, classes: Sequence[np.ndarray]) -> np.ndarray:
    """(stocks, regressors): a constant, the numbers centred and scaled, and a dummy a class."""
    known = np.isfinite(numbers)
    numbers = numbers.astype(float)
    centred = np.where(known, numbers - _daily_mean(numbers, known, None), 0)
    dummies = [codes[:, None] == np.unique(codes) for codes in classes]
    return np.column_stack([np.ones(len(numbers)), centred / _size(centred), *dummies])


def _size(values: np.ndarray) -> np.ndarray:
    """Each column's largest absolute value, or 1 if that is 0."""
    largest = np.abs(values).max(axis=0, initial=0)
    return np.where(largest > 0, largest, 1)
