"""Corsi's heterogeneous autoregression of volatility."""

from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.stage import RAW, Samples, Task
from nextbell.models.base import Model

SPANS = (1, 5, 22)  # A day, a week and a month of bars.


def range_variance(bars: pd.DataFrame) -> pd.Series:
    """Parkinson's estimate of each bar's variance. NaN for a bar with no range."""
    if not {"high", "low"} <= set(bars):
        raise UserError("Volatility needs high and low prices, and this data has none.")
    spread = np.log(bars["high"] / bars["low"])
    return spread.where(spread > 0) ** 2 / (4 * np.log(2))


class Har(Model):
    """Least squares of log variance on its means over `SPANS`.

    With `leverage`, also on the falls over the same spans, since falls raise volatility.
    """

    def __init__(self, leverage: bool = True) -> None:
        self.leverage = leverage

    @property
    def warmup(self) -> int:
        return max(SPANS)

    def wants(self, block: str) -> bool:
        return block == RAW

    def serves(self, task: Task) -> bool:
        return task.kind == "volatility"

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.absorb(train, task)
        return self

    def absorb(self, everything: Samples, task: Task) -> None:
        self.usual_ = float(everything.labels.mean())
        self.coefficients_ = np.linalg.lstsq(self._regressors(everything), everything.labels)[0]

    def predict(self, samples: Samples) -> np.ndarray:
        return self._regressors(samples) @ self.coefficients_

    def _regressors(self, samples: Samples) -> np.ndarray:
        log_variance = np.log(range_variance(samples.bars)).ffill(limit=5).fillna(self.usual_)
        columns = [log_variance.rolling(span, min_periods=1).mean() for span in SPANS]
        if self.leverage:
            returns = np.log(samples.bars["close"]).diff().fillna(0)
            columns += [returns.rolling(n, min_periods=1).mean().clip(upper=0) for n in SPANS]
        return np.column_stack([np.ones(len(log_variance)), *columns])[samples.rows]
