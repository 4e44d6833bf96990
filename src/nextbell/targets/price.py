"""The close some bars ahead."""

import numpy as np
import pandas as pd

from nextbell.core.stage import Task
from nextbell.data.market import Market
from nextbell.targets.base import Columns, Errors, Predict, Target, coverage, with_interval


def future_closes(market: Market, steps: tuple[int, ...]) -> np.ndarray:
    return np.column_stack([market.close.shift(-step) for step in steps])


def mean_log_return(past: Market, train: np.ndarray) -> float:
    return float(np.log(past.close).diff().iloc[train].mean())


class Price(Target):
    """The model learns the log return or, with `levels`, the price. The forecast is a price."""

    headline = "mape"

    def __init__(self, horizon: int = 1, levels: bool = False) -> None:
        self.horizon = horizon
        self.levels = levels

    @property
    def task(self) -> Task:
        return Task("price", (self.horizon,), self.levels)

    @property
    def memory(self) -> int:
        return 120

    def labels(self, market: Market) -> np.ndarray:
        closes = future_closes(market, self.task.steps)
        return closes if self.levels else np.log(closes / market.close.to_numpy()[:, None])

    def decode(self, outputs: np.ndarray, market: Market, rows: np.ndarray) -> np.ndarray:
        return outputs if self.levels else market.close.to_numpy()[rows, None] * np.exp(outputs)

    def spread(self, market: Market) -> np.ndarray:
        squares = np.log(market.close).diff().fillna(0) ** 2
        recent = sum(squares.rolling(bars, min_periods=1).mean() for bars in (5, 20, 100)) / 3
        volatility = np.sqrt(np.maximum(np.asarray(recent), 1e-12))
        return volatility * market.close.to_numpy() if self.levels else volatility

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        closes = {"y_true": market.close.shift(-self.horizon), "last_close": market.close}
        return pd.DataFrame(closes).iloc[rows].set_axis(rows).dropna()

    def forecast(
        self, predict: Predict, errors: Errors, market: Market, rows: np.ndarray
    ) -> pd.DataFrame:
        return with_interval(self, predict(market, rows), errors, market, rows)

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        last = pd.DataFrame({"y_pred": market.close.to_numpy()[rows]}, index=rows)
        growth = np.exp(self.horizon * mean_log_return(past, train))
        return {"last_close": last, "drift": last * growth}

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        # Relative to the last close, so that the years with the highest prices do not decide.
        return {"squared_error": ((table["y_pred"] - table["y_true"]) / table["last_close"]) ** 2}

    def metrics(self, table: Columns) -> dict[str, float]:
        error = table["y_pred"] - table["y_true"]
        found = self.fit_metrics(table["y_true"], table["y_pred"])
        naive = float(np.mean((table["last_close"] - table["y_true"]) ** 2))
        return found | {
            "rmse": float(np.sqrt(found["mse"])),
            "mae": float(np.abs(error).mean()),
            "r2_oos": 1 - found["mse"] / naive if naive else np.nan,
            **coverage(table),
        }
