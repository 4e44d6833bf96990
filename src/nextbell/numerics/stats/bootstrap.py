"""The circular block bootstrap (Politis and Romano, 1992), for rows that follow each other in time.

Rows are drawn in blocks of neighbours, so that a draw keeps the dependence between them. A block
that runs past the last row goes on at the first.
"""

from collections.abc import Iterator

import numpy as np


def block_length(rows: int, horizon: int) -> int:
    """The rows in a block: the cube root of `rows`, or twice `horizon` if that is more.

    Labels that span `horizon` bars overlap, and a block must hold them together. It is never more
    than a third of the rows.
    """
    return max(1, min(max(round(rows ** (1 / 3)), 2 * horizon), rows // 3))


def resamples(rows: int, horizon: int, cost: int = 0) -> Iterator[np.ndarray]:
    """Bootstrap draws, the same on every call. Each is (rows,): the positions of the drawn rows.

    There are 500 draws. Past 10,000 rows there are fewer, down to 100.

    Args:
        rows: How many rows the series has.
        horizon: How many bars a label spans.
        cost: The rows that the caller works on for each draw, if that is more than `rows`.

    Example:
        >>> interval([errors[drawn].mean() for drawn in resamples(len(errors), horizon=1)])
    """
    rng = np.random.default_rng(0)
    block = block_length(rows, horizon)
    for _ in range(int(np.clip(5e6 // max(rows, cost), 100, 500))):
        starts = rng.integers(rows, size=-(-rows // block))
        yield ((starts[:, None] + np.arange(block)) % rows).ravel()[:rows]


def resamples_by_day(days: np.ndarray, horizon: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Bootstrap draws of whole days, for a table that has several rows a day.

    Args:
        days: (rows,), each row's day, in ascending order and numbered from 0 without gaps.
        horizon: How many days a label spans.

    Yields:
        The positions of the drawn rows, and their days, numbered anew in the order of the draw.
    """
    counts = np.bincount(days)
    starts = counts.cumsum() - counts
    for drawn in resamples(len(counts), horizon, cost=len(days)):
        sizes = counts[drawn]
        rows = np.arange(sizes.sum()) + np.repeat(starts[drawn] - (sizes.cumsum() - sizes), sizes)
        yield rows, np.repeat(np.arange(len(drawn)), sizes)


def interval(draws: np.ndarray | list[float]) -> tuple[float, float]:
    """The ends of the central 95% of the draws that are finite; NaN if none is."""
    values = np.asarray(draws, dtype=float)
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
    return float(low), float(high)
