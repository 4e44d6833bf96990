"""Everything that decides a run's forecasts and scores."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from nextbell.core.errors import UserError, choose
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold, WalkForward
from nextbell.forecaster.chain import Forecaster
from nextbell.models.ensemble import as_model
from nextbell.portfolio.backtest import Backtest
from nextbell.targets.base import labels_of
from nextbell.tuning.keys import TRAIN_BARS
from nextbell.tuning.tuner import Tuner

# The switches that cause look-ahead on purpose, in the order in which they are applied and named.
SWITCHES = (
    "membership", "revisions", "release_dates", "denoiser", "scaler", "feature_selector", "label",
    "same_day", "shuffle", "test_filter",
)  # fmt: skip


def switches(names: object) -> tuple[str, ...]:
    """The switches that the value of `lookahead` names: one name, a list of them, or None."""
    if names is None:
        return ()
    if not isinstance(names, list | tuple):
        names = [names]
    given = [str(name) for name in names]
    for name in given:
        choose(dict.fromkeys(SWITCHES), name, "lookahead")
    return tuple(name for name in SWITCHES if name in given)


@dataclass(frozen=True)
class Setup:
    """The objects of one run.

    Attributes:
        universe: The data, with its side data. Its features are worked out once for all folds.
        forecaster: The method, not yet fitted.
        split: Which dates are tested, and when the method is fitted again.
        tuner: Fits the method in each fold.
        backtest: How forecasts are traded.
        lookahead: The switches to apply to the rest, which is causal as it stands.
    """

    universe: Universe
    forecaster: Forecaster
    split: WalkForward = field(default_factory=WalkForward)
    tuner: Tuner = field(default_factory=Tuner)
    backtest: Backtest = field(default_factory=Backtest)
    lookahead: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "universe", self.universe.remembering())
        if TRAIN_BARS in self.tuner.searched_keys:
            # A fold then offers all its past, and the forecaster takes as much as the trial says.
            object.__setattr__(self, "split", replace(self.split, train_bars=None))

    def folds(self) -> list[Fold]:
        """The folds with samples to forecast. What cannot work is refused, before any training."""
        self._check_method()
        planned = self.split.folds(self.universe)
        # A later fold that trains on all of the first one's dates cannot have too few.
        could_be_short = planned if self.split.train_bars else planned[:1]
        for fold in could_be_short:
            self.forecaster.plan(self.universe.known_at(fold.cutoff), fold.train_days)

        folds = []
        for fold in planned:
            rows = self.forecaster.usable(self.universe, fold.test_days)
            if len(rows):
                folds.append(Fold(fold.train_days, np.unique(rows.days), fold.cutoff))
        if not folds or not self._has_outcomes(folds[0]):
            raise self._nothing_to_score()
        self.backtest.check(self.universe, folds[0].test_days[0], folds[-1].test_days[-1])
        return folds

    def last_fold(self) -> Fold:
        """The fit on all the data, which forecasts the bar after it and goes into a bundle."""
        last = len(self.universe) - 1
        return Fold(self.split.train_rows(last), np.array([last]), self.universe.issues[last])

    def _check_method(self) -> None:
        self.forecaster.target.check_parameters()
        if self.forecaster.target.reach >= len(self.universe):
            raise self._nothing_to_score()
        self.forecaster.check()
        model = as_model(self.forecaster.model)
        if self.split.update_every and not model.can_update:
            raise UserError(
                f"The model {model.name} cannot be updated. Use split.refit_every in place of "
                "split.update_every, or a network, lightgbm, xgboost or catboost."
            )

    def _has_outcomes(self, fold: Fold) -> bool:
        labels = labels_of(self.forecaster.target, self.universe)
        return bool(np.isfinite(labels[self.universe.samples_on(fold.test_days)]).any())

    def _nothing_to_score(self) -> UserError:
        reach = self.forecaster.target.reach
        return UserError(
            f"No test forecast could be scored: none has its outcome, {reach:,} bars later, "
            "in the data. Set an earlier split.test_start, or a shorter target.horizon."
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy goes through the constructor, so that its universe remembers features too."""
        return Setup, tuple(getattr(self, entry.name) for entry in fields(self))
