"""Classes learned from how far the price moved, and not only which way."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr
from sklearn.linear_model import Ridge

from nextbell.data.samples import Samples, Task
from nextbell.models.base import Model

SPAN = 40  # Of the exponential average in the recent volatility, in bars.
HISTORY = 12 * SPAN  # Older bars weigh less than a billionth.


@dataclass(eq=False, repr=False)
class SignedRidge(Model):
    """Ridge regression of the move's size, signed by its class, on each window's last bar.

    w minimises `|y - X w|^2 + alpha |w|^2` (Hoerl and Kennard, 1970), and the probability of a rise
    is `Phi(x w / s)`, where s is the spread of the errors.

    A large move says more about its causes than a small one does, which a classifier cannot use.
    The errors are taken to be normal.

    Args:
        alpha: The ridge penalty.
        limit: The largest size, in units of recent volatility.
    """

    alpha: float = 100.0
    limit: float = 3.0

    def cannot_learn(self, task: Task) -> str:
        return "" if task.classes == 2 else "it tells two classes apart. Use model=ridge"

    @property
    def reads_window(self) -> bool:
        return False

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        sizes = np.concatenate([self._sizes(part, task) for part in train.in_parts(HISTORY)])
        x = train.last().astype(float)
        y = (2 * train.labels[:, 0] - 1) * sizes
        self.ridge_ = Ridge(self.alpha).fit(x, y)
        self.error_ = float(np.std(y - self.ridge_.predict(x)))
        return self

    def refit(self, everything: Samples, task: Task) -> None:
        self.fit(everything, everything, task)

    def predict(self, samples: Samples) -> np.ndarray:
        return ndtr(self.ridge_.predict(samples.last().astype(float)) / self.error_)[:, None]

    def _sizes(self, samples: Samples, task: Task) -> np.ndarray:
        """(samples,): the size of each one's coming move, in units of its recent volatility."""
        horizon = task.steps[0]
        levels = np.log(samples.histories("close", HISTORY + 1))
        squares = np.diff(levels) ** 2
        weights = (1 - 2 / (SPAN + 1)) ** np.arange(HISTORY)[::-1]
        move = np.log(samples.histories("close", 1, ahead=horizon)[:, 0]) - levels[:, -1]
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = np.nan_to_num(squares) @ weights / (np.isfinite(squares) @ weights)
            sizes = np.abs(move) / np.sqrt(horizon * variance)
        return np.nan_to_num(sizes, nan=1).clip(0, self.limit)
