"""Two-class targets: will the close rise, and will the return."""

import numpy as np
import pandas as pd

from nextbell.core.stage import Task
from nextbell.data.market import Market
from nextbell.targets.base import Columns, Errors, Predict, Target
from nextbell.targets.classification import class_metrics


def _classes(probability: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"y_pred": (probability > 0.5) * 1, "probability": probability}, index=rows)


def _rule(says_up: pd.Series, train: np.ndarray, y: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """A rule's answers. Its probability is the training share of class 1 after each answer."""
    up = says_up.to_numpy()
    shares = [
        (y[up[train] == answer].sum() + 1) / ((up[train] == answer).sum() + 2) for answer in (0, 1)
    ]
    return pd.DataFrame(
        {"y_pred": up[rows] * 1, "probability": np.take(shares, up[rows])}, index=rows
    )


class Direction(Target):
    """Class 1 if the close in `horizon` bars is above today's."""

    headline = "accuracy"
    higher_is_better = True
    tradable = True

    def __init__(self, horizon: int = 1) -> None:
        self.horizon = horizon

    @property
    def task(self) -> Task:
        return Task("classification", (self.horizon,))

    def compared(self, market: Market) -> pd.Series:
        """The series whose rise is class 1."""
        return market.close

    def labels(self, market: Market) -> np.ndarray:
        series = self.compared(market)
        change = (series.shift(-self.horizon) - series).to_numpy()
        return np.where(np.isnan(change), np.nan, change > 0)[:, None]

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        return super().truth(market, rows).astype(int)

    def forecast(
        self, predict: Predict, errors: Errors, market: Market, rows: np.ndarray
    ) -> pd.DataFrame:
        return _classes(predict(market, rows)[:, 0], rows)

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        rose = market.close.diff(self.horizon) > 0
        return {
            "majority": _classes(np.full(len(rows), y.mean()), rows),
            "repeat_last_move": _rule(rose, train, y, rows),
            "reverse_last_move": _rule(~rose, train, y, rows),
        }

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        return {"error": (table["y_true"] != table["y_pred"]).astype(float)}

    def metrics(self, table: Columns) -> dict[str, float]:
        return class_metrics(table)

    def fit_metrics(self, actual: np.ndarray, fitted: np.ndarray) -> dict[str, float]:
        found = class_metrics(
            {"y_true": actual, "y_pred": (fitted > 0.5) * 1, "probability": fitted}
        )
        return {name: found[name] for name in ("accuracy", "roc_auc", "log_loss")}


class ReturnIncrease(Direction):
    """Class 1 if the next return is above the last one (PLSTM-TAL's eq. 1).

    A low return is followed by a higher one three times in four even on a random walk, so the
    baselines include that rule.
    """

    tradable = False

    def compared(self, market: Market) -> pd.Series:
        return market.close.pct_change(self.horizon)

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        low = self.compared(market) < self.compared(past).iloc[train].median()
        found = super().baselines(past, train, y, market, rows)
        return found | {"below_median_return": _rule(low, train, y, rows)}
