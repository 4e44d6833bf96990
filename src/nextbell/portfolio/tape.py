"""A universe's prices, volumes and attributes, as the tables that trading reads."""

from functools import cached_property

import numpy as np
import pandas as pd

from nextbell.data import calendars
from nextbell.data.universe import Universe
from nextbell.portfolio.opens import real_opens

VOLUME_BARS, VOLATILITY_BARS = 20, 60


class Tape:
    """Tables of the shape (days, instruments). A row depends on no later day.

    Args:
        universe: The instruments, with their whole history.
        untraded: A ticker that is there only as a benchmark, and so is never a member.

    Attributes:
        closes: The adjusted closes; NaN without a bar.
        last_closes: The latest of them on each day; NaN before the first bar.
        trading: Whether there is a bar.
        members: Whether a position may be opened or enlarged.
    """

    def __init__(self, universe: Universe, untraded: str | None = None) -> None:
        self.universe = universe
        self.dates, self.tickers = universe.dates, pd.Index(universe.tickers)
        self.closes = universe.table("close").to_numpy()
        self.last_closes = filled_forward(self.closes)
        self.trading = np.isfinite(self.closes)
        self.members = universe.members & (self.tickers != untraded)
        self._attributes: dict[str, np.ndarray | None] = {}

    def attribute(self, name: str) -> np.ndarray | None:
        """An attribute as it was known on each day; None if the data has none of that name."""
        if name not in self._attributes:
            table = self.universe.attribute(name)
            self._attributes[name] = None if table is None else table.to_numpy()
        return self._attributes[name]

    @cached_property
    def bars_per_year(self) -> float:
        """By the first year of the dates, so that no later one can change it."""
        early = self.dates[: max(self.dates.searchsorted(self.dates[0] + 365 * calendars.DAY), 2)]
        return calendars.bars_per_year(early)

    @cached_property
    def opens(self) -> np.ndarray:
        """The adjusted opens; NaN where there is none that could have been had."""
        opens, low, high = (self.universe.table(key).to_numpy() for key in ("open", "low", "high"))
        never_traded = (opens < low / 1.0001) | (opens > high * 1.0001)
        return np.where(real_opens(opens, self.closes) & ~never_traded, opens, np.nan)

    @cached_property
    def returns(self) -> np.ndarray:
        """From the last close before; NaN without a bar."""
        return np.asarray(self.closes / earlier(self.last_closes) - 1)

    @cached_property
    def volatility(self) -> np.ndarray:
        """The standard deviation of the last `VOLATILITY_BARS` days' returns."""
        spread = pd.DataFrame(self.returns).rolling(VOLATILITY_BARS, min_periods=2).std()
        return np.asarray(spread.ffill().fillna(0))

    @cached_property
    def ratios(self) -> np.ndarray:
        """What adjusted prices are multiplied by to give those quoted on the day."""
        return np.ascontiguousarray(self.universe.quote_ratios)

    @cached_property
    def quotes(self) -> np.ndarray:
        """The last close as it was quoted; NaN before the first bar."""
        return np.asarray(self.last_closes * self.ratios)

    @cached_property
    def volumes(self) -> np.ndarray:
        """In the day's own shares. NaN where the data has none, as an index has only zeros."""
        volumes = self.universe.traded_volumes()
        return np.where(np.maximum.accumulate(volumes > 0), volumes, np.nan)

    @cached_property
    def usual_volumes(self) -> np.ndarray:
        """The mean volume of the last `VOLUME_BARS` days, in the day's own shares."""
        adjusted = pd.DataFrame(self.volumes * self.ratios).rolling(VOLUME_BARS, min_periods=1)
        return np.asarray(adjusted.mean().ffill()) / self.ratios


def filled_forward(table: np.ndarray) -> np.ndarray:
    """With each NaN replaced by the last value above it."""
    return np.ascontiguousarray(pd.DataFrame(table).ffill())


def earlier(table: np.ndarray) -> np.ndarray:
    """Each row replaced by the one before, and the first by NaN."""
    return np.concatenate([np.full_like(table[:1], np.nan), table[:-1]])
