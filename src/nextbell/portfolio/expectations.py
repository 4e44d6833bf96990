"""From scores to expected returns: what earlier scores have earned, and how fast they fade."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nextbell.portfolio.market_data import filled_forward, lagged
from nextbell.portfolio.risk import REFIT_BARS, Risk
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.venue import Venue

STRETCH_ENDS = (1, 2, 3, 5, 8, 13, 21, 34, 55)  # In bars after a fill.
CLIP = 3  # Scores and returns count for at most so many standard deviations.
FEW = 10  # Bars of outcomes, before anything is expected.
DOUBT = 2  # Standard errors within which the payoff over the horizon counts as 0.
LATER_DOUBT = 0.7  # The same for a later stretch, once the scores have shown skill.
HALF_LIFE = 250  # Bars after which an outcome counts half, with at least `WIDE` instruments.
WIDE = 100  # Fewer instruments tell less in a bar, and so are remembered for longer.


class Outlook(NamedTuple):
    """What a day's scores promise, for any time that a position is held.

    Attributes:
        sizes: (instruments,), each standardised score times its instrument's volatility.
        volatility: That of a bar, for the median instrument.
        bars: (points,), times since the fill, ascending from 0.
        payoffs: (points,), the return by then for a size of 1.
        changes: (points,), the root mean square by which a standardised score has changed by then.
    """

    sizes: np.ndarray
    volatility: float
    bars: np.ndarray
    payoffs: np.ndarray
    changes: np.ndarray

    def payoff(self, bars: np.ndarray | float) -> np.ndarray:
        """The return over so many bars for a size of 1, which is never negative."""
        return np.asarray(np.maximum(np.interp(bars, self.bars, self.payoffs), 0))

    def returns(self, bars: float) -> np.ndarray:
        """(instruments,): the expected returns over so many bars."""
        return np.asarray(self.payoff(bars) * self.sizes)

    def news(self, bars: np.ndarray) -> np.ndarray:
        """For each of `bars`, how far a typical expected return over that time changes in it."""
        changes = np.interp(bars, self.bars, self.changes)
        return np.asarray(self.volatility * self.payoff(bars) * changes)


class Expectations:
    """Each day's `Outlook`, from the scores and the returns that are known by its close.

    The time after a fill is divided into stretches. In each, a score is expected to earn c v z a
    bar: z is the standardised score, v the instrument's recent volatility, and c the mean product
    of such a score and the return over v. So c is the IC of one bar at that distance. Recent bars
    weigh more, and a score counts only if its order could have been filled.

    The payoff is shrunk by 1 - (2 / t)², where t is its t-statistic over the horizon, so scores
    that have shown no skill promise nothing. It ends at the first later stretch that shows none.

    Many instruments' scores and returns are taken relative to their day's mean, and the returns
    less what the risk factors explain. An optimiser hedges that part, and it is most of the noise.
    So a score that only bets on those factors promises nothing.

    Args:
        venue: The prices, and when they could be had.
        signals: The scores, with those of the validation rows.
        risk_on: Gives the risk model that is in use on a day.
        ic: The correlation of score and return over the horizon, in place of what is learned.
            Beyond the horizon it then fades as the scores themselves do.
    """

    def __init__(
        self, venue: Venue, signals: Signals, risk_on: Callable[[int], Risk], ic: float | None
    ) -> None:
        self.risk_on = risk_on
        self.venue = venue
        self.signals = signals
        self._first = int(signals.all_days[0])  # Every table here begins on this day.
        self._many = len(venue.data.tickers) > 1
        self._ends = np.union1d(STRETCH_ENDS, signals.horizon)
        self._starts = np.append(0, self._ends[:-1])
        self._within_horizon = self._ends <= signals.horizon

        scores = signals.all_scores[self._first :]
        breadth = np.clip(np.isfinite(scores[0]).sum(), 1, WIDE)
        self._half_life = HALF_LIFE * np.sqrt(WIDE / breadth)
        self._mean_squares = pd.Series(_daily_means(scores**2)).expanding().mean().to_numpy()
        standardised = self._standardised(scores, self._mean_squares[:, None])

        self._changes = self._squared_changes(standardised)
        if ic is None:
            self._ics = self._learned_ics(standardised)
        else:
            persistence = np.where(self._within_horizon, 1, np.maximum(1 - self._changes / 2, 0))
            self._ics = ic / np.sqrt(signals.horizon) * persistence

    def on(self, day: int, scores: np.ndarray) -> Outlook:
        """What `scores`, (instruments,), promise at the close of `day`."""
        row = day - self._first
        standardised = self._standardised(scores[None], self._mean_squares[row])[0]
        volatility = self.venue.data.volatility[day]
        scored = volatility[np.isfinite(scores)]
        return Outlook(
            sizes=volatility * np.nan_to_num(standardised),
            volatility=float(np.median(scored)) if len(scored) else 0.0,
            bars=np.append(0, self._ends),
            payoffs=np.append(0, np.cumsum(self._ics[row] * (self._ends - self._starts))),
            changes=np.append(0, np.sqrt(self._changes[row])),
        )

    def _learned_ics(self, standardised: np.ndarray) -> np.ndarray:
        """(days, stretches): the c of each stretch, shrunk by its error."""
        fillable, returns = self._fills()
        lag = max(self.signals.delay, 1)
        filled = np.where(fillable, _delayed(standardised, lag, np.nan), np.nan)
        score_sums = np.nancumsum(filled, axis=0)
        score_counts = np.isfinite(filled).sum(axis=1).cumsum()

        def products(start: int, end: int) -> np.ndarray:
            """(days,): the mean product of the day's returns and the scores of that age."""
            sums = _delayed(score_sums, start + 1) - _delayed(score_sums, end + 1)
            counts = _delayed(score_counts, start + 1) - _delayed(score_counts, end + 1)
            return np.asarray((sums * returns).sum(axis=1) / np.where(counts, counts, np.nan))

        # A day's return enters a stretch once, so that its products do not overlap in time.
        means, t_values = self._recent(list(map(products, self._starts, self._ends)))
        _, skill = self._recent([products(0, self.signals.horizon)])
        later_trust = np.where(self._within_horizon, 1, _trust(np.abs(t_values), LATER_DOUBT))
        return np.asarray(means * _trust(skill, DOUBT) * np.minimum.accumulate(later_trust, axis=1))

    def _fills(self) -> tuple[np.ndarray, np.ndarray]:
        """(days, instruments): whether either order fills, and the return since the last fill.

        That return is in volatilities, and 0 without a bar.
        """
        data = self.venue.data
        sessions = self.venue.sessions(at_open=self.signals.delay == 0)
        fillable = np.any([session.can_buy & session.can_sell for session in sessions], axis=0)
        prices = data.closes
        if self.signals.delay == 0:
            prices = np.where(np.isnan(data.opens), data.closes, data.opens)
        returns = prices / lagged(filled_forward(prices)) - 1
        if self._many:
            returns -= _daily_means(np.where(data.members, returns, np.nan))[:, None]
        volatility = lagged(np.where(data.volatility > 0, data.volatility, np.nan))
        returns = np.nan_to_num(np.clip(returns / volatility, -CLIP, CLIP))
        if self._many:
            self._remove_factors(returns)
        return fillable[self._first :], returns[self._first :]

    def _remove_factors(self, returns: np.ndarray) -> None:
        """Leave in (days, instruments) only the residuals of each day's regression on loadings."""
        for refitted in range(self._first - self._first % REFIT_BARS, len(returns) - 1, REFIT_BARS):
            risk = self.risk_on(refitted)
            members = self.venue.data.members[refitted]
            loadings = (risk.loadings / risk.volatility[:, None])[members]
            days = slice(refitted + 1, refitted + 1 + REFIT_BARS)
            factor_returns = returns[days, members] @ np.linalg.pinv(loadings).T
            returns[days, members] -= factor_returns @ loadings.T

    def _squared_changes(self, standardised: np.ndarray) -> np.ndarray:
        """(days, stretches): the mean square of a score's change by each stretch's end.

        Until that has been seen, a score is taken to be all new after its horizon.
        """
        has_forecasts = np.isfinite(standardised).any(axis=1)
        latest = standardised[np.maximum.accumulate(has_forecasts * np.arange(len(standardised)))]
        squares = [
            _daily_means((standardised - _delayed(latest, bars, np.nan)) ** 2)
            for bars in self._ends
        ]
        means = pd.DataFrame(np.column_stack(squares)).ewm(halflife=self._half_life).mean()
        assumed = 2 * np.minimum(self._ends / self.signals.horizon, 1)
        return np.where(means.isna(), assumed, means)

    def _recent(self, series: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(days, series): each one's weighted mean so far, and its t-statistic. NaN is skipped."""
        table = pd.DataFrame(np.column_stack(series))
        recent = table.ewm(halflife=self._half_life)
        means = recent.mean()
        seen = table.notna()
        weights = seen.ewm(halflife=self._half_life).sum()
        squared_weights = seen.ewm(halflife=self._half_life / 2).sum()
        errors = recent.std() * np.sqrt(squared_weights) / weights
        t_values = (means / errors).where(seen.cumsum() >= FEW)
        return means.fillna(0).to_numpy(), t_values.fillna(0).to_numpy()

    def _standardised(self, scores: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
        """By the day's other scores or, for one instrument, by the mean square of its past ones."""
        if self._many:
            ranks = pd.DataFrame(scores).rank(axis=1).to_numpy()
            scores = ndtri(ranks / (np.isfinite(scores).sum(axis=1, keepdims=True) + 1))
            scores = scores - _daily_means(scores)[:, None]
            mean_squares = _daily_means(scores**2)[:, None]
        deviations = np.sqrt(np.where(mean_squares > 0, mean_squares, 1))
        return np.asarray(np.clip(scores / deviations, -CLIP, CLIP))


def _trust(t_values: np.ndarray, doubt: float) -> np.ndarray:
    """The share of a mean that counts: 0 up to a t-statistic of `doubt`, and 1 far above it."""
    return np.asarray(1 - (doubt / np.maximum(t_values, doubt)) ** 2)


def _delayed(table: np.ndarray, bars: int, before: float = 0) -> np.ndarray:
    """A table by day, with the values of so many bars earlier, and `before` where it has none."""
    delayed = np.full_like(table, before)
    delayed[bars:] = table[:-bars]
    return delayed


def _daily_means(table: np.ndarray) -> np.ndarray:
    """The mean over the instruments, without NaN; NaN for a day that has nothing else."""
    counts = np.isfinite(table).sum(axis=1)
    return np.asarray(np.nansum(table, axis=1) / np.where(counts, counts, np.nan))
