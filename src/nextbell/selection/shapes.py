"""An input's shapes, which are polynomials of its rank, and how far they fit a label by chance."""

from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import chi2
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler, scale

QUANTILES = 100


def fit_shapes(x: np.ndarray, degree: int) -> Pipeline:
    """What gives each input's first `degree` Legendre polynomials: a slope, a U, an N and so on.

    They are taken of its rank among the rows of `x`, (samples, inputs), and standardised.

    Returns:
        A transformer to (samples, degree * inputs), with all the slopes first, then all the Us.
    """
    ranks = QuantileTransformer(n_quantiles=min(QUANTILES, len(x)), subsample=None)
    polynomials = FunctionTransformer(partial(_polynomials, degree=degree))
    return make_pipeline(ranks, polynomials, StandardScaler()).fit(x)


def smooth_test(x: np.ndarray, y: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each input's shapes are correlated with the label (Neyman, 1937).

    A slow input can match labels that overlap by chance alone. A correlation's variance is
    therefore its mean square over all circular shifts of the labels in time.

    Args:
        x: (samples, inputs), in time order.
        y: (samples,).
        degree: As for `fit_shapes`.

    Returns:
        Each input's p-value, and its variance inflation: how many samples count as one.
    """
    count = len(y)
    shapes = fit_shapes(x, degree).transform(x).astype(float)
    spectrum = np.fft.rfft(shapes, axis=0) * np.fft.rfft(scale(y)).conj()[:, None]
    by_shift = np.fft.irfft(spectrum, count, axis=0) / count
    correlations = by_shift[0].reshape(degree, -1)
    variances = np.mean(by_shift**2, axis=0).reshape(degree, -1).clip(min=1e-12)
    statistics = np.sum(correlations**2 / variances, axis=0)
    return chi2.sf(statistics, degree), count * variances.mean(axis=0)


def _polynomials(ranks: np.ndarray, degree: int) -> np.ndarray:
    by_degree = np.moveaxis(legvander(2 * ranks - 1, degree), -1, 0)
    return np.hstack(list(by_degree[1:]), dtype=np.float32)
