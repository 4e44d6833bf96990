"""ARIMA(p, 1, q) of the log close, through statsmodels."""

import warnings
from dataclasses import dataclass

import numpy as np
from statsmodels.tsa.arima.model import ARIMA

from nextbell.core.errors import UserError
from nextbell.core.paths import Paths
from nextbell.data.samples import Samples
from nextbell.models.series import SeriesModel, training_returns

LARGEST_ORDER = 50


@dataclass(eq=False, repr=False)
class Arima(SeriesModel):
    """An ARMA model of the log returns, with a constant drift and normal errors.

    `r[t] - drift = sum_i phi_i (r[t - i] - drift) + e[t] + sum_j theta_j e[t - j]`, for i up to p
    and j up to q (Box and Jenkins, 1970).

    Args:
        p: The order of the autoregression.
        q: The order of the moving average.
        history: How many closes the Kalman filter runs over for a forecast.
    """

    p: int = 2
    q: int = 1
    history: int = 5000

    @property
    def memory(self) -> int:
        return min(self.history, 750)

    def check_parameters(self) -> None:
        if not 0 <= min(self.p, self.q) <= max(self.p, self.q) <= LARGEST_ORDER or self.history < 2:
            raise UserError(
                f"model.p and model.q must lie between 0 and {LARGEST_ORDER}, and model.history "
                "must be 2 or more."
            )

    def estimate(self, train: Samples) -> None:
        returns = np.concatenate(list(training_returns(train)))
        self.drift_ = float(returns.mean())
        with warnings.catch_warnings():
            # Returns are near white noise, where the likelihood is flat and the optimiser says so.
            warnings.simplefilter("ignore")
            self.parameters_ = self._model(returns - self.drift_).fit(return_params=True)

    def paths(self, closes: np.ndarray, steps: int) -> Paths:
        # The filter's gains depend only on how many bars it has seen, so one run on zeros gives
        # them for all rows, and the rows are then filtered side by side.
        model = self._model(np.zeros(closes.shape[1]))
        gains = model.filter(self.parameters_, return_ssm=True).kalman_gain[:, 0].T
        design = model["design"][0]
        transition = model["transition"]
        returns = 100 * np.nan_to_num(np.diff(np.log(closes), prepend=np.nan)) - self.drift_
        first = np.isnan(closes).sum(axis=1)
        state = np.zeros((len(closes), len(design)))
        for bar in range(first.min(), closes.shape[1]):
            surprise = np.where(bar >= first, returns[:, bar] - state @ design, 0)
            state = state @ transition.T + gains[bar - first] * surprise[:, None]

        # Step the state forward for the mean, and one shock for the variance.
        moves = []
        responses = []
        shock = model["selection"][:, 0]
        for _ in range(steps):
            moves.append(state @ design + self.drift_)
            responses.append(shock @ design)
            state = state @ transition.T
            shock = transition @ shock
        deviation = np.sqrt(self.parameters_[-1] * np.cumsum(np.cumsum(responses) ** 2))
        return Paths.normal(np.cumsum(moves, axis=0).T / 100, deviation / 100)

    def _model(self, returns: np.ndarray) -> ARIMA:
        return ARIMA(returns, order=(self.p, 0, self.q), trend="n")
