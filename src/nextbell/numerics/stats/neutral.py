"""What is left of a day's numbers once a regression has taken out some exposures."""

from collections.abc import Sequence

import numpy as np

NEGLIGIBLE = 1e-9  # A residual below this share of its column's size is rounding error.


def residuals(
    values: np.ndarray, numbers: np.ndarray, classes: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Each column's least-squares residuals, over the rows in which it is known. Others are NaN.

    Args:
        values: (stocks, columns).
        numbers: (stocks, exposures). One that is missing counts as the exposure's mean.
        classes: Each is (stocks,), and gives every one of its values a constant.
    """
    numbers, given = numbers.astype(float), np.isfinite(numbers)
    centre = np.sum(numbers, axis=0, where=given) / given.sum(axis=0).clip(1)
    centred = np.where(given, numbers - centre, 0)
    dummies = [codes[:, None] == np.unique(codes) for codes in classes]
    design = np.column_stack([np.ones(len(values)), centred / _size(centred), *dummies])
    known, left = np.isfinite(values), np.full(values.shape, np.nan)
    alike: dict[bytes, list[int]] = {}  # Columns that lack the same rows share one regression.
    for column, rows in enumerate(known.T):
        alike.setdefault(rows.tobytes(), []).append(column)
    for columns in alike.values():
        if (rows := known[:, columns[0]]).any():
            x, y = design[rows], values[np.ix_(rows, columns)].astype(float)
            rest = y - x @ np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)[0]
            left[np.ix_(rows, columns)] = rest * (np.abs(rest) > NEGLIGIBLE * _size(y))
    return left


def _size(values: np.ndarray) -> np.ndarray:
    largest = np.abs(values).max(axis=0, initial=0)
    return np.where(largest > 0, largest, 1)
