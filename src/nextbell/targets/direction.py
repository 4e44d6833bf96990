"""Two-class targets: will the close rise, and will the return."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.paths import Paths
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.targets.base import Training
from nextbell.targets.baselines import Clues, clues_by_rule, least_squares
from nextbell.targets.classes import TwoClasses


class Direction(TwoClasses):
    """Whether the close in `horizon` bars is above today's. An equal close counts as down.

    The baselines are the training majority, repeating the last move, reversing it, and logistic
    regressions on the last bar, which capture a bid-ask bounce and closes that lag the market.

    Args:
        horizon: How many bars ahead the compared close lies.

    Example:
        ```python
        nextbell.Forecaster(nextbell.Direction(horizon=5), LogisticRegression(), [Returns()])
        ```
    """

    classes = ("down", "up")

    @property
    def task(self) -> Task:
        return replace(super().task, from_paths=self._from_paths)

    @property
    def question(self) -> str:
        return f"whether the close will be higher in {self.in_bars(self.horizon)}"

    def compared(self, market: Market) -> pd.Series:
        """The series whose rise is class 1."""
        return market.close

    def labels(self, market: Market) -> np.ndarray:
        series = self.compared(market)
        change = (series.shift(-self.horizon) - series).to_numpy()
        return np.where(np.isnan(change), np.nan, change > 0)[:, None]

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        rose, rises = (
            part.at(lambda market: market.close.diff(self.horizon) > 0)
            for part in (training.rows, rows)
        )
        return super().baselines(training, rows) | {
            "repeat_last_move": self.rule(rose, rises, training),
            "reverse_last_move": self.rule(~rose, ~rises, training),
            **{
                name: self._on_clues(clues, training, rows)
                for name, clues in clues_by_rule(training, rows).items()
            },
        }

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
        up, p = forecasts["y_pred"] == 1, forecasts["probability"]
        confidence = p.where(up, 1 - p)
        signal = np.where(up, 1, -1) * np.maximum(confidence - 0.5, 1e-12)
        return pd.DataFrame({"signal": signal, "probability": confidence})

    def _on_clues(self, clues: Clues, training: Training, rows: Rows) -> pd.DataFrame:
        return self.regression(*clues, training)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        return paths.chance_above(self.horizon, 0.0)[:, None]


class ReturnIncrease(Direction):
    """Whether the next return is above the last one (PLSTM-TAL's eq. 1).

    A low return is followed by a higher one three times in four even on a random walk, so the
    baselines include that rule.

    Args:
        horizon: How many bars each of the two returns spans.
    """

    classes = ("lower", "higher")

    @property
    def question(self) -> str:
        return f"whether the return of the next {self.in_bars(self.horizon)} will exceed the last"

    def compared(self, market: Market) -> pd.Series:
        return market.close / market.close.shift(self.horizon) - 1

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        known, latest = training.rows.at(self.compared), rows.at(self.compared)
        median = np.median(known)
        return super().baselines(training, rows) | {
            "below_median_return": self.rule(known < median, latest < median, training),
        }

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> None:
        return None

    def _on_clues(self, clues: Clues, training: Training, rows: Rows) -> pd.DataFrame:
        # The last return is what the next must exceed, so the rule reads it too. Least squares
        # joins the clues, since a bounce makes them far from logistic in their effect.
        known, latest = (
            np.nan_to_num(np.column_stack([part.at(self.compared), own]))
            for part, own in zip((training.rows, rows), clues, strict=True)
        )
        joined = least_squares((known, np.vstack([known, latest])), training.y[:, 0])
        return self.regression(joined[: len(known)], joined[len(known) :], training)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        closes = samples.histories("close", self.horizon + 1)
        last_return = np.nan_to_num(np.log(closes[:, -1] / closes[:, 0]))
        return paths.chance_above(self.horizon, last_return)[:, None]
