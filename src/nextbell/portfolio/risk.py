"""A statistical factor model of the instruments' risk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextbell.portfolio.tape import Tape

REFIT_BARS = 20
FEW_BARS = 20  # An instrument's own variance counts as much as the members' median after so many.
MOST_RESCALED = 2
CLIP = 5  # Returns count for at most so many of their standard deviations.


@dataclass(frozen=True)
class Risk:
    """The covariance of a bar's returns, as B Bᵀ + diag(d).

    Attributes:
        loadings: B, (instruments, factors).
        specific: d, (instruments,), the variance that the factors leave.
    """

    loadings: np.ndarray
    specific: np.ndarray

    def variance(self, weights: np.ndarray) -> float:
        """That of a portfolio's return in one bar."""
        return float(np.square(weights @ self.loadings).sum() + self.specific @ weights**2)

    def at_volatility(self, recent: np.ndarray) -> "Risk":
        """With each volatility moved to its `recent` one, by at most `MOST_RESCALED` times."""
        own = np.sqrt(np.square(self.loadings).sum(axis=1) + self.specific)
        scale = np.clip(np.where(recent > 0, recent / own, 1), 1 / MOST_RESCALED, MOST_RESCALED)
        return Risk(self.loadings * scale[:, None], self.specific * scale**2)

    @classmethod
    def learned(cls, tape: Tape, day: int, factors: int, bars: int) -> Self:
        """From the returns of the `bars` days up to `day`, the oldest of which count a quarter.

        The factors are the leading principal components of the standardised returns of that day's
        members, and each instrument is regressed on them over the days on which it has a bar. Of
        the `factors`, only those count that noise alone would not give.
        """
        returns = tape.returns[max(day + 1 - bars, 0) : day + 1]
        members, present = tape.members[day], np.isfinite(returns)
        recency = 0.25 ** (np.arange(len(returns))[::-1, None] / bars)
        weights = present * recency
        counts = np.maximum(weights.sum(axis=0), 1e-12)

        def variances(table: np.ndarray) -> np.ndarray:
            return np.asarray((weights * table**2).sum(axis=0) / counts)

        returns = np.nan_to_num(returns)
        bound = CLIP * np.sqrt(variances(returns))
        returns = np.clip(returns, -bound, bound)
        total = variances(returns)
        known = members & (total > 0)
        factors = min(factors, int(known.sum()) // 3, len(returns) // 5)
        standard = np.sqrt(recency) * returns[:, known] / np.sqrt(total[known])
        # The left singular vectors, from the smaller problem: days are fewer than stocks.
        sizes, components = np.linalg.eigh(standard @ standard.T)
        factors = min(factors, _above_noise(sizes, int(known.sum()), recency))
        components = components[:, ::-1][:, :factors]
        series = components / np.sqrt(recency / recency.sum())  # Of variance 1.
        loadings = (weights * returns).T @ series / counts[:, None]
        # A short history says little, so it leans towards the members' median.
        trust = (counts / (counts + FEW_BARS))[:, None]
        trust = np.minimum(trust / np.max(trust[known], initial=1e-12), 1)
        typical = np.median(loadings[known], axis=0) if known.any() else 0
        loadings = trust * loadings + (1 - trust) * typical
        left = variances(returns - series @ loadings.T) * len(returns) / (len(returns) - factors)
        usual = np.median(left[known]) if known.any() else 1.0
        return cls(loadings, (counts * left + FEW_BARS * usual) / (counts + FEW_BARS))


def _above_noise(eigenvalues: np.ndarray, stocks: int, recency: np.ndarray) -> int:
    """How many lie beyond the edge of Marchenko and Pastur's law, for what the first leaves.

    An optimiser would take a factor of noise for a risk that it can hedge.
    """
    days = recency.sum() ** 2 / np.square(recency).sum()
    usual = eigenvalues[:-1].sum() / max(stocks - 1, 1)
    return int((eigenvalues > usual * (1 + np.sqrt(stocks / days)) ** 2).sum())
