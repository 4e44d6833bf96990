"""The tuner's contract, and the one that tunes nothing."""

from typing import Any

import numpy as np

from nextbell.core.stage import Stage
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.tuning.trials import Trials


class Tuner(Stage):
    """Fits the forecaster in a fold. This one fits it as it is configured.

    Attributes:
        seconds: The time spent searching.
        searches: The record of each search so far. The last chose the latest fit's values.
    """

    seconds: float = 0.0
    searches: tuple[Trials, ...] = ()

    @property
    def independent_folds(self) -> bool:
        """Whether, after `prepare`, a fold's fit leaves nothing behind that a later one needs."""
        return True

    @property
    def searched_keys(self) -> list[str]:
        """The dotted keys that it searches."""
        return []

    def prepare(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> None:
        """Do the work that all folds share, from the first fold's past and training dates."""

    def fit(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        """A copy of `forecaster`, fitted on the dates at positions `rows` of `past`."""
        return forecaster.fresh().fit(past, rows)

    def configured(self, forecaster: Forecaster, values: dict[str, Any]) -> Forecaster:
        """An unfitted copy of `forecaster`, with the values that a search chose."""
        return forecaster.fresh()

    def candidates(self, forecaster: Forecaster) -> list[Forecaster]:
        """A forecaster for each combination of stages that a search may choose."""
        return [forecaster]

    def refit(self, fitted: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        """What `fit` would give at a later fold, from a forecaster that it gave before."""
        return self.fit(fitted, past, rows)
