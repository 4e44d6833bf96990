"""The bars that formulas are evaluated on, and the level of prices that they see.

A formula reads a stock's history as a vendor would have served it on the day: `$close` is the
quote, and earlier bars are adjusted for the splits and dividends up to then, and no later one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from nextbell.data.rows import History
from nextbell.data.universe import Universe
from nextbell.features.formulas.fields import Reader

CHUNK = 12_000  # Bars that are worked on at a time, so that each step's input is still in cache.

# Adjusted prices are rounded, which moves their ratio to the quotes a little on every bar. A step
# of `SPLIT` counts at once, and one of `DIVIDEND` if the level has stood for `SETTLED` bars.
SPLIT = 0.02
DIVIDEND = 2e-4
SETTLED = 10


@dataclass(frozen=True)
class Bars:
    """Some whole histories of a panel, end to end. Its methods are the leaves of every formula.

    Attributes:
        histories: In their order.
        place: Where they lie among the panel's bars.
    """

    histories: Sequence[History]
    place: slice

    def spans(self) -> np.ndarray:
        """(histories, 2): where each starts and stops."""
        edges = np.cumsum([0, *(len(history.days) for history in self.histories)])
        return np.column_stack([edges[:-1], edges[1:]])

    def ages(self) -> np.ndarray:
        """Each bar's position in its history."""
        return np.concatenate([np.arange(float(len(one.days))) for one in self.histories])

    def number(self, value: float) -> np.ndarray:
        """The same value on every bar."""
        return np.full(self.place.stop - self.place.start, value)

    def field(self, read: Reader) -> np.ndarray:
        """A field's value on every bar."""
        return np.concatenate([read(history) for history in self.histories], dtype=float)


class Panel:
    """The histories of many stocks, end to end. A series over it is an array with a value a bar.

    Args:
        universe: The data.
        histories: Its unbroken stretches, stock by stock. One may repeat bars of the one before.

    Attributes:
        days: (bars,): each bar's position on the universe's clock.
        samples: (bars,): each bar's sample, or -1 where the stock is no member.
    """

    def __init__(self, universe: Universe, histories: Sequence[History]) -> None:
        self._universe = universe
        self._histories = histories
        self.days = np.concatenate([np.empty(0, int), *(one.days for one in histories)])
        self.samples = np.concatenate([np.empty(0, np.int32), *(one.samples for one in histories)])

    def chunks(self) -> Iterator[Bars]:
        """The histories in order, about `CHUNK` bars at a time."""
        first = start = stop = 0
        for number, history in enumerate(self._histories, 1):
            stop += len(history.days)
            if stop - start >= CHUNK or number == len(self._histories):
                yield Bars(self._histories[first:number], slice(start, stop))
                first = number
                start = stop

    def shared(self, values: np.ndarray) -> np.ndarray:
        """Values across stocks, also on the bars that a history repeats from the one before."""
        if self._originals is None:
            return values
        return values[self._originals]

    @cached_property
    def _originals(self) -> np.ndarray | None:
        """For each bar, the first place at which the panel has it. None if none stands twice."""
        lengths = [len(history.days) for history in self._histories]
        instruments = np.repeat([history.instrument for history in self._histories], lengths)
        keys = instruments * len(self._universe) + self.days
        if (np.diff(keys) > 0).all():
            return None
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(firsts[which])

    def by_date(self, values: np.ndarray, fill: float) -> np.ndarray:
        """(dates, members): the members' values, with `fill` where a date has fewer."""
        cells, (dates, width) = self._cells
        table = np.full(dates * width + 1, fill, values.dtype)
        table[cells] = values
        return table[:-1].reshape(dates, width)

    def by_bar(self, table: np.ndarray) -> np.ndarray:
        """The reverse of `by_date`, with NaN where the stock is no member."""
        cells, _ = self._cells
        return np.append(table, np.nan)[cells]

    @cached_property
    def _cells(self) -> tuple[np.ndarray, tuple[int, int]]:
        """Each bar's flat position in the table of `by_date`, and that table's shape.

        A bar of no member has -1, which is a spare cell past the table's end.
        """
        members = self.samples >= 0
        first_day = self.days[members].min()
        first_samples = self._universe.sample_days.searchsorted(np.arange(len(self._universe) + 1))
        width = np.diff(first_samples).max()
        cells = (self.days - first_day) * width + self.samples - first_samples[self.days]
        return np.where(members, cells, -1), (len(self._universe) - first_day, width)


def at_quoted_levels(
    universe: Universe, histories: Sequence[History], lookback: int
) -> list[History]:
    """`histories`, cut at each split or dividend into pieces that each have one scale.

    A piece begins `lookback` bars early. It has no sample on those bars, which belong to the
    pieces before it.
    """
    if universe.is_as_quoted or not universe.quoted_levels:
        return list(histories)
    volume_ratios = universe.once("volume ratios", lambda: _volume_ratios(universe))
    pieces = []
    for history in histories:
        days = universe.bar_days[history.instrument]
        ratios = universe.quote_ratios[days, history.instrument]
        if lookback == 0:  # Without a window, each bar has a level of its own.
            volumes = volume_ratios[history.days, history.instrument]
            pieces.append(history._replace(price_scale=ratios[history.bars], volume_scale=volumes))
            continue
        for start, stop in pairwise([*_level_starts(ratios), len(days)]):
            own = slice(max(start, history.bars.start), min(stop, history.bars.stop))
            if own.start < own.stop:
                scales = ratios[start], volume_ratios[days[start], history.instrument]
                pieces.append(_piece(history, own, lookback, *scales))
    return pieces


def _volume_ratios(universe: Universe) -> np.ndarray:
    """(days, instruments): the volume as it was traded, over that of the bars."""
    ratios = universe.traded_volumes() / universe.table("volume")
    return np.asarray(pd.DataFrame(ratios).ffill().fillna(1.0))


def _level_starts(ratios: np.ndarray) -> Iterator[int]:
    """The first of a stock's bars, and each on which its ratio to the quotes takes a step."""
    logs = np.log(ratios)
    least = np.where(np.arange(len(logs)) < SETTLED, SPLIT, DIVIDEND)  # By the level's age.
    start = 0
    while True:
        yield start
        stepped = np.abs(logs[start:] - logs[start]) > least[: len(logs) - start]
        if not stepped.any():
            return
        start += int(stepped.argmax())


def _piece(history: History, own: slice, lookback: int, *scales: float) -> History:
    """The bars `own` of a history, after those that their windows read, at these scales."""
    offset = history.bars.start
    first = max(offset, own.start - lookback)
    within = slice(first - offset, own.stop - offset)
    samples = history.samples[within].copy()
    samples[: own.start - first] = -1
    bars = slice(first, own.stop)
    return History(history.instrument, bars, history.days[within], samples, *scales)
