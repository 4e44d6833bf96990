"""Probabilities and intervals that match how the model did on held-out past rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax
from scipy.stats import median_abs_deviation

from nextbell.core.errors import UserError
from nextbell.core.stage import Stage
from nextbell.core.storable import Storable
from nextbell.data.samples import log_loss


@dataclass(frozen=True)
class Errors(Storable):
    """How far labels fell from forecasts on held-out rows, in units of `Target.spread`.

    Attributes:
        low: The lower end of an interval, as an offset from the forecast. Labels with several
            columns have an array, with an end for each.
        high: The upper end.
        variance: The variance of the errors in the first column.
        bias: The mean error.
        leeway: How far forecasts usually strayed from `Target.anchor`, as a robust standard
            deviation. None if the target has no anchor.
    """

    low: float | np.ndarray = np.nan
    high: float | np.ndarray = np.nan
    variance: float = 0.0
    bias: float | np.ndarray = 0.0
    leeway: np.ndarray | None = None

    def ends(self, to_anchor: np.ndarray | None) -> dict[str, float | np.ndarray]:
        """The offsets of `lower` and `upper`, for forecasts that lie so far below the anchor.

        A model that has not seen today's regime errs by more than it did on any past rows. The
        anchor follows the market. So where a forecast strays from it by more than `leeway`, the
        interval is stretched towards the anchor; from twice `leeway` on, all the way.
        """
        if to_anchor is None or self.leeway is None:
            return {"lower": self.low, "upper": self.high}
        gap = np.nan_to_num(to_anchor - self.bias)
        excess = gap - gap.clip(-self.leeway, self.leeway)
        stretch = np.sign(gap) * np.minimum(2 * np.abs(excess), np.abs(gap))
        return {"lower": self.low + stretch.clip(max=0), "upper": self.high + stretch.clip(min=0)}


@dataclass(eq=False, repr=False)
class Calibrator(Stage):
    """Corrects a model's confidence by its results on the validation rows.

    Probabilities are moved towards or away from the training shares by one positive factor on the
    logit, so the order of a fold's forecasts never changes. Numbers get split conformal intervals.

    An adaptive interval allows for a change of regime in three ways. It loses the bias that a refit
    has learned. It widens if the validation rows were easier than all training rows for the
    target's *anchor*, which is the last close or the recent variance. And it stretches towards the
    anchor where a forecast strays from that more than usual.

    Args:
        probabilities: Whether to correct probabilities.
        coverage: The share of outcomes that an interval should hold.
        adaptive: Whether intervals allow for a change of regime, by `fit_anchor` and
            `follow_errors`. Otherwise they assume that later errors are like the validation rows'.

    Attributes:
        errors_: The intervals' offsets.
        factor_: The factor on the logit; None where probabilities are not corrected.
        usual_: The mean corrected probability of each output on the validation rows.

    Example:
        >>> errors = np.arange(-49.0, 50)[:, None]
        >>> fitted = nextbell.Calibrator(coverage=0.9).fit_errors(errors)
        >>> fitted.errors_.low.item(), fitted.errors_.high.item()
        (-45.0, 45.0)
    """

    probabilities: bool = True
    coverage: float = 0.9
    adaptive: bool = True
    factor_: float | None = field(default=None, init=False)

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
        low, high = self._conformal_ends(errors)
        self.errors_ = Errors(low, high, float(errors[:, 0].var()), errors.mean(axis=0))
        return self

    def fit_anchor(self, errors: np.ndarray, held_out: np.ndarray, training: np.ndarray) -> Self:
        """After `fit_errors`, learn how the model compares with the target's anchor.

        Args:
            errors: (samples, outputs), the model's errors on the validation samples.
            held_out: The anchor's errors on the same samples. NaN where it is not known.
            training: The anchor's errors on all training samples.
        """
        known = np.isfinite(held_out).all(axis=1)
        if not self.adaptive or known.sum() < 2:
            return self
        # The validation rows may have been easy, as after a jump that swelled `Target.spread`.
        usual = np.ptp(self._conformal_ends(training[np.isfinite(training).all(axis=1)]), axis=0)
        lately = np.ptp(self._conformal_ends(held_out[known]), axis=0)
        widening = np.divide(usual, lately, out=np.ones_like(usual), where=lately > 0).clip(min=1)
        bias = self.errors_.bias
        self.errors_ = replace(
            self.errors_,
            low=bias + widening * (self.errors_.low - bias),
            high=bias + widening * (self.errors_.high - bias),
            leeway=median_abs_deviation((errors - held_out)[known], scale="normal"),
        )
        return self

    def follow_errors(self, moved: np.ndarray) -> None:
        """Take out of the intervals the bias that a model has since learned.

        Args:
            moved: (samples, outputs), how far that moved its outputs for the validation samples.
        """
        learned = moved.mean(axis=0)
        errors = self.errors_
        self.errors_ = replace(
            errors, low=errors.low - learned, high=errors.high - learned, bias=errors.bias - learned
        )

    def transform(self, outputs: np.ndarray) -> np.ndarray:
        """The corrected outputs. Numbers stay as they are."""
        if self.factor_ is None:
            return outputs
        return self._scaled(outputs, self.factor_)

    def _conformal_ends(self, errors: np.ndarray) -> np.ndarray:
        """(2, outputs): the errors between which a new one falls with probability `coverage`."""
        outside = max(int((len(errors) + 1) * (1 - self.coverage) / 2 + 1e-9), 1)
        return np.sort(errors, axis=0)[[outside - 1, -outside]]

    def _scaled(self, outputs: np.ndarray, factor: float) -> np.ndarray:
        scores = self.centre_ + factor * (_scores(outputs) - self.centre_)
        if outputs.shape[1] == 1:
            return expit(scores)
        return softmax(scores, axis=1)


def _scores(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-4, 1 - 1e-4)
    if clipped.shape[1] == 1:
        return logit(clipped)
    return np.log(clipped)


def _best_factor(mean_loss: Callable[[float], float], observations: float) -> float:
    """A prior pulls the factor towards 1, which matters where observations are few."""
    best = minimize_scalar(
        lambda factor: observations * mean_loss(factor) + (factor - 1) ** 2, bounds=(0.02, 3)
    )
    return float(best.x)
