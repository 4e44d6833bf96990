"""An ensemble for ranking, whose weights follow its members' recent record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data.samples import STANDARD_SCORE, Samples, Task
from nextbell.models.base import Model
from nextbell.models.ensemble import Ensemble

USUAL_IC = 0.1  # What the first weights sum to.


@dataclass(eq=False, repr=False)
class Following(Ensemble):
    """The sum of the members' standard scores of the day, each times a weight that is not negative.

    Each update first scores the members on the new labels, which they have not seen. The weights w
    then minimise `sum over dates of 2^(-age / half_life) mean((y - Z w)²) + prior |w - w0|²`, where
    Z holds the scores and w0 the first weights, which are equal. Only then do the members learn.

    Args:
        members: The models by name. One that is None is left out.
        reserves: The names of those whose first weight is 0, such as naive rules.
        frozen: The names of those that are never updated.
        half_life: The dates after which a date's record counts half.
        prior: The dates of record that count as much as the first weights.
    """

    reserves: Sequence[str] = ()
    frozen: Sequence[str] = ()
    half_life: float = 120
    prior: float = 100

    @property
    def can_update(self) -> bool:
        return True

    def check_parameters(self) -> None:
        if min(self.half_life, self.prior) <= 0:
            raise UserError("model.half_life and model.prior must be above zero.")
        unknown = {*self.reserves, *self.frozen} - {*self.members}
        if unknown:
            raise UserError(f"model.members has no {unknown.pop()}.")
        if {*self._names} <= {*self.reserves}:
            raise UserError("model.reserves names every member. One must count from the start.")

    def cannot_learn(self, task: Task) -> str:
        if task.unit != STANDARD_SCORE:
            return "it compares the stocks of a date. Use target=rank, or model=ensemble"
        return super().cannot_learn(task)

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        counted = ~np.isin(self._names, list(self.reserves))
        self.first_weights_ = self.weights_ = USUAL_IC * counted / counted.sum()
        # The decayed sums of Z'Z and of Z'y, side by side.
        self.record_ = np.zeros((len(counted), len(counted) + 1))
        return super().fit(train, valid, task)

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        """By an update, so that the members are scored on `new` before they learn it."""
        return self.updated(new, task)

    def update(self, new: Samples, task: Task) -> None:
        scores = self._scores(new)
        dates, day, counts = np.unique(new.days, return_inverse=True, return_counts=True)
        share = 0.5 ** ((dates[-1] - new.days) / self.half_life) / counts[day]
        latest = (scores.T * share) @ np.hstack([scores, new.labels])
        self.record_ = 0.5 ** (len(dates) / self.half_life) * self.record_ + latest
        # The normal equations, as a least-squares problem that `nnls` can solve.
        root = np.linalg.cholesky(self.record_[:, :-1] + self.prior * np.eye(scores.shape[1]))
        pull = self.record_[:, -1] + self.prior * self.first_weights_
        weights = nnls(root.T, np.linalg.solve(root, pull))[0]
        self.weights_ = weights if weights.any() else self.first_weights_
        super().update(new, task)

    def predict(self, samples: Samples) -> np.ndarray:
        return np.asarray((self._scores(samples) * self.weights_).sum(axis=1))

    def diagnostics(self) -> list[Diagnostic]:
        table = pd.DataFrame({"weight": self.weights_ / self.weights_.sum()}, self._names)
        note = "At the start of the last fold. Each update moves them."
        return [Diagnostic("The members' weights", "bars", table, "share", note)]

    @property
    def _names(self) -> list[str]:
        return [name for name, member in self.members.items() if member is not None]

    def _updating(self) -> list[Model]:
        named = zip(self._names, self.fitted_, strict=True)
        return [member for name, member in named if member.can_update and name not in self.frozen]

    def _scores(self, samples: Samples) -> np.ndarray:
        """(samples, members): each output as a standard score among those of its date."""
        outputs = pd.DataFrame(np.column_stack([one.predict(samples) for one in self.fitted_]))
        by_day = outputs.groupby(samples.days)
        spread = by_day.transform("std")
        return np.asarray(((outputs - by_day.transform("mean")) / spread[spread > 1e-9]).fillna(0))
