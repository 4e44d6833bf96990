"""Probabilities and intervals that match how the model did on held-out past rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax

from nextbell.core.errors import UserError
from nextbell.core.samples import log_loss
from nextbell.core.stage import Stage
from nextbell.core.storable import Storable


@dataclass(frozen=True)
class Errors(Storable):
    """How far labels fell from forecasts on held-out rows, in units of `Target.spread`.

    Attributes:
        low: The lower end of an interval, as an offset from the forecast. Labels with several
            columns have an array, with an end for each.
        high: The upper end.
        variance: The variance of the errors in the first column.
    """

    low: float | np.ndarray = np.nan
    high: float | np.ndarray = np.nan
    variance: float = 0.0


class Calibrator(Stage):
    """Corrects a model's confidence by its results on the validation rows.

    Probabilities are moved towards or away from the training shares by one positive factor on the
    logit, so the order of a fold's forecasts never changes. Numbers get split conformal intervals.

    Args:
        probabilities: Whether to correct probabilities.
        coverage: The share of outcomes that an interval should hold.

    Attributes:
        errors_: The intervals' offsets.
        usual_: The mean corrected probability of each output on the validation rows.
    """

    factor_: float | None = None

    def __init__(self, probabilities: bool = True, coverage: float = 0.9) -> None:
        self.probabilities = probabilities
        self.coverage = coverage

    def check_parameters(self) -> None:
        if not 0 < self.coverage < 1:
            raise UserError(f"calibration.coverage={self.coverage} must lie between 0 and 1.")

    def fit_classes(
        self, outputs: np.ndarray, labels: np.ndarray, shares: np.ndarray, overlap: float
    ) -> Self:
        """Learn the factor.

        Args:
            outputs: (samples, classes), or (samples, 1) with the probability of class 1.
            labels: (samples,), the true classes.
            shares: The training share of the class of each output.
            overlap: How many samples make one independent observation.
        """
        self.errors_ = Errors()
        if self.probabilities:
            self.centre_ = _scores(shares[None])[0]
            self.factor_ = _best_factor(
                lambda factor: log_loss(self._scaled(outputs, factor), labels),
                observations=len(labels) / overlap,
            )
        self.usual_ = self.transform(outputs).mean(axis=0)
        return self

    def follow(self, before: np.ndarray, after: np.ndarray) -> None:
        """Move `usual_` with a model that has learned more, by its outputs on the same samples."""
        self.usual_ = self.usual_ + (self.transform(after) - self.transform(before)).mean(axis=0)

    def fit_errors(self, errors: np.ndarray) -> Self:
        """Learn the intervals from `errors`, which are (samples, outputs): labels less outputs."""
        ordered = np.sort(errors, axis=0)
        outside = max(int((len(errors) + 1) * (1 - self.coverage) / 2 + 1e-9), 1)
        self.errors_ = Errors(ordered[outside - 1], ordered[-outside], float(errors[:, 0].var()))
        return self

    def transform(self, outputs: np.ndarray) -> np.ndarray:
        """The corrected outputs. Numbers stay as they are."""
        return outputs if self.factor_ is None else self._scaled(outputs, self.factor_)

    def _scaled(self, outputs: np.ndarray, factor: float) -> np.ndarray:
        scores = self.centre_ + factor * (_scores(outputs) - self.centre_)
        return expit(scores) if outputs.shape[1] == 1 else softmax(scores, axis=1)


def _scores(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-4, 1 - 1e-4)
    return logit(clipped) if clipped.shape[1] == 1 else np.log(clipped)


def _best_factor(mean_loss: Callable[[float], float], observations: float) -> float:
    """A prior pulls the factor towards 1, which matters where observations are few."""
    best = minimize_scalar(
        lambda factor: observations * mean_loss(factor) + (factor - 1) ** 2, bounds=(0.02, 3)
    )
    return float(best.x)
