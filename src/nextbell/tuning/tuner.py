"""The tuner's contract, and the one that tunes nothing."""

import numpy as np

from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.forecaster.chain import Forecaster


class Tuner(Stage):
    """Fits the forecaster as it is configured."""

    def fit(self, forecaster: Forecaster, past: Market, rows: np.ndarray) -> Forecaster:
        """Return a fitted copy of `forecaster`."""
        return forecaster.fresh().fit(past, rows)

    def refit(self, fitted: Forecaster, past: Market, rows: np.ndarray) -> Forecaster:
        """What `fit` would give at a later fold, from a forecaster that it gave before."""
        return self.fit(fitted, past, rows)
