"""The tuner's contract, and the one that tunes nothing."""

from typing import Any

import numpy as np

from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.forecaster.chain import Forecaster


class Tuner(Stage):
    """Fits the forecaster as it is configured."""

    def fit(self, forecaster: Forecaster, past: Market, rows: np.ndarray) -> Forecaster:
        """Return a fitted copy of `forecaster`."""
        return forecaster.fresh().fit(past, rows)

    def chosen(self, fitted: Forecaster) -> dict[str, Any]:
        """The tuned parameters of a forecaster that `fit` gave, by their dotted paths."""
        return {}

    def refit(self, fitted: Forecaster, past: Market, rows: np.ndarray) -> Forecaster:
        """What `fit` would give at a later fold, from a forecaster that it gave before."""
        return self.fit(fitted, past, rows)
