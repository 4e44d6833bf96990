"""ARIMA(p, 1, q) of the log close, through statsmodels."""

import warnings
from typing import Self

import numpy as np
from statsmodels.tsa.arima.model import ARIMA

from nextbell.core.stage import RAW, Samples, Task
from nextbell.models.base import Model


class Arima(Model):
    """Only the fitted parameters are kept. A forecast runs the Kalman filter over the history."""

    def __init__(self, p: int = 2, q: int = 1) -> None:
        self.p = p
        self.q = q

    @property
    def memory(self) -> int:
        return 750

    def wants(self, block: str) -> bool:
        return block == RAW

    def serves(self, task: Task) -> bool:
        return task.kind in ("price", "path")

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.absorb(train, task)
        return self

    def absorb(self, everything: Samples, task: Task) -> None:
        self.steps_, self.levels_ = list(task.steps), task.levels
        returns = _percent_returns(everything)[everything.rows.min() : everything.rows.max() + 1]
        self.drift_ = float(returns.mean())
        with warnings.catch_warnings():
            # Returns are near white noise, where the likelihood is flat and the optimiser says so.
            warnings.simplefilter("ignore")
            self.parameters_ = self._model(returns).fit(return_params=True)

    def predict(self, samples: Samples) -> np.ndarray:
        model = self._model(_percent_returns(samples))
        state = model.filter(self.parameters_, return_ssm=True).predicted_state[:, samples.rows + 1]
        moves = []
        for _ in range(max(self.steps_)):
            moves.append((model["design"] @ state)[0] + self.drift_)
            state = model["transition"] @ state
        growth = np.cumsum(moves, axis=0)[np.array(self.steps_) - 1].T / 100
        close = samples.bars["close"].to_numpy()[samples.rows, None]
        return close * np.exp(growth) if self.levels_ else growth

    def _model(self, returns: np.ndarray) -> ARIMA:
        return ARIMA(returns - self.drift_, order=(self.p, 0, self.q), trend="n")


def _percent_returns(samples: Samples) -> np.ndarray:
    return 100 * np.log(samples.bars["close"]).diff().fillna(0).to_numpy()
