"""What LightGBM, XGBoost and CatBoost each need in order to stop early, and to grow more trees.

None of them is imported here: an estimator is known by the name of its library.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from nextbell.core.progress import tracking


class Library(NamedTuple):
    """One library's names for what all boosters have.

    Attributes:
        trees_so_far: The argument of `fit` that takes a fitted booster to continue from.
        tree_count: The parameter that counts the trees to grow.
        no_early_stopping: The parameters that turn early stopping off.
    """

    trees_so_far: str
    tree_count: str
    no_early_stopping: dict[str, Any]


LIBRARIES = {
    "lightgbm": Library("init_model", "n_estimators", {"early_stopping_round": 0}),
    "xgboost": Library("xgb_model", "n_estimators", {"early_stopping_rounds": None}),
    "catboost": Library("init_model", "iterations", {}),
}
# LightGBM's names for the fewest samples in a leaf, and in a bin.
LEAF_SIZES = (
    "min_child_samples", "min_data_in_leaf", "min_data_per_leaf", "min_data", "min_samples_leaf",
    "min_data_in_bin",
)  # fmt: skip


def is_booster(estimator: Any) -> bool:
    """Whether the estimator comes from one of `LIBRARIES`."""
    return _library_of(estimator) in LIBRARIES


def validation_arguments(booster: Any, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The arguments of `fit` that show it the validation samples, so that it can stop early."""
    arguments: dict[str, Any] = {"eval_set": [(x, y)]}
    if has_fit_parameter(booster, "eval_X"):  # LightGBM 4.7 renamed it.
        arguments = {"eval_X": x, "eval_y": y}
    if has_fit_parameter(booster, "verbose"):  # XGBoost would print every round.
        arguments["verbose"] = False
    return arguments


def growing(booster: Any, trees: int) -> Any:
    """An unfitted copy that is set to grow just so many trees."""
    library = LIBRARIES[_library_of(booster)]
    return clone(booster).set_params(**library.no_early_stopping, **{library.tree_count: trees})


def planned_trees(booster: Any) -> int:
    """How many trees it is set to grow."""
    return int(booster.get_params().get(LIBRARIES[_library_of(booster)].tree_count) or 100)


def continued(booster: Any, fitted: Any, trees: float, x: np.ndarray, y: np.ndarray) -> Any:
    """A new booster with the trees of `fitted`, and more that are grown on `x` and `y`.

    Args:
        booster: The unfitted estimator, which has the parameters.
        fitted: The booster so far.
        trees: How many to add. It is rounded up.
        x: (samples, inputs).
        y: (samples,).
    """
    name = _library_of(booster)
    if name == "xgboost":  # It keeps the trees that came after its best one.
        fitted = fitted.get_booster()[: kept_trees(fitted)]
    later = growing(booster, math.ceil(trees))
    if name == "lightgbm":
        later.set_params(**_leaves_for(later, len(x)))
    later.fit(x, y, **{LIBRARIES[name].trees_so_far: fitted})
    if name == "lightgbm":  # It keeps a handle on the old trees, which no bundle takes.
        later._Booster = type(later.booster_)(model_str=later.booster_.model_to_string())
    return later


def kept_trees(fitted: Any) -> int:
    """The rounds that a fitted booster forecasts with."""
    match _library_of(fitted):
        case "lightgbm":
            return int(fitted.best_iteration_ or fitted.n_estimators_)
        case "xgboost":
            best = getattr(fitted, "best_iteration", None)
            return int(fitted.get_booster().num_boosted_rounds() if best is None else best + 1)
    return int(fitted.tree_count_)


def leaf_count(fitted: Any) -> int:
    """The leaves of all of a fitted booster's trees."""
    match _library_of(fitted):
        case "lightgbm":
            counts = re.findall(r"\nnum_leaves=(\d+)", fitted.booster_.model_to_string())
            return sum(map(int, counts))
        case "xgboost":
            return sum(tree.count("leaf=") for tree in fitted.get_booster().get_dump())
    return int(fitted.get_tree_leaf_counts().sum())


@contextmanager
def counting_trees(estimator: Any) -> Iterator[dict[str, Any]]:
    """The arguments with which LightGBM's `fit` shows its progress. Other estimators get none."""
    if _library_of(estimator) != "lightgbm":
        yield {}
        return
    most = estimator.n_estimators
    patience = estimator.get_params().get("early_stopping_round") or most
    with tracking("Trees", min(most, patience)) as loop:

        def grown(_: object) -> None:
            loop.total = min(most, loop.done + 1 + patience)
            loop.advance()

        yield {"callbacks": [grown]}


def _library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def _leaves_for(lightgbm: Any, samples: int) -> dict[str, int]:
    """The parameters that let it split so many `samples`. A split needs two full leaves."""
    most = max(samples // 3, 1)
    given = {"min_data_in_bin": 3} | lightgbm.get_params()
    return {name: most for name in LEAF_SIZES if (given.get(name) or 0) > most}
