"""A run's forecasts as a table of scores by day and instrument."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.portfolio.schedule import NO_FORECAST, patience
from nextbell.portfolio.tape import Tape


class Signals:
    """The scores of each day's members.

    A file of forecasts often lacks the rows whose outcome is missing, and so foretells each halt.
    Where a day's forecasts cover most members, one that has a bar and is skipped therefore keeps
    its last score, for as long as an outcome spans.

    Args:
        tape: The instruments.
        views: Indexed by the day of the forecast's last known bar. `signal` is higher the more
            bullish the forecast, and its sign is the side. `probability`, of that side, is
            optional. Many instruments also need `ticker`.
        horizon: The bars for which a forecast holds.
        delay: The closes that pass before its outcome starts.

    Attributes:
        days: Those that have forecasts, in ascending order.
        scores: (days of the clock, instruments); NaN without one.
        most: For each day of the clock, the most scores that one day has had so far.
        learned: What policies have had worked out from them, kept for their next calls.
    """

    def __init__(self, tape: Tape, views: pd.DataFrame, horizon: int, delay: int) -> None:
        self.horizon, self.delay = horizon, delay
        self.learned: dict[Hashable, Any] = {}
        self.days = np.unique(views.index)
        instruments = tape.tickers.get_indexer(views["ticker"]) if "ticker" in views else 0
        if np.any(instruments < 0):
            ticker, name = views["ticker"].iloc[np.argmin(instruments)], tape.universe.name
            raise UserError(f"There are forecasts for {ticker}, which is not in {name}.")
        tradable = tape.members & tape.trading

        def table(column: str) -> np.ndarray:
            given = np.full(tradable.shape, np.nan)
            given[views.index, instruments] = views[column].to_numpy(float)
            given[~tradable] = np.nan
            broad = 2 * np.isfinite(given).sum(axis=1) > tradable.sum(axis=1)
            last = pd.DataFrame(given).ffill(limit=horizon + delay + patience(horizon))
            return np.where(tradable & broad[:, None], last, given)

        self.scores = table("signal")
        self.probabilities = table("probability") if "probability" in views else None
        self.most = np.maximum.accumulate(np.isfinite(self.scores).sum(axis=1))

    def on(self, day: int) -> tuple[np.ndarray, np.ndarray | None]:
        """A day's scores and probabilities, which are NaN for `NO_FORECAST`."""
        if day == NO_FORECAST:
            return np.full(self.scores.shape[1], np.nan), None
        probabilities = None if self.probabilities is None else self.probabilities[day].copy()
        return self.scores[day].copy(), probabilities
