"""Tests of forecast accuracy."""

import numpy as np
from scipy.special import ndtr, stdtr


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
    error, freedom = standard_error(gain, horizon), degrees_of_freedom(len(gain), horizon)
    return 1.0 if np.isnan(error) else float(stdtr(freedom, -gain.mean() / error))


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
    n, p, q = len(y_true), np.mean(y_true), np.mean(y_pred)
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
