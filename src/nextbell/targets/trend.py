"""Three classes: down, flat and up."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.core.paths import Paths
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.targets.base import Training
from nextbell.targets.baselines import log_returns, regressors_by_rule
from nextbell.targets.classes import Classes

SPAN = 60  # Bars in the volatility that the band follows.
DOWN, FLAT, UP = range(3)


@dataclass(eq=False, repr=False)
class Trend(Classes):
    """Whether the close in `horizon` bars is below, inside or above a band around today's.

    The classes are 0 for down, 1 for flat and 2 for up. The baselines are the training majority,
    the class of the last move, and a logistic regression on the last bar and on recent
    volatility, since calm days are flat more often whatever the direction.

    Args:
        horizon: How many bars ahead the compared close lies.
        band: `volatility` makes the band's half-width `deviations` times the recent standard
            deviation of such a move. `fixed` makes it `width`.
        deviations: 0.43 makes the three classes equally likely for normal returns.
        width: A log return, such as 0.005 for half a percent.

    Example:
        >>> market = nextbell.Market.of(prices[:4].assign(close=[100.0, 102.0, 102.1, 99.0]))
        >>> nextbell.Trend(band="fixed", width=0.005).labels(market).tolist()
        [2.0, 1.0, 0.0, nan]
    """

    horizon: int = 1
    band: str = "volatility"
    deviations: float = 0.43
    width: float = 0.005

    classes = ("down", "flat", "up")

    @property
    def task(self) -> Task:
        return replace(super().task, from_paths=self._from_paths)

    @property
    def memory(self) -> int:
        return SPAN

    @property
    def question(self) -> str:
        return f"whether the close will be down, flat or up in {self.in_bars(self.horizon)}"

    def check_parameters(self) -> None:
        super().check_parameters()
        choose({"volatility": 0, "fixed": 0}, self.band, "target.band")
        if min(self.deviations, self.width) <= 0:
            raise UserError("target.deviations and target.width must be above zero.")

    def idle_parameters(self) -> dict[str, str]:
        unused = "deviations" if self.band == "fixed" else "width"
        return {unused: f"target.band is {self.band}"}

    def labels(self, market: Market) -> np.ndarray:
        move = np.log(market.close.shift(-self.horizon) / market.close)
        return self._classes(move.to_numpy(), _volatility(market))

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        def last_class(market: Market) -> np.ndarray:
            move = np.log(market.close).diff(self.horizon).to_numpy()
            return np.nan_to_num(self._classes(move, _volatility(market)), nan=FLAT)

        usual = np.nanmedian(training.rows.at(_volatility))

        def widened(regressors: np.ndarray, part: Rows) -> np.ndarray:
            """A regressor's sign tells up from down, and its size tells both from flat."""
            log_volatility = np.log(np.nan_to_num(part.at(_volatility), nan=usual))
            return np.column_stack([regressors, abs(regressors), log_volatility])

        tables = super().baselines(training, rows)
        tables["repeat_last_move"] = self.rule(
            training.rows.at(last_class), rows.at(last_class), training
        )
        for name, regressors in regressors_by_rule(training, rows).items():
            train = widened(regressors.train, training.rows)
            test = widened(regressors.test, rows)
            tables[f"{name}_and_volatility"] = self.regression(train, test, training)
        return tables

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame:
        margin = (forecasts["probability_up"] - forecasts["probability_down"]).abs()
        signal = (forecasts["y_pred"] - FLAT) * np.maximum(margin, 1e-12)
        return pd.DataFrame({"signal": signal, "probability": forecasts["probability"]})

    def _half_width(self, volatility: np.ndarray) -> np.ndarray:
        if self.band == "fixed":
            return np.full(len(volatility), self.width)
        return self.deviations * np.sqrt(self.horizon) * volatility

    def _classes(self, move: np.ndarray, volatility: np.ndarray) -> np.ndarray:
        half_width = self._half_width(volatility)
        classes = FLAT + (move > half_width) * 1.0 - (move < -half_width)
        return np.where(np.isnan(move + half_width), np.nan, classes)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        squares = pd.DataFrame(np.diff(np.log(samples.histories("close", SPAN + 1))) ** 2)
        half_width = self._half_width(np.sqrt(squares.mean(axis=1).fillna(0).to_numpy()))
        up = paths.chance_above(self.horizon, half_width)
        not_down = paths.chance_above(self.horizon, -half_width)
        return np.column_stack([1 - not_down, np.maximum(not_down - up, 0), up])


def _volatility(market: Market) -> np.ndarray:
    squares = (log_returns(market) ** 2).rolling(SPAN, min_periods=5).mean()
    return np.sqrt(squares.clip(lower=1e-12)).to_numpy()
