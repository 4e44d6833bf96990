"""The COVID-19 network's selector: the mean of five scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import minmax_scale

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError, choose
from nextbell.data.samples import Samples, Task
from nextbell.selection.base import Ranker, standardised
from nextbell.selection.classical import forest_importances, lasso_weights, ridge_weights

METHODS = ("lasso", "ridge", "random_forest", "stability", "rfe")
RIDGE_PENALTY = 7.0


def stability(x: np.ndarray, y: np.ndarray, penalty: float, rounds: int, seed: int) -> np.ndarray:
    """(inputs,): the share of randomised Lasso regressions that keep each input.

    Each regression takes a random half of the rows, and halves each column at the toss of a coin.

    Args:
        x: (samples, inputs), standardised.
        y: (samples,), standardised.
        penalty: As for `lasso_weights`.
        rounds: How many regressions to run.
        seed: For the draws.
    """
    rng = np.random.default_rng(seed)
    kept = np.zeros(x.shape[1])
    for _ in range(rounds):
        rows = rng.permutation(len(y))[: len(y) // 2]
        kept += lasso_weights(x[rows] * rng.choice([0.5, 1.0], x.shape[1]), y[rows], penalty) > 0
    return kept / rounds


def elimination(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(inputs,): minus each input's rank in recursive feature elimination, so higher is better.

    A linear regression of `y`, (samples,), on `x`, (samples, inputs), is fitted again and again,
    each time without its weakest inputs. Those that last longest rank first.
    """
    if x.shape[1] == 1:
        return np.ones(1)
    step = max(1, x.shape[1] // 100)
    return -RFE(LinearRegression(), n_features_to_select=1, step=step).fit(x, y).ranking_


@dataclass(eq=False, repr=False)
class Hybrid(Ranker):
    """Scores the inputs by several methods, and keeps those with a high mean score.

    The score is `mean_m (s_m - min s_m) / (max s_m - min s_m)` over the methods m, as in section
    4.3 of the COVID-19 paper, which does not say how it scales them.

    Args:
        methods: Any of `lasso`, `ridge`, `random_forest`, `stability` and `rfe`.
        threshold: The mean score that an input must reach.
        keep: The fewest inputs to keep. If too few reach the threshold, the best `keep` stay.
        rounds: The forest's trees, and the regressions of `stability`.
        seed: For both of those.
        inputs: The blocks that it replaces, as for `Selector`.
        penalty: The Lasso's, as for `LassoRanker`. Stability selection has twice as much.
        average: Whether the methods' `scores` are averaged, or their `ranks`.
        standardise: Whether the kept inputs are standardised, as for `Selector`.

    Attributes:
        by_method_: (inputs, methods), the scaled scores.

    Example:
        >>> Hybrid(threshold=0.3, keep=1).choose(np.array([0.2, 0.9, 0.4])).tolist()
        [1, 2]
    """

    methods: Sequence[str] = METHODS
    threshold: float = 0.5
    keep: int = 3
    rounds: int = 100
    seed: int = 0
    inputs: list[str] | None = None
    penalty: float = 0.1
    average: str = "scores"
    standardise: bool = True

    def check_parameters(self) -> None:
        super().check_parameters()
        choose(dict.fromkeys(["scores", "ranks"]), self.average, "feature_selector.average")
        if not 0 < self.penalty < 0.5:
            raise UserError("feature_selector.penalty must be between 0 and 0.5.")

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        scorers: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
            "lasso": partial(lasso_weights, penalty=self.penalty),
            "ridge": partial(ridge_weights, penalty=RIDGE_PENALTY),
            "random_forest": partial(forest_importances, trees=self.rounds, seed=self.seed),
            "stability": partial(
                stability, penalty=2 * self.penalty, rounds=self.rounds, seed=self.seed
            ),
            "rfe": elimination,
        }
        x, y = standardised(train)
        scores = [choose(scorers, name, "feature_selector.methods")(x, y) for name in self.methods]
        if self.average == "ranks":
            scores = [rankdata(one) for one in scores]
        self.by_method_ = minmax_scale(np.column_stack(scores))
        return self.by_method_.mean(axis=1)

    def choose(self, scores: np.ndarray) -> np.ndarray:
        count = max(self.keep, int((scores >= self.threshold).sum()))
        return np.argsort(-scores, kind="stable")[:count]

    def diagnostics(self) -> list[Diagnostic]:
        table = pd.DataFrame(self.by_method_, index=self.names_, columns=list(self.methods))
        table = table.assign(mean=self.scores_).sort_values("mean", ascending=False).head(40)
        return [*super().diagnostics(), Diagnostic("Score by method", "heatmap", table, "score")]
