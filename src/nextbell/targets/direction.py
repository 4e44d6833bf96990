"""Two-class targets: will the close rise, and will the return."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.paths import Paths
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.targets.base import Training
from nextbell.targets.baselines import Regressors, least_squares, regressors_by_rule
from nextbell.targets.classes import TwoClasses


class Direction(TwoClasses):
    """Whether the close in `horizon` bars is above today's. An equal close counts as down.

    The baselines are the training majority, repeating the last move, reversing it, and logistic
    regressions on the last bar, which capture a bid-ask bounce and closes that lag the market.

    Args:
        horizon: How many bars ahead the compared close lies.

    Example:
        >>> market = nextbell.Market.of(prices[:4].assign(close=[10.0, 11.0, 11.0, 9.0]))
        >>> nextbell.Direction().labels(market).ravel().tolist()
        [1.0, 0.0, 0.0, nan]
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
        def has_risen(market: Market) -> pd.Series:
            return market.close.diff(self.horizon) > 0

        train = training.rows.at(has_risen)
        test = rows.at(has_risen)
        tables = super().baselines(training, rows)
        tables["repeat_last_move"] = self.rule(train, test, training)
        tables["reverse_last_move"] = self.rule(~train, ~test, training)
        for name, regressors in regressors_by_rule(training, rows).items():
            tables[name] = self._regression_on(regressors, training, rows)
        return tables

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
        up = forecasts["y_pred"] == 1
        confidence = forecasts["probability"].where(up, 1 - forecasts["probability"])
        signal = np.where(up, 1, -1) * np.maximum(confidence - 0.5, 1e-12)
        return pd.DataFrame({"signal": signal, "probability": confidence})

    def _regression_on(
        self, regressors: Regressors, training: Training, rows: Rows
    ) -> pd.DataFrame:
        return self.regression(regressors.train, regressors.test, training)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        return paths.chance_above(self.horizon, 0.0)[:, None]


class ReturnIncrease(Direction):
    """Whether the next return is above the last one (PLSTM-TAL's eq. 1).

    A low return is followed by a higher one three times in four even on a random walk, so the
    baselines include that rule.

    Args:
        horizon: How many bars each of the two returns spans.

    Example:
        >>> market = nextbell.Market.of(prices[:4].assign(close=[10.0, 11.0, 11.0, 12.0]))
        >>> nextbell.ReturnIncrease().labels(market).ravel().tolist()
        [nan, 0.0, 1.0, nan]
    """

    classes = ("lower", "higher")

    @property
    def question(self) -> str:
        return f"whether the return of the next {self.in_bars(self.horizon)} will exceed the last"

    def compared(self, market: Market) -> pd.Series:
        return market.close / market.close.shift(self.horizon) - 1

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        train = training.rows.at(self.compared)
        test = rows.at(self.compared)
        median = np.median(train)
        tables = super().baselines(training, rows)
        tables["below_median_return"] = self.rule(train < median, test < median, training)
        return tables

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> None:
        return None

    def _regression_on(
        self, regressors: Regressors, training: Training, rows: Rows
    ) -> pd.DataFrame:
        # The last return is what the next must exceed, so the rule reads it too. Least squares
        # joins the regressors, since a bounce makes them far from logistic in their effect.
        train = np.nan_to_num(np.column_stack([training.rows.at(self.compared), regressors.train]))
        test = np.nan_to_num(np.column_stack([rows.at(self.compared), regressors.test]))
        joined = least_squares(Regressors(train, np.vstack([train, test])), training.y[:, 0])
        return self.regression(joined[: len(train)], joined[len(train) :], training)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        closes = samples.histories("close", self.horizon + 1)
        last_return = np.nan_to_num(np.log(closes[:, -1] / closes[:, 0]))
        return paths.chance_above(self.horizon, last_return)[:, None]
