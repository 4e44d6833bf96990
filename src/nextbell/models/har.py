"""Corsi's heterogeneous autoregression of volatility."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.frame import RAW
from nextbell.data.samples import Samples, Task
from nextbell.models.base import Model

SPANS = (1, 5, 22)  # A day, a week and a month of bars.
CARRIED = 5  # Bars for which a bar without a range takes the last one's.
LOG_VARIANCE = "log variance"


def range_variance(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Parkinson's estimate of each bar's variance. NaN for a bar with no range."""
    spread = np.log(high / low)
    return np.where(spread > 0, spread, np.nan) ** 2 / (4 * np.log(2))


@dataclass(eq=False, repr=False)
class Har(Model):
    """Least squares of the coming log variance on its means over the last day, week and month.

    The forecast is `b_0 + b_1 v_1 + b_5 v_5 + b_22 v_22` (Corsi, 2009), where `v_n` is the mean
    over n bars of the log of `log(high / low)^2 / (4 log 2)` (Parkinson, 1980).

    Args:
        leverage: Whether to add the falls over the same spans, since falls raise volatility.
    """

    leverage: bool = True

    @property
    def warmup(self) -> int:
        return max(SPANS)

    @property
    def reads_window(self) -> bool:
        return False

    def wants(self, block: str) -> bool:
        return block == RAW

    def cannot_learn(self, task: Task) -> str:
        return "" if task.unit == LOG_VARIANCE else "HAR forecasts variances. Use target=volatility"

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.usual_ = float(train.labels.mean())
        self.coefficients_ = np.linalg.lstsq(self._regressors(train), train.labels)[0]
        return self

    def refit(self, everything: Samples, task: Task) -> None:
        self.fit(everything, everything, task)

    def predict(self, samples: Samples) -> np.ndarray:
        return self._regressors(samples) @ self.coefficients_

    def _regressors(self, samples: Samples) -> np.ndarray:
        length = max(SPANS) + CARRIED
        parts = []
        for part in samples.in_parts(length):
            variances = range_variance(*(part.histories(name, length) for name in ("high", "low")))
            logs = pd.DataFrame(np.log(variances)).ffill(axis=1, limit=CARRIED).to_numpy()
            columns = [np.ones(len(part)), *_means(np.nan_to_num(logs, nan=self.usual_))]
            if self.leverage:
                returns = np.nan_to_num(np.diff(np.log(part.histories("close", length))))
                columns += [mean.clip(max=0) for mean in _means(returns)]
            parts.append(np.column_stack(columns))
        return np.concatenate(parts)


def _means(histories: np.ndarray) -> list[np.ndarray]:
    return [histories[:, -span:].mean(axis=1) for span in SPANS]
