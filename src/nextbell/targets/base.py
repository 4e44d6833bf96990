"""The target's contract."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.stage import Stage, Task
from nextbell.data.market import Market

# A table of forecasts and outcomes, by column. Plain arrays keep the bootstrap fast.
Columns = Mapping[str, np.ndarray]
Predict = Callable[[Market, np.ndarray], np.ndarray]


def columns_of(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        str(name): column.to_numpy(float) for name, column in table.select_dtypes("number").items()
    }


@dataclass(frozen=True)
class Errors:
    """How far labels fell from forecasts on held-out rows, in units of `Target.spread`."""

    low: float = np.nan
    high: float = np.nan
    variance: float = 0.0


class Target(Stage):
    """Row `t`'s outcome is known at the close of bar `t + horizon`.

    Labels are what a model learns. Forecasts and truth are in the user's units.
    """

    horizon: int
    # The metric that leads a table, and whether more of it is better.
    headline: ClassVar[str]
    higher_is_better: ClassVar[bool] = False
    # Whether `y_pred` is a view on the price's direction, which a backtest can trade.
    tradable: ClassVar[bool] = False

    @property
    def task(self) -> Task:
        raise NotImplementedError

    def labels(self, market: Market) -> np.ndarray:
        """(bars, outputs), NaN where `market` does not hold the outcome."""
        raise NotImplementedError

    def decode(self, outputs: np.ndarray, market: Market, rows: np.ndarray) -> np.ndarray:
        """Labels or model outputs at `rows`, in the user's units."""
        return outputs

    def spread(self, market: Market) -> np.ndarray:
        """For each bar, a number known on the day that errors should be in proportion to."""
        return np.ones(len(market))

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        """`y_true`, and what else the metrics need, for those of `rows` whose outcome is known."""
        y_true = self.decode(self.labels(market)[rows], market, rows)[:, 0]
        return pd.DataFrame({"y_true": y_true}, index=rows).dropna()

    def forecast(
        self, predict: Predict, errors: Errors, market: Market, rows: np.ndarray
    ) -> pd.DataFrame:
        """`y_pred` and its companions, indexed by row."""
        raise NotImplementedError

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        """Naive forecasts for `rows`, fitted on the labels `y` of the rows `train` of `past`."""
        raise NotImplementedError

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        """Each row's losses. Skill means beating every baseline on all of them; the first leads."""
        raise NotImplementedError

    def metrics(self, table: Columns) -> dict[str, float]:
        raise NotImplementedError

    def fit_metrics(self, actual: np.ndarray, fitted: np.ndarray) -> dict[str, float]:
        """How well decoded outputs match decoded labels, for training and validation rows."""
        return {
            "mape": float(100 * np.mean(np.abs(fitted / actual - 1))),
            "mse": float(np.mean((fitted - actual) ** 2)),
        }

    def describe(self, market: Market, table: pd.DataFrame) -> list[Diagnostic]:
        """Figures of the scored forecasts that are particular to this target."""
        return []


def with_interval(
    target: Target, outputs: np.ndarray, errors: Errors, market: Market, rows: np.ndarray
) -> pd.DataFrame:
    spread = target.spread(market)[rows, None]
    ends = {"y_pred": 0.0, "lower": errors.low, "upper": errors.high}
    decoded = {k: target.decode(outputs + z * spread, market, rows)[:, 0] for k, z in ends.items()}
    return pd.DataFrame(decoded, index=rows)


def coverage(table: Columns) -> dict[str, float]:
    if "lower" not in table:
        return {}
    inside = (table["lower"] <= table["y_true"]) & (table["y_true"] <= table["upper"])
    return {"coverage": float(inside.mean())}
