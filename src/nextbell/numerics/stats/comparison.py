"""Whether forecasts beat a rival or chance: tests, and bootstrap intervals, for rows in time order.

The bootstrap is the circular block one (Politis and Romano, 1992). Rows are drawn in blocks of
neighbours, so that a draw keeps the dependence between them. A block that runs past the last row
goes on at the first.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, stdtr

AT_ONCE = 60_000  # The numbers in a batch of draws, so that work on it stays in the CPU's cache.


def standard_error(gain: np.ndarray, horizon: int) -> float:
    """The standard error of a series' mean, where forecasts up to `horizon - 1` rows apart overlap.

    It has the correction for small samples of Harvey, Leybourne and Newbold (1997).

    Args:
        gain: (rows,), such as a rival's loss less the model's, in order of time.
        horizon: How many bars a forecast spans.

    Returns:
        NaN where the variance is not positive, or the rows are too few for the horizon.
    """
    n = len(gain)
    if n <= 2 * horizon:
        return np.nan
    centred = gain - gain.mean()
    variance = centred @ centred + 2 * sum(centred[k:] @ centred[:-k] for k in range(1, horizon))
    if not variance > 1e-20 * (gain @ gain):
        return np.nan
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return float(np.sqrt(variance / n**2 / correction))


def degrees_of_freedom(rows: int, horizon: int) -> float:
    """Those of `standard_error`.

    Forecasts overlap for `horizon` rows, and a naive rule looks back as far again, so a row's loss
    is tied to those of `4 * horizon - 3` rows. That leaves so many times fewer degrees of freedom.
    With all `rows - 1`, a 30-bar label on a random walk is rejected 9 to 11% of the time.
    """
    return max(1, rows / (4 * horizon - 3) - 1)


def diebold_mariano(loss: np.ndarray, rival_loss: np.ndarray, horizon: int = 1) -> float:
    """Diebold and Mariano's (1995) test of whether one forecast's loss is lower than another's.

    Args:
        loss: (rows,), the loss of each forecast, in order of time.
        rival_loss: (rows,), the rival's loss on the same rows.
        horizon: How many bars a forecast spans.

    Returns:
        The one-sided p-value, which is small when `loss` is the lower; 1 where it is undefined.
    """
    gain = np.asarray(rival_loss, dtype=float) - loss
    if np.allclose(loss, rival_loss, rtol=1e-9, atol=0):
        return 1.0  # The same forecasts, whose rounding errors must not be tested.
    error = standard_error(gain, horizon)
    if np.isnan(error):
        return 1.0
    return float(stdtr(degrees_of_freedom(len(gain), horizon), -gain.mean() / error))


def pesaran_timmermann(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Pesaran and Timmermann's (1992) test of whether forecasts of two classes beat chance.

    Chance is what forecasts would score that had the same share of ones but nothing to do with the
    outcomes. The test assumes that the rows are independent.

    Args:
        y_true: (rows,), the outcomes, each 0 or 1.
        y_pred: (rows,), the forecasts, each 0 or 1.

    Returns:
        The one-sided p-value, which is small when they beat chance; 1 if either is constant.
    """
    n = len(y_true)
    p = np.mean(y_true)
    q = np.mean(y_pred)
    variance = 4 * p * (1 - p) * q * (1 - q) * (n - 1) / n**2
    if variance <= 0:
        return 1.0
    by_chance = p * q + (1 - p) * (1 - q)
    return float(ndtr((by_chance - np.mean(y_true == y_pred)) / np.sqrt(variance)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Each p-value, corrected for all of them by Holm's method.

    statsmodels has this too, but runs a slow garbage collection at each call.
    """
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)[np.argsort(order)]


def block_length(rows: int, horizon: int) -> int:
    """The rows in a block: the cube root of `rows`, or twice `horizon` if that is more.

    Labels that span `horizon` bars overlap, and a block must hold them together. It is never more
    than a third of the rows.
    """
    return max(1, min(max(round(rows ** (1 / 3)), 2 * horizon), rows // 3))


def resamples(rows: int, horizon: int, cost: int = 0, draws: int = 0) -> Iterator[np.ndarray]:
    """Bootstrap draws, the same on every call. Each is (rows,): the positions of the drawn rows.

    By default there are 500 draws. Past 10,000 rows there are fewer, down to 100.

    Args:
        rows: How many rows the series has.
        horizon: How many bars a label spans.
        cost: The rows that the caller works on for each draw, if that is more than `rows`.
        draws: How many are wanted, whatever they cost.

    Example:
        >>> errors = np.linspace(-1, 1, 50)
        >>> low, high = interval([errors[drawn].mean() for drawn in resamples(50, horizon=1)])
        >>> low < 0 < high
        True
    """
    draws = draws or int(np.clip(5e6 // max(rows, cost), 100, 500))
    length = block_length(rows, horizon)
    blocks = sliding_window_view(np.arange(rows + length) % rows, length)
    for starts in np.random.default_rng(0).integers(rows, size=(draws, math.ceil(rows / length))):
        yield blocks[starts].ravel()[:rows]


def times_drawn(days: np.ndarray, horizon: int, draws: int = 0) -> Iterator[np.ndarray]:
    """The draws of `resamples_by_day` as weights, for statistics that ignore the rows' order.

    Yields:
        Batches of (draws, rows): how often each row is in each draw.
    """
    count = int(days[-1]) + 1
    waiting = resamples(count, horizon, len(days), draws)
    while batch := list(islice(waiting, max(AT_ONCE // len(days), 1))):
        times = np.array([np.bincount(drawn, minlength=count) for drawn in batch], dtype=float)
        yield times.take(days, axis=1)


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
        new_starts = sizes.cumsum() - sizes
        rows = np.arange(sizes.sum()) + np.repeat(starts[drawn] - new_starts, sizes)
        yield rows, np.repeat(np.arange(len(drawn)), sizes)


def interval(draws: np.ndarray | list[float]) -> tuple[float, float]:
    """The ends of the central 95% of the draws that are finite; NaN if none is."""
    values = np.asarray(draws, dtype=float)
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan, np.nan
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
