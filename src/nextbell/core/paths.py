"""Quantile paths: what a model of a series forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

LEVELS = np.arange(1, 10) / 10
_NORMAL = ndtri(LEVELS)


@dataclass(frozen=True)
class Paths:
    """For each sample and each bar ahead, the deciles of the log return from the last close.

    Attributes:
        quantiles: (samples, steps, 9), at `LEVELS` in ascending order. Step `k` is at `k - 1`.

    Example:
        >>> paths = nextbell.Paths.normal(mean=np.array([[0.0, 0.01]]), deviation=0.01)
        >>> paths.chance_above(step=2, threshold=0.0).round(2).tolist()
        [0.84]
    """

    quantiles: np.ndarray

    @classmethod
    def normal(cls, mean: np.ndarray, deviation: np.ndarray) -> Self:
        """Normal paths. `mean` is (samples, steps), and `deviation` broadcasts to that."""
        return cls(mean[..., None] + np.asarray(deviation)[..., None] * _NORMAL)

    def median(self, steps: tuple[int, ...]) -> np.ndarray:
        """(samples, len(steps)): the median log return up to each of `steps`."""
        return self.quantiles[:, np.array(steps) - 1, len(LEVELS) // 2]

    def deviation(self, step: int) -> np.ndarray:
        """The standard deviation of the normal distribution whose deciles are nearest."""
        return np.maximum(self.quantiles[:, step - 1] @ _NORMAL / (_NORMAL @ _NORMAL), 1e-12)

    def chance_above(self, step: int, threshold: np.ndarray | float) -> np.ndarray:
        """The probability that the log return up to `step` exceeds `threshold`.

        It is interpolated between the deciles on the normal scale, which is exact for normal paths.
        """
        deciles = self.quantiles[:, step - 1]
        threshold = np.broadcast_to(threshold, len(deciles))
        upper = (deciles < threshold[:, None]).sum(axis=1).clip(1, len(LEVELS) - 1)
        samples = np.arange(len(deciles))
        low = deciles[samples, upper - 1]
        high = deciles[samples, upper]
        share = (threshold - low) / np.maximum(high - low, 1e-12)
        return ndtr(-(_NORMAL[upper - 1] + share * (_NORMAL[upper] - _NORMAL[upper - 1])))
