"""Which dates are tested, and what may be known when each fold is fitted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import Storable
from nextbell.data.datasets.base import parse_date
from nextbell.data.universe import Universe


@dataclass(frozen=True)
class Fold:
    """One fit, and the dates that it forecasts. Dates are given as positions on the clock.

    Attributes:
        train_days: The dates that it may learn from.
        test_days: The dates that it forecasts.
        cutoff: It sees the market as it stood at this time, and nothing else.
    """

    train_days: np.ndarray
    test_days: np.ndarray
    cutoff: pd.Timestamp


@dataclass
class WalkForward(Storable):
    """Tests the end of the history, and fits again from time to time on all that came before.

    Args:
        test_start: The first test date. Without it, the last `test_fraction` is tested.
        test_fraction: A share of the dates.
        refit_every: Bars between fits. None fits once. `auto` is 252, or 2% of the history where
            that is more, as with minute bars.
        train_bars: Train on this many latest bars, and not on all.
        step: Test every `step`-th bar.
        update_every: Bars after which a fitted model is updated: it continues from its last state,
            on the labels that have become known since. None leaves it alone until the next fit.

    Example:
        >>> universe = nextbell.Universe.of(nextbell.Market.of(prices))  # 400 bars
        >>> folds = nextbell.WalkForward(test_fraction=0.25, refit_every=60).folds(universe)
        >>> [(len(fold.train_days), len(fold.test_days)) for fold in folds]
        [(300, 60), (360, 40)]
    """

    test_start: Any = None
    test_fraction: float = 0.25
    refit_every: int | str | None = "auto"
    train_bars: int | None = None
    step: int = 1
    update_every: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        counts: dict[str, object] = {
            "train_bars": self.train_bars,
            "step": self.step,
            "update_every": self.update_every,
        }
        if self.refit_every != "auto":
            counts["refit_every"] = self.refit_every
        for key, value in counts.items():
            if value is not None and not (isinstance(value, int) and value >= 1):
                raise UserError(f"split.{key}={value} must be a whole number of bars, 1 or more.")
        if not 0 < self.test_fraction < 1:
            raise UserError(f"split.test_fraction={self.test_fraction} must lie between 0 and 1.")

    def idle_parameters(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with the reason as a clause."""
        idle = {}
        if self.test_start is not None:
            idle["test_fraction"] = "split.test_start says where the test begins"
        if isinstance(self.refit_every, int) and (self.update_every or 0) >= self.refit_every:
            idle["update_every"] = "the model is fitted again before an update is due"
        return idle

    def folds(self, universe: Universe) -> list[Fold]:
        """The folds in order of time, each with its dates to train on and its dates to test."""
        return self.folds_of(universe, self.test_rows(universe))

    def folds_of(self, universe: Universe, days: np.ndarray) -> list[Fold]:
        """The folds that test these `days`, which are positions in ascending order."""
        folds = []
        while len(days):
            first = days[0]
            next_fit = first + (self.refit_after(first) or len(universe))
            folds.append(
                Fold(self.train_rows(first), days[days < next_fit], universe.issues[first])
            )
            days = days[days >= next_fit]
        return folds

    def train_rows(self, before: int) -> np.ndarray:
        """The positions that a fit may learn from, when its first test date is at `before`."""
        return np.arange(max(0, before - (self.train_bars or before)), before)

    def refit_after(self, history: int) -> int | None:
        """How many bars a model fitted on this much history is used for."""
        if isinstance(self.refit_every, str):  # It is `auto`.
            return max(252, history // 50)
        return self.refit_every

    def update_rows(self, fitted_at: int, last: int) -> range:
        """The positions, up to `last`, at which a model fitted at `fitted_at` is updated."""
        every = self.update_every or last + 1
        return range(fitted_at + every, last + 1, every)

    def test_rows(self, universe: Universe) -> np.ndarray:
        """The positions of all the bars that are tested, in ascending order."""
        first = int(len(universe) * (1 - self.test_fraction))
        if self.test_start is not None:
            start = parse_date(self.test_start, "split.test_start")
            first = int(universe.dates.searchsorted(start))
            if not 0 < first < len(universe):
                raise UserError(f"split.test_start={self.test_start} is {_outside(universe)}")
        return np.arange(first, len(universe), self.step)


@dataclass
class Origins(WalkForward):
    """Tests only the forecasts from chosen dates, called origins.

    Args:
        dates: The last bar on or before each is tested. Without them, it is a `WalkForward`.

    Example:
        >>> universe = nextbell.Universe.of(nextbell.Market.of(prices))
        >>> origin = f"{prices.index[350]:%Y-%m-%d}"
        >>> nextbell.Origins(dates=[origin]).test_rows(universe).tolist()
        [350]
    """

    dates: list[Any] | None = None

    def idle_parameters(self) -> dict[str, str]:
        idle = super().idle_parameters()
        if self.dates:
            for key in ("test_start", "test_fraction", "step"):
                idle[key] = "split.dates says which dates are tested"
        return idle

    def test_rows(self, universe: Universe) -> np.ndarray:
        if not self.dates:
            return super().test_rows(universe)
        dates = pd.DatetimeIndex([parse_date(date, "split.dates") for date in self.dates])
        for date in dates:
            if not universe.dates[0] < date <= universe.dates[-1]:
                raise UserError(
                    f"The origin {date:%Y-%m-%d} in split.dates is {_outside(universe)}"
                )
        return np.unique(universe.dates.normalize().searchsorted(dates, "right") - 1)


def _outside(universe: Universe) -> str:
    first, last = universe.dates[[0, -1]]
    return f"outside the data, which runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}."
