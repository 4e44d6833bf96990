"""The variance of the coming bars, measured by their ranges."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.paths import Paths
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.models.har import LOG_VARIANCE, Har, range_variance
from nextbell.targets import figures
from nextbell.targets.base import Target, Training
from nextbell.targets.calibration import Calibrator
from nextbell.targets.tables import Columns, coverage, r_squared

ANCHOR_BARS = 15  # The latest known labels, whose mean the intervals are stretched towards.


class Volatility(Target):
    """The mean Parkinson variance of the next `horizon` bars. The model learns its logarithm.

    The baselines are the variance of the last bars, the instrument's training mean, and a plain HAR
    that is fitted and corrected on the same rows as the model.

    Args:
        horizon: How many bars the variance is averaged over.

    Example:
        >>> nextbell.Volatility(horizon=5).labels(nextbell.Market.of(prices)).shape
        (400, 1)
        >>> nextbell.Volatility().in_words({"y_pred": 0.0004})
        'a volatility for each bar of 2.00%'
    """

    headline = "qlike"
    unit = "variance"

    @property
    def task(self) -> Task:
        return Task((self.horizon,), 0, LOG_VARIANCE, self._from_paths, paths_need_offset=True)

    @property
    def question(self) -> str:
        return f"how much the price will swing over the next {self.in_bars(self.horizon)}"

    @property
    def memory(self) -> int:
        return self.horizon + ANCHOR_BARS

    def labels(self, market: Market) -> np.ndarray:
        return np.log(self._recent(market).shift(-self.horizon)).to_numpy()[:, None]

    def anchor(self, rows: Rows) -> np.ndarray:
        def recent_labels(market: Market) -> pd.Series:
            return np.log(self._recent(market)).rolling(ANCHOR_BARS, min_periods=1).mean()

        return rows.at(recent_labels)

    def decode(self, outputs: np.ndarray, rows: Rows) -> np.ndarray:
        return np.exp(outputs)

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        table = super().forecast(outputs, rows, calibrator)
        # The exponential of a mean logarithm is a median, and QLIKE asks for the mean.
        return table.assign(y_pred=table["y_pred"] * np.exp(calibrator.errors_.variance / 2))

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        variances = pd.Series(np.exp(training.y[:, 0]))
        means = variances.groupby(training.rows.instruments).mean()
        means = means.reindex(rows.instruments).fillna(variances.mean()).to_numpy()
        recent = rows.at(lambda market: self._recent(market).ffill())
        forecasts = {
            "persistence": np.where(np.isnan(recent), means, recent),
            "har": self._plain_har(training, rows),
            "training_mean": means,
        }
        return {name: pd.DataFrame({"y_pred": values}) for name, values in forecasts.items()}

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        table = super().read_forecasts(table)
        if (table["y_pred"] <= 0).any():
            raise UserError("y_pred must be a variance, above zero.")
        return table

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        ratio = table["y_true"] / table["y_pred"]
        return {"qlike": ratio - np.log(ratio) - 1}

    def metrics(self, table: Columns) -> dict[str, float]:
        actual = np.log(table["y_true"])
        mse_log = float(np.mean((actual - np.log(table["y_pred"])) ** 2))
        return {
            "qlike": float(self.losses(table)["qlike"].mean()),
            "mse_log": mse_log,
            "r2_log": r_squared(mse_log, actual.var()),
            **coverage(table),
        }

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        return f"a volatility for each bar of {super().in_words(forecast)}"

    def amount(self, value: float) -> str:
        return f"{np.sqrt(value):.2%}"

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        return figures.against_truth(
            predictions, "volatility, % a bar", lambda variances: 100 * np.sqrt(variances)
        )

    def _recent(self, market: Market) -> pd.Series:
        """Each bar's mean Parkinson variance over the `horizon` bars that end at it."""
        if not {"high", "low"} <= set(market.bars):
            raise UserError(f"Volatility needs high and low prices, and {market.name} has none.")
        variance = range_variance(market.bars["high"].to_numpy(), market.bars["low"].to_numpy())
        return pd.Series(variance, market.dates).rolling(self.horizon).mean()

    def _plain_har(self, training: Training, rows: Rows) -> np.ndarray:
        bare = Samples.at(training.rows)
        warmed_up = training.everything[training.everything >= training.learn.min()]
        learn, valid, everything = (
            replace(bare, rows=part, y=training.labels[part])
            for part in (training.learn, training.valid, warmed_up)
        )
        har = Har(leverage=False).fit(learn, valid, self.task)
        calibrator = self.calibrate(Calibrator(), har.predict(valid), training)
        har.refit(everything, self.task)
        outputs = har.predict(Samples.at(rows))
        return Volatility.forecast(self, outputs, rows, calibrator)["y_pred"].to_numpy()

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        return np.log(paths.deviation(self.horizon) ** 2 / self.horizon)[:, None]
