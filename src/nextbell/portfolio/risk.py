"""A statistical factor model of the instruments' risk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextbell.portfolio.market_data import MarketData

REFIT_BARS = 20
FEW_BARS = 20  # An instrument's own variance counts as much as the members' median after so many.
MOST_RESCALED = 2
CLIP = 5  # Returns count for at most so many of their standard deviations.


@dataclass(frozen=True)
class Risk:
    """The covariance of a bar's returns, as B Bᵀ + diag(d).

    Attributes:
        loadings: B, (instruments, risk factors). Each risk factor has a variance of 1.
        specific: d, (instruments,), the variance that the risk factors leave.
    """

    loadings: np.ndarray
    specific: np.ndarray

    @property
    def volatility(self) -> np.ndarray:
        """(instruments,): the standard deviation of each one's return."""
        return np.asarray(np.sqrt(np.square(self.loadings).sum(axis=1) + self.specific))

    def variance(self, weights: np.ndarray) -> float:
        """The variance of one bar's return, for a portfolio with these weights."""
        return float(np.square(weights @ self.loadings).sum() + self.specific @ weights**2)

    def at_volatility(self, recent: np.ndarray) -> "Risk":
        """With each volatility moved to its `recent` one, by at most `MOST_RESCALED` times."""
        own = self.volatility
        scale = np.clip(np.where(recent > 0, recent / own, 1), 1 / MOST_RESCALED, MOST_RESCALED)
        return Risk(self.loadings * scale[:, None], self.specific * scale**2)

    @classmethod
    def estimated(cls, data: MarketData, day: int, factors: int, bars: int) -> Self:
        """From the returns of the `bars` days up to `day`, the oldest of which count a quarter.

        The risk factors are the first principal components of the standardised returns of that
        day's members, and each instrument is regressed on them over the days on which it has a bar.
        Of at most `factors`, only those count that noise alone would not give.
        """
        returns = data.returns[max(day + 1 - bars, 0) : day + 1]
        length = len(returns)
        recency = 0.25 ** (np.arange(length)[::-1, None] / bars)
        weights = np.isfinite(returns) * recency
        counts = np.maximum(weights.sum(axis=0), 1e-12)

        def variances(table: np.ndarray) -> np.ndarray:
            return np.asarray((weights * table**2).sum(axis=0) / counts)

        returns = np.nan_to_num(returns)
        bound = CLIP * np.sqrt(variances(returns))
        returns = np.clip(returns, -bound, bound)
        total = variances(returns)
        members = data.members[day] & (total > 0)

        standardised = np.sqrt(recency) * returns[:, members] / np.sqrt(total[members])
        factor_returns = _factor_returns(standardised, recency, factors)
        loadings = (weights * returns).T @ factor_returns / counts[:, None]
        loadings = _shrunk_loadings(loadings, counts, members)

        residuals = returns - factor_returns @ loadings.T
        specific = variances(residuals) * length / (length - factor_returns.shape[1])
        median = np.median(specific[members]) if members.any() else 1.0
        return cls(loadings, (counts * specific + FEW_BARS * median) / (counts + FEW_BARS))


def _factor_returns(standardised: np.ndarray, recency: np.ndarray, most: int) -> np.ndarray:
    """(days, risk factors): the principal components of (days, stocks), each of variance 1."""
    days, stocks = standardised.shape
    # The left singular vectors, from the smaller problem: days are fewer than stocks.
    eigenvalues, components = np.linalg.eigh(standardised @ standardised.T)
    count = min(most, stocks // 3, days // 5, _above_noise(eigenvalues, stocks, recency))
    largest = components[:, ::-1][:, :count]
    return np.asarray(largest / np.sqrt(recency / recency.sum()))


def _above_noise(eigenvalues: np.ndarray, stocks: int, recency: np.ndarray) -> int:
    """How many lie beyond the edge of Marchenko and Pastur's law, for what the first leaves.

    An optimiser would take a component of noise for a risk that it can hedge.
    """
    effective_days = recency.sum() ** 2 / np.square(recency).sum()
    noise = eigenvalues[:-1].sum() / max(stocks - 1, 1)
    edge = noise * (1 + np.sqrt(stocks / effective_days)) ** 2
    return int((eigenvalues > edge).sum())


def _shrunk_loadings(loadings: np.ndarray, counts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A short history says little, so its loadings are shrunk towards the members' median."""
    trust = (counts / (counts + FEW_BARS))[:, None]
    trust = np.minimum(trust / np.max(trust[members], initial=1e-12), 1)
    median = np.median(loadings[members], axis=0) if members.any() else 0
    return np.asarray(trust * loadings + (1 - trust) * median)
