"""Any scikit-learn estimator as a model."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from nextbell.core.errors import UserError
from nextbell.core.stage import Samples, Task
from nextbell.models.base import Model


class Tabular(Model):
    """Gives the estimator each window's last bar or, with `flatten`, the whole window.

    Regression labels are standardised, so that one set of parameters serves every target.
    """

    def __init__(
        self, estimator: Any, flatten: bool = False, reads: list[str] | None = None
    ) -> None:
        self.estimator = estimator
        self.flatten = flatten
        self.reads = reads

    def serves(self, task: Task) -> bool:
        return is_classifier(self.estimator) == task.classifies

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        if hasattr(self.estimator, "_parameter_constraints"):
            try:
                self.estimator._validate_params()
            except ValueError as error:
                raise UserError(f"model.estimator: {error}") from error

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.absorb(train, task)
        return self

    def absorb(self, everything: Samples, task: Task) -> None:
        y, estimator = everything.labels, clone(self.estimator)
        self.classifies_ = task.classifies
        self.centre_, self.spread_ = task.label_scale(y)
        y = y.astype(int) if task.classifies else (y - self.centre_) / self.spread_
        if y.shape[1] > 1 and not get_tags(estimator).target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
        estimator.fit(self._table(everything), y if y.shape[1] > 1 else y[:, 0])
        self.estimator_ = estimator

    def predict(self, samples: Samples) -> np.ndarray:
        x = self._table(samples)
        if not self.classifies_:
            return self.estimator_.predict(x).reshape(len(x), -1) * self.spread_ + self.centre_
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(x)[:, 1:].astype(float)
        return expit(self.estimator_.decision_function(x))[:, None]

    def _table(self, samples: Samples) -> np.ndarray:
        samples = samples.reading(self.reads)
        table = samples.windows().reshape(len(samples), -1) if self.flatten else samples.last()
        return table.astype(float)
