"""The bars that lead up to each sample of a universe."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.universe import Universe

# Days without a bar after which a stock's history starts anew: what it returns at is no bar's move.
LONGEST_GAP = 250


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


class Histories:
    """Looks up the bars that precede samples.

    Args:
        universe: Where the samples are. The methods take `rows`, which are their numbers in it.
    """

    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._columns: dict[str, np.ndarray] = {}

    def days(self, rows: np.ndarray) -> np.ndarray:
        """Each sample's day."""
        return self._universe.sample_days[rows]

    def groups(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """A number that the samples with one value of `attribute` share; -1 where it is unknown."""
        if (table := self._universe.attribute(attribute)) is None:
            return np.full(len(rows), -1)
        instruments = self._universe.sample_instruments[rows]
        return np.asarray(pd.factorize(table.to_numpy()[self.days(rows), instruments])[0])

    def window_rows(self, rows: np.ndarray, window: int) -> np.ndarray:
        """(rows, window): the instrument's samples on the last `window` days; -1 for none."""
        days = self.days(rows)[:, None] + np.arange(1 - window, 1)
        instruments = self._universe.sample_instruments[rows, None]
        return np.where(days < 0, -1, self._universe.grid[np.maximum(days, 0), instruments])

    def values(self, column: str, rows: np.ndarray, length: int, ahead: int) -> np.ndarray:
        """(rows, length): the instrument's own last bars as of `ahead` days after each sample."""
        instruments = self._universe.sample_instruments[rows]
        positions = self._latest[self.days(rows) + ahead, instruments, None]
        positions = positions + np.arange(1 - length, 1)
        listed = positions >= self._starts[instruments, None]
        return np.where(listed, self._column(column)[positions.clip(0)], np.nan)

    def spans(self, column: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Each instrument's bars from the one before its first sample, most samples first."""
        instruments = self._universe.sample_instruments[rows]
        positions = self._latest[self.days(rows), instruments]
        counts = np.bincount(instruments)
        for instrument in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            own = positions[instruments == instrument]
            yield self._column(column)[max(own.min() - 1, self._starts[instrument]) : own.max() + 1]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each instrument begins when all their bars are put end to end."""
        return np.cumsum([0, *map(len, self._universe.bar_days)])[:-1]

    @cached_property
    def _latest(self) -> np.ndarray:
        """(days, instruments): the place, in that order, of the last bar up to each day."""
        traded = np.zeros(self._universe.members.shape, dtype=bool)
        for instrument, days in enumerate(self._universe.bar_days):
            traded[days, instrument] = True
        return traded.cumsum(axis=0) - 1 + self._starts

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            tables = [market.bars for market in self._universe.markets.values()]
            if not any(name in bars for bars in tables):
                raise UserError(f"The model needs the column {name}, and this data has none.")
            self._columns[name] = np.concatenate(
                [bars[name] if name in bars else np.full(len(bars), np.nan) for bars in tables]
            )
        return self._columns[name]
