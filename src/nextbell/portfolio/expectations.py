"""From scores to expected returns, by what earlier scores have earned."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nextbell.numerics.stats.comparison import standard_error
from nextbell.portfolio.market_data import MarketData
from nextbell.portfolio.signals import Signals

CLIP = 3  # Scores and outcomes count for at most so many standard deviations.
FEW = 10  # Outcomes that do not overlap, before anything is expected.
DOUBT = 2  # Standard errors within which a mean counts as 0.


class Payoffs(NamedTuple):
    """What each day's scores earned over one stretch of the holding period.

    Attributes:
        known_on: (days with forecasts,), the day at whose close the stretch ends.
        products: Of the same shape, the mean product of standardised score and outcome.
        bars: The stretch's length.
    """

    known_on: np.ndarray
    products: np.ndarray
    bars: int

    def coefficient(self, day: int) -> float:
        """The mean of the products that are known at the close of `day`, shrunk by its error."""
        count = np.searchsorted(self.known_on, day, "right")
        latest = self.known_on[count - 1]
        apart = np.searchsorted(self.known_on[:count], latest - self.bars, "right")
        overlap = max(int(count - apart), 1)  # So many neighbours share an outcome.
        if count < FEW * overlap:
            return 0.0
        mean = self.products[:count].mean()
        doubt = DOUBT * standard_error(self.products[:count], overlap)
        if abs(mean) > doubt:
            return float(mean * (1 - (doubt / mean) ** 2))
        return 0.0


class Expectations:
    """The return that a score promises from its fill, over a holding period.

    It is c v z: z is the standardised score, v the instrument's recent volatility, and c the mean
    product of z and the outcome over v, among the forecasts whose outcome is known. So c is an IC,
    learned as the test goes on. It has a part for the forecast's horizon and one for the rest of
    the period. Each is shrunk by 1 - (2 / t)², where t is its t-statistic, so scores that have
    shown no skill promise nothing.

    Many instruments' scores and outcomes are taken relative to their day's mean.

    Args:
        data: The prices.
        signals: The scores.
        bars: The holding period, which is at least the horizon.
    """

    def __init__(self, data: MarketData, signals: Signals, bars: int) -> None:
        self.data = data
        self.signals = signals
        self._many = len(data.tickers) > 1
        scores = signals.scores[signals.days]
        self._mean_squares = np.cumsum(_daily_means(scores**2)) / np.arange(1, len(scores) + 1)
        standardised = self._standardised(scores, self._mean_squares[:, None])

        stretches = [(0, signals.horizon)]
        if bars > signals.horizon:
            stretches.append((signals.horizon, bars))
        self._payoffs = [self._payoffs_of(standardised, start, end) for start, end in stretches]

    def on(self, day: int, scores: np.ndarray) -> np.ndarray:
        """(instruments,): what `scores` promise, by the outcomes known at the close of `day`."""
        coefficients = [payoffs.coefficient(day) for payoffs in self._payoffs]
        if coefficients[0] <= 0:
            return np.zeros(len(scores))
        latest = np.searchsorted(self.signals.days, day, "right") - 1
        standardised = self._standardised(scores[None], self._mean_squares[latest])[0]
        volatility = np.nan_to_num(self._volatility(np.array([day]))[0])
        return np.asarray(max(sum(coefficients), 0) * volatility * np.nan_to_num(standardised))

    def _payoffs_of(self, standardised: np.ndarray, start: int, end: int) -> Payoffs:
        """Over the stretch from `start` to `end` bars after each fill."""
        days = self.signals.days
        delay = self.signals.delay
        fill_prices = self._fill_prices()
        first_prices = fill_prices
        if start:
            first_prices = _ahead(self.data.last_closes, days, delay + start)
        outcomes = _ahead(self.data.last_closes, days, delay + end) / first_prices - 1
        outcomes[np.isnan(standardised + fill_prices)] = np.nan
        if self._many:
            outcomes -= _daily_means(outcomes)[:, None]
        bound = CLIP * np.sqrt(end - start)
        outcomes = np.clip(outcomes / self._volatility(days), -bound, bound)
        return Payoffs(days + delay + end, _daily_means(standardised * outcomes), end - start)

    def _fill_prices(self) -> np.ndarray:
        """(days with forecasts, instruments): the price at which each forecast is first traded."""
        days = self.signals.days
        closes = _ahead(self.data.closes, days, max(self.signals.delay, 1))
        if self.signals.delay:
            return closes
        opens = _ahead(self.data.opens, days, 1)
        return np.where(np.isnan(opens), closes, opens)

    def _standardised(self, scores: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
        """By the day's other scores or, for one instrument, by the mean square of its past ones."""
        if self._many:
            ranks = pd.DataFrame(scores).rank(axis=1).to_numpy()
            scores = ndtri(ranks / (np.isfinite(scores).sum(axis=1, keepdims=True) + 1))
            scores = scores - _daily_means(scores)[:, None]
            mean_squares = _daily_means(scores**2)[:, None]
        deviations = np.sqrt(np.where(mean_squares > 0, mean_squares, 1))
        return np.asarray(np.clip(scores / deviations, -CLIP, CLIP))

    def _volatility(self, days: np.ndarray) -> np.ndarray:
        volatility = self.data.volatility[days]
        return np.where(volatility > 0, volatility, np.nan)


def _ahead(table: np.ndarray, days: np.ndarray, bars: int) -> np.ndarray:
    """A table's values `bars` after each of `days`; NaN past its end."""
    later = days + bars
    inside = later < len(table)
    return np.where(inside[:, None], table[np.minimum(later, len(table) - 1)], np.nan)


def _daily_means(table: np.ndarray) -> np.ndarray:
    """The mean over the instruments, without NaN; 0 for a day that has nothing else."""
    return np.asarray(np.nansum(table, axis=1) / np.maximum(np.isfinite(table).sum(axis=1), 1))
