"""A choice of samples from a universe, values for each, and the runs of bars that hold them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nextbell.data.market import Market
from nextbell.data.universe import Universe

# Days without a bar after which a stock's history starts anew: what it returns at is no bar's move.
LONGEST_GAP = 250


@dataclass(frozen=True)
class Rows:
    """Some samples of a universe, such as a fold's test rows. A sample is an instrument on a date.

    Code that is written for one market serves any number of them through `at`.

    Attributes:
        universe: Where the samples come from.
        numbers: Their numbers in it. For a single market, they are the positions of their bars.

    Example:
        >>> bars = pd.DataFrame({"close": [10.0, 11, 9]}, pd.bdate_range("2024-01-02", periods=3))
        >>> rows = nextbell.Rows.on(nextbell.Market.of(bars), days=np.array([1, 2]))
        >>> rows.at(lambda market: market.close.diff() > 0).tolist()
        [True, False]
    """

    universe: Universe
    numbers: np.ndarray

    @classmethod
    def on(cls, market: Market | Universe, days: np.ndarray | None = None) -> Self:
        """All samples on `days`, which are positions on the clock; by default, on every day."""
        universe = Universe.of(market)
        if days is None:
            days = np.arange(len(universe))
        return cls(universe, universe.samples_on(days))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return type(self)(self.universe, self.numbers[which])

    @property
    def days(self) -> np.ndarray:
        """Each sample's position on the clock."""
        return self.universe.sample_days[self.numbers].astype(int)

    @property
    def instruments(self) -> np.ndarray:
        """Each sample's instrument, as a position in `universe.tickers`."""
        return self.universe.sample_instruments[self.numbers]

    @cached_property
    def close(self) -> np.ndarray:
        """Each sample's last close."""
        return self.pick(self.universe.table("close"))

    @property
    def quote_ratios(self) -> np.ndarray:
        """What each sample's adjusted prices are multiplied by to give those quoted on its day."""
        return self.pick(self.universe.quote_ratios)

    def pick(self, table: ArrayLike) -> np.ndarray:
        """Each sample's cell of a (days, instruments) table, such as `universe.table("close")`."""
        return np.asarray(np.asarray(table)[self.days, self.instruments])

    def at(self, compute: Callable[[Market], ArrayLike]) -> np.ndarray:
        """Each sample's row of `compute(market)`, which gives a value or a row for each bar.

        The market has a row for each day of the clock, NaN where it has no bar, so that a shift of
        its rows counts the universe's dates.
        """
        return self._gathered(
            (np.asarray(compute(market))[days], places) for market, days, places in self.by_market()
        )

    def at_own_bars(self, compute: Callable[[Market], ArrayLike]) -> np.ndarray:
        """As `at`, but the market has only its own bars, as it does for a feature set."""
        markets = list(self.universe.markets.values())
        bar_days = self.universe.bar_days
        return self._gathered(
            (np.asarray(compute(markets[i]))[bar_days[i].searchsorted(days)], places)
            for i, days, places in self._by_instrument()
        )

    def by_market(self) -> Iterator[tuple[Market, np.ndarray, np.ndarray]]:
        """Each market as `at` sees it, with its samples' days and their places among these rows."""
        tickers = self.universe.tickers
        for instrument, days, places in self._by_instrument():
            yield self.universe.aligned(tickers[instrument]), days, places

    def tickers(self) -> dict[str, pd.Index]:
        """The `ticker` column of a table of these rows. A single market's tables have none."""
        return self.universe.ticker_column(self.instruments)

    def _by_instrument(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        days = self.days
        order = np.argsort(self.instruments, kind="stable")
        instruments, starts = np.unique(self.instruments[order], return_index=True)
        for instrument, places in zip(instruments, np.split(order, starts[1:]), strict=False):
            yield instrument, days[places], places

    def _gathered(self, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        values = np.empty(0)
        for own, places in parts:
            if not len(values):
                values = np.empty((len(self), *own.shape[1:]), dtype=own.dtype)
            # One stock's values may be whole numbers, or short texts, and the next one's not.
            values = values.astype(np.result_type(values.dtype, own.dtype), copy=False)
            values[places] = own
        return values


class History(NamedTuple):
    """Consecutive bars of one instrument, without a gap of more than `LONGEST_GAP` days.

    Attributes:
        instrument: Its position among the universe's tickers.
        bars: Their positions among its own bars.
        days: Each bar's day.
        samples: Each bar's sample, or -1 where the instrument is no member.
        price_scale: What formulas multiply its prices by: one number, or one for each bar.
        volume_scale: What they multiply its volumes by.
    """

    instrument: int
    bars: slice
    days: np.ndarray
    samples: np.ndarray
    price_scale: float | np.ndarray = 1.0
    volume_scale: float | np.ndarray = 1.0


def unbroken(universe: Universe, lookback: int | None = None, since: int = 0) -> list[History]:
    """The histories that hold a sample on day `since` or later.

    With `lookback`, each runs from so many bars before the first such sample, to the last one.
    """
    histories = []
    for instrument in np.flatnonzero((universe.grid[since:] >= 0).any(axis=0)):
        days = universe.bar_days[instrument]
        samples = universe.grid[days, instrument]
        breaks = np.flatnonzero(np.diff(days) > LONGEST_GAP) + 1
        for start, stop in pairwise([0, *breaks, len(days)]):
            wanted = start + np.flatnonzero(
                (samples[start:stop] >= 0) & (days[start:stop] >= since)
            )
            if len(wanted):
                own = slice(start, stop)
                if lookback is not None:
                    own = slice(max(start, wanted[0] - lookback), wanted[-1] + 1)
                histories.append(History(int(instrument), own, days[own], samples[own]))
    return histories
