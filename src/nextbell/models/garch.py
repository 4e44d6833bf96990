"""GARCH(1, 1) of the log returns, estimated by the `arch` package."""

import warnings
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from scipy.signal import lfilter

from nextbell.core.errors import UserError
from nextbell.core.paths import Paths
from nextbell.data.samples import Samples
from nextbell.models.series import SeriesModel, training_returns


@dataclass(eq=False, repr=False)
class Garch(SeriesModel):
    """A constant drift, with a variance that follows the last shock and the last variance.

    variance[t + 1] = omega + (alpha + gamma * fell[t]) * shock[t] ** 2 + beta * variance[t]

    This is Bollerslev's (1986), with the term gamma of Glosten, Jagannathan and Runkle (1993).

    Args:
        leverage: Whether falls raise the variance more than rises, by `gamma` (the GJR form).
        history: How many closes the recursion runs over for a forecast.
    """

    leverage: bool = False
    history: int = 750

    def check_parameters(self) -> None:
        if self.history < 2:
            raise UserError("model.history must be 2 or more.")

    def start_up(self, train: Samples) -> None:
        import_module("arch")

    def estimate(self, train: Samples) -> None:
        from arch import arch_model

        returns = np.concatenate(list(training_returns(train)))
        # The optimiser needs returns of about 1, and a minute's are a fiftieth of that.
        scale = float(returns.std())
        model = arch_model(returns / scale, o=int(self.leverage), rescale=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            estimates = model.fit(disp="off", show_warning=False).params
        self.drift_ = float(estimates["mu"]) * scale
        self.variance_ = scale**2
        self.omega_ = float(estimates["omega"]) * scale**2
        self.alpha_ = float(estimates["alpha[1]"])
        self.beta_ = float(estimates["beta[1]"])
        self.gamma_ = float(estimates.get("gamma[1]", 0.0))

    def paths(self, closes: np.ndarray, steps: int) -> Paths:
        shocks = 100 * np.diff(np.log(closes), prepend=np.nan) - self.drift_
        news = self.omega_ + (self.alpha_ + self.gamma_ * (shocks < 0)) * shocks**2
        # Before a history begins, the variance rests at that of the training rows.
        excess = np.nan_to_num(news - (1 - self.beta_) * self.variance_)
        variances = [self.variance_ + lfilter([1], [1, -self.beta_], excess)[:, -1]]
        persistence = self.alpha_ + self.gamma_ / 2 + self.beta_
        for _ in range(steps - 1):
            variances.append(self.omega_ + persistence * variances[-1])
        deviation = np.sqrt(np.maximum(np.cumsum(variances, axis=0).T, 1e-12))
        mean = np.broadcast_to(self.drift_ * np.arange(1, steps + 1), deviation.shape)
        return Paths.normal(mean / 100, deviation / 100)
