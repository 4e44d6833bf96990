"""The variance of the coming bars, measured by their ranges."""

import numpy as np
import pandas as pd

from nextbell.core.stage import Frame, Samples, Task
from nextbell.data.market import Market
from nextbell.models.har import Har, range_variance
from nextbell.targets.base import Columns, Errors, Predict, Target, coverage, with_interval


class Volatility(Target):
    """The mean Parkinson variance of the next `horizon` bars. The model learns its logarithm."""

    headline = "qlike"

    def __init__(self, horizon: int = 1) -> None:
        self.horizon = horizon

    @property
    def task(self) -> Task:
        return Task("volatility", (self.horizon,))

    def labels(self, market: Market) -> np.ndarray:
        return np.log(self._recent(market).shift(-self.horizon)).to_numpy()[:, None]

    def decode(self, outputs: np.ndarray, market: Market, rows: np.ndarray) -> np.ndarray:
        return np.exp(outputs)

    def forecast(
        self, predict: Predict, errors: Errors, market: Market, rows: np.ndarray
    ) -> pd.DataFrame:
        table = with_interval(self, predict(market, rows), errors, market, rows)
        # The exponential of a mean logarithm is a median, and QLIKE asks for the mean.
        return table.assign(y_pred=table["y_pred"] * np.exp(errors.variance / 2))

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        known = Samples(Frame.of({}, 0), past.bars, train, 1, y)
        har = Har(leverage=False).fit(known, known, self.task)
        logs = har.predict(Samples(known.frame, market.bars, rows, 1))[:, 0]
        mean = float(np.exp(y).mean())
        forecasts = {
            "persistence": self._recent(market).ffill().fillna(mean).to_numpy()[rows],
            "har": np.exp(logs + np.var(y - har.predict(known)) / 2),
            "training_mean": np.full(len(rows), mean),
        }
        return {name: pd.DataFrame({"y_pred": one}, index=rows) for name, one in forecasts.items()}

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        ratio = table["y_true"] / table["y_pred"]
        return {"qlike": ratio - np.log(ratio) - 1}

    def metrics(self, table: Columns) -> dict[str, float]:
        actual, fitted = np.log(table["y_true"]), np.log(table["y_pred"])
        mse_log = float(np.mean((actual - fitted) ** 2))
        return {
            "qlike": float(self.losses(table)["qlike"].mean()),
            "mse_log": mse_log,
            "r2_log": float(1 - mse_log / actual.var()) if actual.var() else np.nan,
            **coverage(table),
        }

    def fit_metrics(self, actual: np.ndarray, fitted: np.ndarray) -> dict[str, float]:
        return self.metrics({"y_true": actual, "y_pred": fitted})

    def _recent(self, market: Market) -> pd.Series:
        return range_variance(market.bars).rolling(self.horizon).mean()
