"""Probabilities and intervals that match how the model did on held-out past rows."""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from nextbell.core.errors import UserError
from nextbell.core.stage import Stage
from nextbell.targets.base import Errors


class Calibrator(Stage):
    """For classes, scales the logit about the training share of class 1, if `probabilities`.

    One positive factor is fitted, so the order of a fold's forecasts never changes. For regression,
    split conformal intervals of the given `coverage`.
    """

    def __init__(self, probabilities: bool = True, coverage: float = 0.9) -> None:
        self.probabilities = probabilities
        self.coverage = coverage

    def fit_classes(self, p: np.ndarray, y: np.ndarray, share: float, overlap: int) -> Self:
        self.errors_ = Errors()
        if not self.probabilities:
            return self
        self.centre_ = float(logit(share))
        z = _logit(p) - self.centre_

        def cost(factor: float) -> float:
            scaled = self.centre_ + factor * z
            # Overlapping labels are fewer observations than rows. The prior pulls towards 1.
            return float(np.sum(np.logaddexp(0, scaled) - y * scaled) / overlap + (factor - 1) ** 2)

        self.factor_ = float(minimize_scalar(cost, bounds=(0.02, 3)).x)
        return self

    def fit_errors(self, errors: np.ndarray) -> Self:
        if not 0 < self.coverage < 1:
            raise UserError(f"calibration.coverage={self.coverage} must lie between 0 and 1.")
        ordered = np.sort(errors)
        outside = max(int((len(errors) + 1) * (1 - self.coverage) / 2 + 1e-9), 1)
        self.errors_ = Errors(
            float(ordered[outside - 1]), float(ordered[-outside]), float(errors.var())
        )
        return self

    def transform(self, outputs: np.ndarray) -> np.ndarray:
        if not hasattr(self, "factor_"):
            return outputs
        return expit(self.centre_ + self.factor_ * (_logit(outputs) - self.centre_))


def _logit(p: np.ndarray) -> np.ndarray:
    return logit(np.clip(p, 1e-4, 1 - 1e-4))
