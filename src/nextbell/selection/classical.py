"""Selectors to compare against, each a thin use of a library."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import r_regression
from sklearn.linear_model import Lasso, Ridge

from nextbell.core.errors import UserError
from nextbell.data.samples import Samples, Task
from nextbell.selection.base import Ranker, Selector, standardised


def lasso_weights(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """(inputs,): the absolute coefficients of a Lasso regression.

    Args:
        x: (samples, inputs), standardised.
        y: (samples,), standardised.
        penalty: The L1 penalty, as a share of the smallest that would make every coefficient 0.
    """
    alpha = penalty * np.abs(x.T @ y).max() / len(y)
    with warnings.catch_warnings():
        # Near-copies of one indicator converge slowly, and their order settles long before.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return np.abs(Lasso(alpha or 1.0, precompute=True).fit(x, y).coef_)


def ridge_weights(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """(inputs,): the absolute coefficients of a ridge regression.

    Args:
        x: (samples, inputs), standardised.
        y: (samples,), standardised.
        penalty: The L2 penalty, beside the sum of the squared errors.
    """
    return np.abs(Ridge(penalty).fit(x, y).coef_)


def forest_importances(x: np.ndarray, y: np.ndarray, trees: int, seed: int) -> np.ndarray:
    """(inputs,): each input's share of the squared error that a random forest's splits remove.

    Args:
        x: (samples, inputs).
        y: (samples,).
        trees: The size of the forest.
        seed: For its draws of rows and columns.
    """
    forest = RandomForestRegressor(trees, min_samples_leaf=10, max_features=0.3, random_state=seed)
    return forest.fit(x, y).feature_importances_


@dataclass(eq=False, repr=False)
class Pca(Selector):
    """Replaces the features with their principal components. It reads no labels.

    Component k is `x v_k`, where `v_k` is the eigenvector of the inputs' covariance with the k-th
    largest eigenvalue (Hotelling, 1933).

    Args:
        components: The most components to keep. Those without variance are dropped.
        inputs: The blocks that it replaces, as for `Selector`.

    Attributes:
        axes_: (components, inputs), the principal axes.
    """

    supervised = False

    components: int = 16
    inputs: list[str] | None = None

    def learn(self, train: Samples, valid: Samples, task: Task) -> None:
        x = train.last().astype(float)
        pca = PCA(min(self.components, *x.shape), svd_solver="full").fit(x)
        # Standardising a direction that holds only rounding error would turn it into an input.
        self.axes_ = pca.components_[pca.explained_variance_ratio_ > 1e-9]

    def project(self, x: np.ndarray) -> np.ndarray:
        return x @ self.axes_.T


@dataclass(eq=False, repr=False)
class LassoRanker(Ranker):
    """Keeps the inputs with the largest coefficients in a Lasso regression of the label.

    On n standardised rows, w minimises `|y - X w|^2 / 2n + alpha sum |w_j|` (Tibshirani, 1996).

    Args:
        keep: The most inputs to keep. Those whose coefficient is 0 are dropped, but one remains.
        penalty: The L1 penalty, as a share of the smallest that would make every coefficient 0.
        inputs: The blocks that it replaces, as for `Selector`.
    """

    keep: int = 10
    penalty: float = 0.1
    inputs: list[str] | None = None

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        return lasso_weights(*standardised(train), self.penalty)

    def choose(self, scores: np.ndarray) -> np.ndarray:
        return super().choose(scores)[: max(1, np.count_nonzero(scores))]


@dataclass(eq=False, repr=False)
class RidgeRanker(Ranker):
    """Keeps the inputs with the largest coefficients in a ridge regression of the label.

    On n standardised rows, w minimises `|y - X w|^2 / n + penalty |w|^2` (Hoerl and Kennard, 1970).

    Args:
        keep: How many inputs to keep.
        penalty: With too little, inputs that nearly copy each other get large, opposite weights.
        inputs: The blocks that it replaces, as for `Selector`.
    """

    keep: int = 10
    penalty: float = 0.1
    inputs: list[str] | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if not 0 < self.penalty < np.inf:
            raise UserError("feature_selector.penalty must be above zero.")

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        return ridge_weights(*standardised(train), self.penalty * len(train))


@dataclass(eq=False, repr=False)
class ForestRanker(Ranker):
    """Keeps the inputs that a random forest on the label finds most important.

    An input's score is its share of the fall in squared error over all splits, averaged over the
    trees (Breiman, 2001).

    Args:
        keep: How many inputs to keep.
        trees: The size of the forest.
        seed: For its draws of rows and columns.
        inputs: The blocks that it replaces, as for `Selector`.
    """

    keep: int = 10
    trees: int = 100
    seed: int = 0
    inputs: list[str] | None = None

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        return forest_importances(*standardised(train), self.trees, self.seed)


@dataclass(eq=False, repr=False)
class SpearmanRanker(Ranker):
    """Keeps the inputs whose rank correlation with the label is strongest, of either sign.

    An input's score is `|corr(rank(x), rank(y))|` (Spearman, 1904).

    Args:
        keep: How many inputs to keep.
        inputs: The blocks that it replaces, as for `Selector`.
    """

    keep: int = 10
    inputs: list[str] | None = None

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        x, y = standardised(train)
        return np.abs(r_regression(rankdata(x, axis=0), rankdata(y)))
