"""Differences in mean loss, with an error that allows for the luck of dates and of seeds.

A method that is random has the loss `mean + date + seed + rest` for a seed on a date. The spread of
a difference over its dates measures `date` and `rest`, and the spread of the seeds' own means
measures `seed` and `rest`. So the variance of the mean difference is

    V = V_dates + (V_seeds - V_rest),

as with errors that are clustered two ways (Cameron, Gelbach and Miller, 2011), and never less than
`V_dates`. A few seeds measure `V_seeds` poorly, so the test has Satterthwaite's (1946) degrees of
freedom. Without seeds it is Diebold and Mariano's test, and without dates it is Welch's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtr, stdtrit
from scipy.stats import bartlett

from nextbell.numerics.stats.comparison import degrees_of_freedom, standard_error

ALIKE = 0.25  # Spreads are pooled unless a test tells them apart even at this lenient level.


@dataclass(frozen=True)
class SeededLoss:
    """A configuration's loss, and how far other seeds could have moved its mean.

    Attributes:
        by_date: (dates,), the mean over the seeds.
        deviations: (dates, seeds), each seed's loss less that mean, over `sqrt(S (S - 1))` for `S`
            seeds. The squares of the columns' means then sum to `V_seeds`.
        variance: `V_seeds`. It is NaN for one seed of a method that is random.
        freedom: The degrees of freedom of `variance`.
        rest: `V_rest`.
    """

    by_date: np.ndarray
    deviations: pd.DataFrame = field(default_factory=pd.DataFrame)
    variance: float = 0.0
    freedom: float = np.inf
    rest: float = 0.0

    @classmethod
    def of(cls, losses: pd.DataFrame, lags: int, random: bool = True) -> Self:
        """From a table with a row a date and a column a seed.

        Args:
            losses: Its columns are named by their seeds.
            lags: How many dates in a row share a bar of their outcomes.
            random: Whether another seed could give another loss. It matters only for one seed.
        """
        losses = losses.where(np.isfinite(losses))
        mean = losses.to_numpy().mean(axis=1)
        seeds = losses.shape[1]
        if seeds == 1:
            return cls(mean, variance=np.nan if random else 0.0)
        if np.allclose(losses, mean[:, None], rtol=1e-9, atol=0):
            return cls(mean)
        deviations = losses.sub(mean, axis="index") / np.sqrt(seeds * (seeds - 1))
        return cls._measured(mean, deviations, seeds - 1, lags)

    @classmethod
    def mean(cls, losses: Sequence["SeededLoss"], lags: int) -> Self:
        """The mean of several configurations. Their runs with one seed may share their luck."""
        mean = np.mean([loss.by_date for loss in losses], axis=0)
        if not all(loss.measured for loss in losses):
            return cls(mean, variance=np.nan)
        tables = [loss.deviations for loss in losses if loss.variance]
        if not tables:
            return cls(mean)
        deviations = pd.concat(tables).groupby(level=0).sum() / len(losses)
        return cls._measured(mean, deviations, min(table.shape[1] for table in tables) - 1, lags)

    @classmethod
    def _measured(cls, mean: np.ndarray, deviations: pd.DataFrame, freedom: int, lags: int) -> Self:
        columns = deviations.to_numpy().T
        rest = np.nansum([standard_error(column, lags) ** 2 for column in columns])
        variance = np.sum(columns.mean(axis=1) ** 2)
        return cls(mean, deviations, float(variance), freedom, float(rest))

    @property
    def measured(self) -> bool:
        """Whether the luck of its seeds is known."""
        return not np.isnan(self.variance)

    def as_fitted(self) -> Self:
        """One seed taken as it stands, for a claim about that fit and not about its method."""
        if self.measured:
            return self
        return replace(self, variance=0.0)


def pooled(losses: Mapping[str, SeededLoss]) -> dict[str, SeededLoss]:
    """With one estimate of the seeds' spread for all, if Bartlett's test finds theirs alike.

    Three seeds say little of their own spread, and those of six configurations say much more.
    """
    means = {
        name: loss.deviations.mean().to_numpy() * np.sqrt((loss.freedom + 1) * loss.freedom)
        for name, loss in losses.items()
        if loss.variance > 0
    }
    if len(means) < 3 or not bartlett(*means.values()).pvalue > ALIKE:
        return dict(losses)
    freedom = sum(len(seeds) - 1 for seeds in means.values())
    spread = sum(seeds @ seeds for seeds in means.values()) / freedom
    # Both sides of a difference use this one estimate, so each brings half of its freedom.
    return dict(losses) | {
        name: replace(losses[name], variance=spread / len(seeds), freedom=freedom / 2)
        for name, seeds in means.items()
    }


@dataclass(frozen=True)
class Difference:
    """One mean loss less another.

    Attributes:
        change: That difference.
        error: Its standard error; NaN where it cannot be told.
        freedom: The degrees of freedom of `change / error`.
        seeds_share: The share of its variance that the dates alone do not show.
    """

    change: float
    error: float = np.nan
    freedom: float = np.nan
    seeds_share: float = 0.0

    @classmethod
    def between(cls, loss: SeededLoss, other: SeededLoss, lags: int) -> Self:
        """`loss` less `other`, where `lags` dates in a row share a bar of their outcomes."""
        changes = loss.by_date - other.by_date
        if np.allclose(loss.by_date, other.by_date, rtol=1e-9, atol=0):
            changes = np.zeros(len(changes))  # Equal forecasts, whose rounding is no difference.
        change = float(changes.mean())

        of_dates = standard_error(changes, lags) ** 2
        if len(changes) > 2 * lags and np.allclose(changes, change, rtol=1e-9, atol=0):
            of_dates = 0.0
        of_seeds = np.array([np.maximum(side.variance, side.rest) for side in (loss, other)])
        added = of_seeds.sum() - loss.rest - other.rest
        variance = of_dates + added
        if variance == change == 0:
            return cls(change, 0.0)
        if not variance > 0:
            return cls(change)

        # A few seeds that happen to agree must not pass the test the dates' many degrees of
        # freedom. So their part is weighed at the upper end of what it may truly be.
        fewest = min(loss.freedom, other.freedom)
        upper = 1.0
        if np.isfinite(fewest):
            upper = fewest / chdtri(fewest, 0.95)
        parts = np.r_[max(0, variance - of_seeds.sum()), upper * of_seeds]
        freedoms = [degrees_of_freedom(len(changes), lags), loss.freedom, other.freedom]
        freedom = parts.sum() ** 2 / np.sum(parts**2 / freedoms)  # Satterthwaite's.
        return cls(change, float(np.sqrt(variance)), float(freedom), float(added / variance))

    @property
    def p_lower(self) -> float:
        """The one-sided p-value, which is small when `change` is below 0; 1 if it is undefined."""
        if not self.error > 0:
            return 1.0
        return float(stdtr(self.freedom, self.change / self.error))

    @property
    def p_value(self) -> float:
        """The two-sided p-value."""
        return min(1.0, 2 * replace(self, change=-abs(self.change)).p_lower)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `change`."""
        half = 0.0
        if self.error:
            half = float(stdtrit(self.freedom, 0.975) * self.error)
        return self.change - half, self.change + half
