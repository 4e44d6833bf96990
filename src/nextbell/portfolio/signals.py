"""A run's forecasts as a table of scores by day and instrument."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.portfolio.market_data import MarketData
from nextbell.portfolio.schedule import NO_FORECAST, patience

VALIDATION = "validation"  # The column that flags forecasts which are learned from, and not traded.
RECENT_GAPS = 11  # Between forecasts, from which their spacing is told.

T = TypeVar("T")


def tested(views: pd.DataFrame) -> pd.DataFrame:
    """The forecasts that are traded: all but those of the validation rows."""
    if VALIDATION not in views:
        return views
    return views[~views[VALIDATION].isin([True])]


class Signals:
    """The scores of each day's members.

    A file of forecasts often lacks the rows whose outcome is missing, and so foretells each halt.
    Where a day's forecasts cover most members, one that has a bar and is skipped therefore keeps
    its last score, for as long as an outcome spans.

    Args:
        data: The instruments and their dates.
        views: The forecasts, as `Backtest.run` takes them.
        horizon: The bars for which a forecast holds.
        delay: The closes that pass before its outcome starts.
        period: The usual bars between rebalancings.

    Attributes:
        scores: (all days of the data, instruments), those that are traded; NaN without one.
        all_scores: The same with those of the validation rows.
        all_days: The days that have either kind, in ascending order.
        probabilities: The same for the probability of each score's side; None without any.
        most_scores: For each day of the data, the most scores that one day has had so far.
    """

    def __init__(
        self, data: MarketData, views: pd.DataFrame, horizon: int, delay: int, period: int = 1
    ) -> None:
        self.horizon = horizon
        self.delay = delay
        self.period = period
        self.all_days = np.unique(views.index)
        traded = tested(views)
        self.scores = self.all_scores = self._table(data, traded, "signal")
        if len(traded) < len(views):
            self.all_scores = self._table(data, views, "signal")
        self.probabilities = None
        if "probability" in views:
            self.probabilities = self._table(data, traded, "probability")
        self.most_scores = np.maximum.accumulate(np.isfinite(self.scores).sum(axis=1))
        self._estimates: dict[Hashable, Any] = {}

    def on(self, day: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Copies of a day's scores and probabilities. `NO_FORECAST` has only NaN and None."""
        if day == NO_FORECAST:
            return np.full(self.scores.shape[1], np.nan), None
        if self.probabilities is None:
            return self.scores[day].copy(), None
        return self.scores[day].copy(), self.probabilities[day].copy()

    def interval(self, day: int) -> int:
        """The bars for which a trade at the close of `day` will stand, to judge by the past.

        The next needs a rebalancing, and a new forecast or the end of this one's horizon.
        """
        so_far = self.all_days[: np.searchsorted(self.all_days, day, "right")]
        gaps = np.diff(so_far[-RECENT_GAPS - 1 :])
        spacing = int(np.median(gaps)) if len(gaps) else 1
        return max(min(spacing, self.horizon), self.period)

    def cached(self, key: Hashable, estimate: Callable[[], T]) -> T:
        """The result of `estimate`, which is called once for all of a backtest's policies."""
        if key not in self._estimates:
            self._estimates[key] = estimate()
        result: T = self._estimates[key]
        return result

    def _table(self, data: MarketData, views: pd.DataFrame, column: str) -> np.ndarray:
        """(days, instruments): one column of the forecasts."""
        tradable = data.eligible & data.trading
        given = np.full(tradable.shape, np.nan)
        given[views.index, _instruments(data, views)] = views[column].to_numpy(float)
        given[~tradable] = np.nan
        covers_most = 2 * np.isfinite(given).sum(axis=1) > tradable.sum(axis=1)
        span = slice(np.argmax(np.isfinite(given).any(axis=1)), None)
        kept_for = self.horizon + self.delay + patience(self.horizon)
        latest = pd.DataFrame(given[span]).ffill(limit=kept_for)
        given[span] = np.where(tradable[span] & covers_most[span, None], latest, given[span])
        return given


def _instruments(data: MarketData, views: pd.DataFrame) -> np.ndarray | int:
    """The position of each forecast's instrument among the tickers."""
    if "ticker" not in views:
        return 0
    positions = data.tickers.get_indexer(views["ticker"])
    if np.any(positions < 0):
        ticker = views["ticker"].iloc[np.argmin(positions)]
        raise UserError(f"There are forecasts for {ticker}, which is not in {data.universe.name}.")
    return np.asarray(positions)
