"""A target whose outcomes are taken from other prices, for the switches `label` and `same_day`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.samples import Task
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.targets.base import Predict, Target
from nextbell.targets.calibration import Calibrator
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import Columns
from nextbell.targets.training import Training


class Relabelled(Target):
    """Takes labels and truth from other closes, or from some bars earlier.

    The baselines still see only the real prices.

    Args:
        target: The declared target.
        closes: The closes that stand in for each instrument's own, by its name.
        earlier: How many bars earlier the outcome is taken.
    """

    def __init__(
        self, target: Target, closes: dict[str, pd.Series] | None = None, earlier: int = 0
    ) -> None:
        self.target = target
        self.closes = closes
        self.earlier = earlier
        self.horizon, self.delay = target.horizon, target.delay

    @property
    def task(self) -> Task:
        return self.target.task

    def labels(self, market: Market) -> np.ndarray:
        return self.target.labels(self._seen(market))

    def across(self, labels: np.ndarray, rows: Rows) -> np.ndarray:
        return self.target.across(labels, rows)

    def as_learned(self) -> Target:
        return Relabelled(self.target.as_learned(), self.closes, self.earlier)

    def objective(self, outputs: np.ndarray, labels: np.ndarray, rows: Rows) -> float:
        return self.target.objective(outputs, labels, rows)

    def calibrate(
        self, calibrator: Calibrator, outputs: np.ndarray, training: Training
    ) -> Calibrator:
        seen = replace(training, past=training.past.with_markets(self._seen))
        return self.target.calibrate(calibrator, outputs, seen)

    def outputs(self, predict: Predict, rows: Rows) -> np.ndarray:
        return self.target.outputs(predict, rows)

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        seen = Rows(rows.universe.with_markets(self._seen), rows.numbers)
        return self.target.forecast(outputs, seen, calibrator)

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        return self.target.truth(self._seen(market), rows)

    def baselines(self, training: Training, rows: Rows) -> Mapping[str, pd.DataFrame]:
        return self.target.baselines(training, rows)

    def fit_figures(self, validation: pd.DataFrame) -> list[Diagnostic]:
        return self.target.fit_figures(validation)

    def explain(self, metric: str) -> Metric:
        return self.target.explain(metric)

    def metrics(self, table: Columns) -> dict[str, float]:
        return self.target.metrics(table)

    def _seen(self, market: Market) -> Market:
        bars = market.bars
        if self.closes is not None:
            bars = bars.assign(
                close=self.closes[market.name].reindex(bars.index).fillna(market.close)
            )
        earlier = np.maximum(np.arange(len(bars)) - self.earlier, 0)
        return replace(market, bars=bars.iloc[earlier].set_axis(bars.index))
