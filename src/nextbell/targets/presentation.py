"""How a target is put into words and figures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.universe import Universe
from nextbell.targets import figures
from nextbell.targets.metrics import METRICS, Metric
from nextbell.targets.tables import Columns

# What makes a model's forecasts all but constant.
SHARE = 0.9  # Of the forecasts, that must be the same.
BAND = 1e-3  # Within which they count as the same, in standard deviations of the outcomes.
FEWEST = 10  # Forecasts that show anything, besides the first of each fit.
CONSTANT = (
    "The model's forecasts are all but constant: it gives one value for at least nine rows in "
    "ten, whatever its inputs."
)


@dataclass(frozen=True)
class Sensitivity:
    """How large a reduction in mean loss a test shows four times in five.

    Attributes:
        edge: For forecasts that differ from the hardest baseline as much as the model's do.
        chance: The same multiple of the standard error of that baseline's own mean loss.
        loss: That baseline's mean loss.
    """

    edge: float
    chance: float
    loss: float


class Presentation:
    """The side of a `Target` that pages and the terminal use. No forecast depends on it."""

    horizon: int
    headline: ClassVar[str]
    higher_is_better: ClassVar[bool]
    unit: ClassVar[str]

    @property
    def title(self) -> str:
        """A short name, such as `direction, 1 bar ahead`."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()
        return f"{name}, {self.in_bars(self.horizon)} ahead"

    @property
    def question(self) -> str:
        """What is forecast, to complete "The model forecasts ..."."""
        return f"the {self.title}"

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        """One forecast, from its columns, such as `up, with a probability of 54%`."""
        text = self.amount(forecast["y_pred"])
        if pd.isna(forecast.get("lower")):
            return text
        lower = self.amount(forecast["lower"])
        upper = self.amount(forecast["upper"])
        return f"{text}, likely between {lower} and {upper}"

    def amount(self, value: float) -> str:
        """A value of `y_pred` as text."""
        return f"{value:.4g}"

    def explain(self, metric: str) -> Metric:
        """A metric's name, unit and meaning, and which way is better, as far as they are known."""
        if metric in METRICS:
            return METRICS[metric]
        title = metric.replace("_", " ")
        if metric != self.headline:
            return Metric(title, better=None)
        return Metric(title, better="higher" if self.higher_is_better else "lower")

    def is_constant(self, table: Columns) -> bool:
        """Whether the model all but ignores its inputs, by its probabilities or its forecasts."""
        forecasts = table.get("probability", table["y_pred"])
        if all_but_constant(forecasts, table["y_true"], table):
            return True
        if "last_close" not in table:
            return False
        # A model that learns returns gives a price that moves with the close.
        close = table["last_close"]
        return all_but_constant(forecasts / close, table["y_true"] / close, table)

    def remark(self, table: Columns) -> str:
        """A sentence for the verdict if the forecasts are degenerate, and otherwise nothing."""
        return CONSTANT if self.is_constant(table) else ""

    def edge_in_words(self, sensitivity: Sensitivity) -> str:
        """The smallest edge that the test would usually show, such as `3 points of accuracy`."""
        edge = sensitivity.edge / sensitivity.loss
        chance = sensitivity.chance / sensitivity.loss
        # A forecast that removes a share of a squared error has to differ from the baseline by its
        # root. That sets a floor, however near to the baseline this model stayed.
        share = np.fmax(edge, 2 * chance**2)
        return f"{share:.1%} of the baseline's loss" if share < 1 else ""

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        """Figures that need only a run's tables."""
        return figures.against_truth(predictions, self.unit)

    def fit_figures(self, validation: pd.DataFrame) -> list[Diagnostic]:
        """Figures of a fit's forecasts for its validation rows, beside their outcomes."""
        without_band = validation.drop(columns=["lower", "upper"], errors="ignore")
        whole_span = figures.against_truth(without_band, self.unit)[0]
        return [replace(whole_span, title="Validation fit")]

    def curves(self, predictions: pd.DataFrame) -> list[Diagnostic]:
        """Figures of the kind `curve`, on a fixed grid, so that a sweep can overlay its models'."""
        return []

    def describe(self, universe: Universe, predictions: pd.DataFrame) -> list[Diagnostic]:
        """Figures that need the prices too. `predictions` is indexed by sample."""
        return []

    @staticmethod
    def in_bars(count: int) -> str:
        """`1 bar`, or `5 bars`."""
        return "1 bar" if count == 1 else f"{count} bars"


def all_but_constant(forecasts: np.ndarray, outcomes: np.ndarray, table: Columns) -> bool:
    """Whether each fit gives nearly all of its forecasts one value.

    Args:
        forecasts: (rows,).
        outcomes: (rows,), in the same unit.
        table: Whose `fold` tells the fits apart, if it has one.
    """
    folds = table.get("fold", np.zeros(len(forecasts)))
    band = BAND * np.std(outcomes)
    repeats = 0
    for fold in np.unique(folds):
        values = np.sort(forecasts[folds == fold])
        within_band = values.searchsorted(values + band, "right") - np.arange(len(values))
        repeats += within_band.max() - 1
    possible = len(forecasts) - len(np.unique(folds))
    return possible >= FEWEST and repeats >= SHARE * possible
