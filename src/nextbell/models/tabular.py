"""Any scikit-learn estimator as a model."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from nextbell.core.errors import UserError
from nextbell.core.frame import drawn
from nextbell.core.progress import notice
from nextbell.data.samples import Samples, Task
from nextbell.models import boosters
from nextbell.models.base import Model

LARGE = 2**25  # Numbers in a table beyond which it stays in float32, to halve its memory.


@dataclass(eq=False, repr=False)
class Tabular(Model):
    """A scikit-learn estimator, on a row of inputs a sample.

    Numeric labels are standardised, so that one set of parameters serves every target. In an
    update, LightGBM, XGBoost and CatBoost add trees on the new samples: as many for each sample as
    their fit has, and at least one. LightGBM's leaves may then be as small as a third of those
    samples. One that stopped early is refitted with the trees that it kept.

    Args:
        estimator: A classifier for a target with classes, and otherwise a regressor.
        flatten: Whether it gets the whole window, and not only the last bar.
        reads: The blocks that it takes; by default, all.
        stop_early: Whether a booster is shown the validation samples. It also needs its own
            parameter for when to stop, such as LightGBM's `early_stopping_round`.
        most_values: The most numbers in the table that it learns from, each of four bytes. Beyond
            that it gets a seeded draw of the samples, and says so. None gives it all.

    Attributes:
        estimator_: The fitted estimator.
        kept_trees_: The trees that a booster kept when it stopped early; otherwise None.

    Example:
        >>> from sklearn.linear_model import Ridge
        >>> model = nextbell.Tabular(Ridge(), flatten=True)
        >>> forecaster = nextbell.Forecaster(nextbell.Return(), model, window=5)
        >>> forecaster.fit(nextbell.Market.of(prices), np.arange(300)).model_.size()
        6
    """

    estimator: Any
    flatten: bool = False
    reads: list[str] | None = None
    stop_early: bool = False
    most_values: int | None = None

    estimator_: Any = field(init=False)
    kept_trees_: int | None = field(init=False, default=None)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def reads_window(self) -> bool:
        return self.flatten

    @property
    def can_update(self) -> bool:
        return boosters.is_booster(self.estimator)

    def cannot_learn(self, task: Task) -> str:
        if is_classifier(self.estimator) == bool(task.classes):
            return ""
        kind = "regressor" if task.classes else "classifier"
        labels = "classes" if task.classes else "numbers"
        return (
            f"{self.name} is a {kind}, and the labels are {labels}. Use a model that does both, "
            "such as ridge, random_forest, lightgbm or lstm"
        )

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        if hasattr(self.estimator, "_parameter_constraints"):
            try:
                self.estimator._validate_params()
            except ValueError as error:
                raise UserError(f"model.estimator: {error}") from error
        if (self.most_values or 0) < 0:
            raise UserError("model.most_values cannot be negative.")
        able = has_fit_parameter(self.estimator, "eval_set") and len(task.steps) == 1
        if self.stop_early and not able:
            raise UserError("model.stop_early needs a booster, and a target with one label.")

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self._learn(clone(self.estimator), train, valid if self.stop_early else None, task)
        if self.stop_early and self.can_update:
            self.kept_trees_ = boosters.kept_trees(self.estimator_)
        return self

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        if self.stop_early and not self.kept_trees_:
            return self
        return super().refitted(everything, new, task, always)

    def refit(self, everything: Samples, task: Task) -> None:
        if self.kept_trees_:
            estimator = boosters.growing(self.estimator, self.kept_trees_)
        else:
            estimator = clone(self.estimator)
        self._learn(estimator, everything, None, task)

    def update(self, new: Samples, task: Task) -> None:
        new = new.reading(self.reads)
        x = self._table(new)
        y = self._labels(new)
        if isinstance(self.estimator_, MultiOutputRegressor):
            columns = zip(self.estimator_.estimators_, y.T, strict=True)
            self.estimator_.estimators_ = [self._continued(one, x, own) for one, own in columns]
        else:
            self.estimator_ = self._continued(self.estimator_, x, y)

    def updated(self, new: Samples, task: Task) -> Self:
        later = super().updated(new, task)
        # A booster whose penalties allow no split in so few samples has learned nothing from them.
        return self if self.unmoved(later, replace(new, y=None)) else later

    def _learn(self, estimator: Any, train: Samples, valid: Samples | None, task: Task) -> None:
        train = self._drawn(train.reading(self.reads))
        self.classifies_ = bool(task.classes)
        self.centre_, self.spread_ = task.label_scale(train.labels)
        if task.classes and len(np.unique(train.labels)) < task.classes:
            raise UserError(
                f"One of the {task.classes} classes never occurs in the training rows. Give a "
                "longer training span, or change the target so that it does."
            )
        watched: dict[str, Any] = {}
        if len(task.steps) > 1 and not get_tags(estimator).target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
        if valid is not None:
            x = self._table(valid.reading(self.reads))
            watched = boosters.validation_arguments(estimator, x, self._labels(valid))
        with warnings.catch_warnings(), boosters.counting_trees(estimator) as callbacks:
            # scikit-learn 1.10 renames it, and older releases do not know the new name.
            warnings.filterwarnings("ignore", r"\W*C\W* was deprecated", FutureWarning)
            estimator.fit(self._table(train), self._labels(train), **watched, **callbacks)
        self.estimator_ = estimator
        self.n_samples_ = len(train)

    def _continued(self, fitted: Any, x: np.ndarray, y: np.ndarray) -> Any:
        fitted_trees = self.kept_trees_ or boosters.planned_trees(self.estimator)
        trees = fitted_trees * len(x) / self.n_samples_
        return boosters.continued(self.estimator, fitted, trees, x, y)

    def predict(self, samples: Samples) -> np.ndarray:
        samples = samples.reading(self.reads)
        width = self._width(samples)
        with warnings.catch_warnings():
            # LightGBM 4.6 makes up names for an array's columns, and then misses them.
            warnings.filterwarnings("ignore", "X does not have valid feature names, but LGBM")
            parts = [self._predict(self._table(part)) for part in samples.in_parts(width)]
        return np.concatenate(parts)

    def size(self) -> int | None:
        return _size(self.estimator_)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        if not self.classifies_:
            return self.estimator_.predict(x).reshape(len(x), -1) * self.spread_ + self.centre_
        if hasattr(self.estimator_, "predict_proba"):
            probabilities = self.estimator_.predict_proba(x).astype(float)
            return probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities
        scores = self.estimator_.decision_function(x)
        return expit(scores)[:, None] if scores.ndim == 1 else softmax(scores, axis=1)

    def _width(self, samples: Samples) -> int:
        return len(samples.frame.names) * (samples.window if self.flatten else 1)

    def _drawn(self, train: Samples) -> Samples:
        if not self.most_values or len(train) * self._width(train) <= self.most_values:
            return train
        count = max(self.most_values // self._width(train), 1)
        notice(
            f"To fit in memory, {self.name} learns from a draw of {count:,} of the "
            f"{len(train):,} samples. model.most_values=null gives it all."
        )
        return train.take(drawn(len(train), count))

    def _table(self, samples: Samples) -> np.ndarray:
        table = samples.windows().reshape(len(samples), -1) if self.flatten else samples.last()
        return table if table.size > LARGE else table.astype(float)

    def _labels(self, samples: Samples) -> np.ndarray:
        y = samples.labels
        y = y.astype(int) if self.classifies_ else (y - self.centre_) / self.spread_
        return y if y.shape[1] > 1 else y[:, 0]


def _size(fitted: Any) -> int | None:
    """A linear model's coefficients, or the leaves of trees."""
    if boosters.is_booster(fitted):
        return boosters.leaf_count(fitted)
    if hasattr(fitted, "tree_"):
        return int(fitted.tree_.n_leaves)
    sizes = [_size(part) for part in np.ravel(getattr(fitted, "estimators_", []))]
    if sizes:
        return None if None in sizes else sum(filter(None, sizes))
    if not hasattr(fitted, "coef_"):
        return None
    return int(np.size(fitted.coef_) + np.size(getattr(fitted, "intercept_", [])))
