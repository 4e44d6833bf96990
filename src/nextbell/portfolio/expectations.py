"""From scores to expected returns, by what earlier scores have earned."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nextbell.numerics.stats.comparison import standard_error
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.tape import Tape

CLIP = 3  # Scores and outcomes count for at most so many standard deviations.
FEW = 10  # Outcomes that do not overlap, before anything is expected.
DOUBT = 2  # Standard errors within which a mean counts as 0.


class Expectations:
    """The return that a score promises from its fill, over a holding period.

    It is c v z: z is the standardised score, v the instrument's recent volatility, and c the mean
    product of z and the outcome over v, among the forecasts whose outcome is known. So c is an IC,
    learned as the test goes on. It has a part for the forecast's horizon and one for the rest of
    the period. Each is shrunk by 1 - (2 / t)², where t is its t-statistic, so scores that have
    shown no skill promise nothing.

    Many instruments' scores and outcomes are taken relative to their day's mean.

    Args:
        tape: The prices.
        signals: The scores.
        bars: The holding period, which is at least the horizon.
    """

    def __init__(self, tape: Tape, signals: Signals, bars: int) -> None:
        self.tape, self.signals = tape, signals
        self._many = len(tape.tickers) > 1
        days, delay, horizon = signals.days, signals.delay, signals.horizon
        scores = signals.scores[days]
        self._squares = np.cumsum(_row_means(scores**2)) / np.arange(1, len(days) + 1)
        standard = self._standard(scores, self._squares[:, None])
        entry = _ahead(tape.closes, days, max(delay, 1))
        if not delay:
            opens = _ahead(tape.opens, days, 1)
            entry = np.where(np.isnan(opens), entry, opens)
        self._parts = []
        for start, end in ((0, horizon), (horizon, bars))[: 1 + (bars > horizon)]:
            begun = _ahead(tape.last_closes, days, delay + start) if start else entry
            outcomes = _ahead(tape.last_closes, days, delay + end) / begun - 1
            outcomes[np.isnan(standard + entry)] = np.nan
            if self._many:
                outcomes -= _row_means(outcomes)[:, None]
            bound = CLIP * np.sqrt(end - start)
            outcomes = np.clip(outcomes / self._volatility(days), -bound, bound)
            products = _row_means(standard * outcomes)
            self._parts.append((days + delay + end, products, end - start))

    def on(self, day: int, scores: np.ndarray) -> np.ndarray:
        """(instruments,): what `scores` promise, by the outcomes known at the close of `day`."""
        coefficients = []
        for settled, products, bars in self._parts:
            count = np.searchsorted(settled, day, "right")
            overlap = count - np.searchsorted(settled[:count], settled[count - 1] - bars, "right")
            coefficients.append(_shrunk_mean(products[:count], max(int(overlap), 1)))
        if coefficients[0] <= 0:
            return np.zeros(len(scores))
        squares = self._squares[np.searchsorted(self.signals.days, day, "right") - 1]
        standard = np.nan_to_num(self._standard(scores[None], squares)[0])
        volatility = np.nan_to_num(self._volatility(np.array([day]))[0])
        return np.asarray(max(sum(coefficients), 0) * volatility * standard)

    def _standard(self, scores: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """By the day's other scores or, for one instrument, by the mean of its past `squares`."""
        if self._many:
            ranks = pd.DataFrame(scores).rank(axis=1).to_numpy()
            scores = ndtri(ranks / (np.isfinite(scores).sum(axis=1, keepdims=True) + 1))
            scores = scores - _row_means(scores)[:, None]
            squares = _row_means(scores**2)[:, None]
        return np.asarray(np.clip(scores / np.sqrt(np.where(squares > 0, squares, 1)), -CLIP, CLIP))

    def _volatility(self, days: np.ndarray) -> np.ndarray:
        own = self.tape.volatility[days]
        return np.where(own > 0, own, np.nan)


def _ahead(table: np.ndarray, days: np.ndarray, bars: int) -> np.ndarray:
    """The rows `bars` after `days`; NaN past the table's end."""
    rows = days + bars
    return np.where((rows < len(table))[:, None], table[np.minimum(rows, len(table) - 1)], np.nan)


def _row_means(table: np.ndarray) -> np.ndarray:
    """Without NaN; 0 for a row that has nothing else."""
    return np.asarray(np.nansum(table, axis=1) / np.maximum(np.isfinite(table).sum(axis=1), 1))


def _shrunk_mean(values: np.ndarray, overlap: int) -> float:
    """The mean, shrunk by its standard error. `overlap` neighbours share an outcome."""
    if len(values) < FEW * overlap:
        return 0.0
    mean, doubt = values.mean(), DOUBT * standard_error(values, overlap)
    return float(mean * (1 - (doubt / mean) ** 2)) if abs(mean) > doubt else 0.0
