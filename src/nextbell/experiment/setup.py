"""Everything that decides a run's forecasts and scores."""

from dataclasses import dataclass, field, fields

import numpy as np

from nextbell.core.errors import UserError, choose
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold, WalkForward
from nextbell.forecaster.chain import Forecaster
from nextbell.models.ensemble import as_model
from nextbell.portfolio.backtest import Backtest
from nextbell.targets.pooled import labels_of
from nextbell.tuning.tuner import Tuner

# The switches that cause look-ahead on purpose, in the order in which they are applied and named.
SWITCHES = (
    "membership", "revisions", "release_dates", "denoiser", "scaler", "feature_selector", "label",
    "same_day", "shuffle", "test_filter",
)  # fmt: skip


def switches(names: object) -> tuple[str, ...]:
    """The switches that the value of `lookahead` names: one name, a list of them, or None."""
    given = [str(name) for name in (names if isinstance(names, list | tuple) else [names])]
    for name in given if names is not None else ():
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

    def folds(self) -> list[Fold]:
        """The folds with samples to forecast. What cannot work is refused, before any training."""
        universe, forecaster, target = self.universe, self.forecaster, self.forecaster.target
        target.check_parameters()
        unscored = UserError(
            f"No test forecast could be scored: none has its outcome, {target.reach:,} bars later, "
            "in the data. Set an earlier split.test_start, or a shorter target.horizon."
        )
        if target.reach >= len(universe):
            raise unscored
        forecaster.check()
        if self.split.update_every and not (model := as_model(forecaster.model)).can_update:
            raise UserError(
                f"The model {model.name} cannot be updated. Use split.refit_every in place of "
                "split.update_every, or a network, lightgbm, xgboost or catboost."
            )
        planned, folds = self.split.folds(universe), []
        # A later fold that trains on all of the first one's dates cannot have too few.
        for fold in planned if self.split.train_bars else planned[:1]:
            forecaster.plan(universe.known_at(fold.cutoff), fold.train_rows)
        for fold in planned:
            if len(rows := forecaster.usable(universe, fold.test_rows)):
                folds.append(Fold(fold.train_rows, np.unique(rows.days), fold.cutoff))
        if not folds:
            raise unscored
        if not np.isfinite(
            labels_of(target, universe)[universe.samples_on(folds[0].test_rows)]
        ).any():
            raise unscored
        self.backtest.check(universe, folds[0].test_rows[0], folds[-1].test_rows[-1])
        return folds

    def last_fold(self) -> Fold:
        """The fit on all the data, which forecasts the bar after it and goes into a bundle."""
        last = len(self.universe) - 1
        return Fold(self.split.train_rows(last), np.array([last]), self.universe.issues[last])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Setup, tuple(getattr(self, entry.name) for entry in fields(self))
