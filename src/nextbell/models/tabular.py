"""Any scikit-learn estimator as a model."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from nextbell.core.errors import UserError
from nextbell.core.frame import drawn
from nextbell.core.progress import notice, tracking
from nextbell.data.samples import Samples, Task
from nextbell.models.base import Model

LARGE = 2**25  # Numbers in a table beyond which it stays in float32, to halve its memory.
# Of each library of boosters: the argument of `fit` that takes the trees so far, the parameter that
# counts the trees to grow, and what turns off early stopping.
CONTINUED: dict[str, tuple[str, str, dict[str, Any]]] = {
    "lightgbm": ("init_model", "n_estimators", {"early_stopping_round": 0}),
    "xgboost": ("xgb_model", "n_estimators", {"early_stopping_rounds": None}),
    "catboost": ("init_model", "iterations", {}),
}
# LightGBM's names for the fewest samples in a leaf, and in a bin.
LEAF_SIZES = (
    "min_child_samples", "min_data_in_leaf", "min_data_per_leaf", "min_data", "min_samples_leaf",
    "min_data_in_bin",
)  # fmt: skip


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
    """

    estimator_: Any
    kept_trees_: int | None = None

    def __init__(
        self,
        estimator: Any,
        flatten: bool = False,
        reads: list[str] | None = None,
        stop_early: bool = False,
        most_values: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.flatten = flatten
        self.reads = reads
        self.stop_early = stop_early
        self.most_values = most_values

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def reads_window(self) -> bool:
        return self.flatten

    @property
    def can_update(self) -> bool:
        return self._library in CONTINUED

    @property
    def _library(self) -> str:
        return _library_of(self.estimator)

    def cannot_learn(self, task: Task) -> str:
        if is_classifier(self.estimator) == bool(task.classes):
            return ""
        kind, labels = ("regressor", "classes") if task.classes else ("classifier", "numbers")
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
            self.kept_trees_ = _kept_trees(self.estimator_)
        return self

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        if self.stop_early and not self.kept_trees_:
            return self
        return super().refitted(everything, new, task, always)

    def refit(self, everything: Samples, task: Task) -> None:
        estimator = self._growing(self.kept_trees_) if self.kept_trees_ else clone(self.estimator)
        self._learn(estimator, everything, None, task)

    def update(self, new: Samples, task: Task) -> None:
        new = new.reading(self.reads)
        x, y = self._table(new), self._labels(new)
        if isinstance(wrapper := self.estimator_, MultiOutputRegressor):
            columns = zip(wrapper.estimators_, y.T, strict=True)
            wrapper.estimators_ = [self._continued(one, x, labels) for one, labels in columns]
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
            x, y = self._table(valid.reading(self.reads)), self._labels(valid)
            # LightGBM 4.7 renamed the argument that the other boosters still take.
            renamed = has_fit_parameter(estimator, "eval_X")
            watched = {"eval_X": x, "eval_y": y} if renamed else {"eval_set": [(x, y)]}
            if has_fit_parameter(estimator, "verbose"):  # XGBoost would print every round.
                watched["verbose"] = False
        with warnings.catch_warnings(), _counting_trees(estimator) as callbacks:
            # scikit-learn 1.10 renames it, and older releases do not know the new name.
            warnings.filterwarnings("ignore", r"\W*C\W* was deprecated", FutureWarning)
            estimator.fit(self._table(train), self._labels(train), **watched, **callbacks)
        self.estimator_, self.n_samples_ = estimator, len(train)

    def _growing(self, trees: int) -> Any:
        """The booster, set to grow just so many trees."""
        _, count, settings = CONTINUED[self._library]
        return clone(self.estimator).set_params(**settings, **{count: trees})

    def _continued(self, fitted: Any, x: np.ndarray, y: np.ndarray) -> Any:
        argument, count, _ = CONTINUED[self._library]
        trees = self.kept_trees_ or self.estimator.get_params().get(count) or 100
        if self._library == "xgboost":  # It keeps the trees that came after its best one.
            fitted = fitted.get_booster()[: _kept_trees(fitted)]
        estimator = self._growing(math.ceil(trees * len(x) / self.n_samples_))
        if self._library == "lightgbm":
            estimator.set_params(**_leaves_for(estimator, len(x)))
        estimator.fit(x, y, **{argument: fitted})
        if self._library == "lightgbm":
            # It keeps a handle on the old trees, which no bundle takes.
            booster = estimator.booster_
            estimator._Booster = type(booster)(model_str=booster.model_to_string())
        return estimator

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


def _library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def _leaves_for(lightgbm: Any, samples: int) -> dict[str, int]:
    """The parameters that let it split so many `samples`. A split needs two full leaves."""
    most = max(samples // 3, 1)
    given = {"min_data_in_bin": 3} | lightgbm.get_params()
    return {name: most for name in LEAF_SIZES if (given.get(name) or 0) > most}


def _kept_trees(booster: Any) -> int:
    """The rounds that a fitted booster forecasts with."""
    match _library_of(booster):
        case "lightgbm":
            return int(booster.best_iteration_ or booster.n_estimators_)
        case "xgboost":
            best = getattr(booster, "best_iteration", None)
            return int(booster.get_booster().num_boosted_rounds() if best is None else best + 1)
    return int(booster.tree_count_)


def _size(fitted: Any) -> int | None:
    """A linear model's coefficients, or the leaves of trees."""
    match _library_of(fitted):
        case "lightgbm":
            return sum(
                map(int, re.findall(r"\nnum_leaves=(\d+)", fitted.booster_.model_to_string()))
            )
        case "xgboost":
            return sum(tree.count("leaf=") for tree in fitted.get_booster().get_dump())
        case "catboost":
            return int(fitted.get_tree_leaf_counts().sum())
    if hasattr(fitted, "tree_"):
        return int(fitted.tree_.n_leaves)
    if parts := list(np.ravel(getattr(fitted, "estimators_", []))):
        sizes = [_size(part) for part in parts]
        return None if None in sizes else sum(filter(None, sizes))
    if not hasattr(fitted, "coef_"):
        return None
    return int(np.size(fitted.coef_) + np.size(getattr(fitted, "intercept_", [])))


@contextmanager
def _counting_trees(estimator: Any) -> Iterator[dict[str, Any]]:
    """The arguments with which LightGBM's `fit` shows its progress. Others' take none."""
    if not type(estimator).__module__.startswith("lightgbm."):
        yield {}
        return
    most = estimator.n_estimators
    patience = estimator.get_params().get("early_stopping_round") or most
    with tracking("Trees", min(most, patience)) as loop:

        def grown(_: object) -> None:
            loop.total = min(most, loop.done + 1 + patience)
            loop.advance()

        yield {"callbacks": [grown]}
