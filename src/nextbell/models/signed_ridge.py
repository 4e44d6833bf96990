"""Classes learned from how far the price moved, and not only which way."""

from typing import Self

import numpy as np
from scipy.special import ndtr
from sklearn.linear_model import Ridge

from nextbell.core.stage import Samples, Task
from nextbell.models.base import Model

SPAN = 40  # Bars in the recent volatility.


class SignedRidge(Model):
    """Ridge regression of the move's size, signed by its class, on each window's last bar.

    A size is in units of recent volatility, up to `limit`. A large move says more about its causes
    than a small one does, which a classifier cannot use. The errors are taken to be normal.
    """

    def __init__(self, alpha: float = 100.0, limit: float = 3.0) -> None:
        self.alpha = alpha
        self.limit = limit

    def serves(self, task: Task) -> bool:
        return task.classifies

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.absorb(train, task)
        return self

    def absorb(self, everything: Samples, task: Task) -> None:
        level, horizon = np.log(everything.bars["close"]), task.steps[0]
        usual = np.sqrt(horizon * (level.diff() ** 2).ewm(span=SPAN).mean())
        sizes = (level.diff(-horizon).abs() / usual).fillna(1).clip(upper=self.limit).to_numpy()
        x = everything.last().astype(float)
        y = (2 * everything.labels[:, 0] - 1) * sizes[everything.rows]
        self.ridge_ = Ridge(self.alpha).fit(x, y)
        self.error_ = float(np.std(y - self.ridge_.predict(x)))

    def predict(self, samples: Samples) -> np.ndarray:
        return ndtr(self.ridge_.predict(samples.last().astype(float)) / self.error_)[:, None]
