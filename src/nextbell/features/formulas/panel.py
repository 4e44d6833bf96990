"""The bars that formulas are evaluated on, and what a `$name` stands for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pandas as pd

from nextbell.data.market import PRICES
from nextbell.data.quotes import FIRST_BARS
from nextbell.data.rows import History
from nextbell.data.universe import Universe

CHUNK = 12_000  # Bars that are worked on at a time, so that each step's input is still in cache.
ROUNDING = 1e-3  # By which a VWAP may lie outside its bar's range.

Reader = Callable[[History], np.ndarray]


def spelt(name: object) -> str:
    """A name as formulas compare it: `$pe_ratio` reads the column `PE Ratio`."""
    return re.sub(r"\W+", "_", str(name).casefold()).strip("_")


class Fields:
    """What each `$name` stands for: a column of the bars, or else an attribute or a side series.

    `$vwap` is on the scale of the bars. It comes from the attributes `quoted_vwap` and
    `quoted_close`, or else from a column `vwap`, on the bars within whose range that lies.
    A `$factor` that gave the quotes, as Qlib's does, leads from `$close` to each bar's quote.

    Args:
        universe: The data.
        series: The names of the side data whose columns may be read.

    Attributes:
        readers: By each field's `spelt` name, what gives its values for a history.
        classes: The fields that hold classes. Their readers give a number for each class.
    """

    def __init__(self, universe: Universe, series: Sequence[str] = ()) -> None:
        self._universe, self._markets = universe, list(universe.markets.values())
        self._tables: dict[str, np.ndarray] = {}
        self._codes: dict[str, int] = {}
        columns = {name for market in self._markets for name in market.bars.columns.tolist()}
        self.readers: dict[str, Reader] = {
            spelt(column): partial(self._side, name, column)
            for name in series
            for column in universe.side[name].records.select_dtypes("number")
        }
        self.readers |= {
            spelt(name): partial(self._attribute, name) for name in universe.attributes
        }
        self.readers |= {spelt(name): partial(self._column, name) for name in sorted(columns)}
        self.classes = {
            spelt(name)
            for name, table in universe.attributes.items()
            if table.iloc[:0].to_numpy().dtype == object and name not in columns
        }
        if {"quoted_vwap", "quoted_close"} <= set(self.readers):
            self.readers["vwap"] = self._adjusted_vwap
        elif "vwap" in self.readers:
            self.readers["vwap"] = partial(self._within_range, self.readers["vwap"])
        if "factor" in self.readers and universe.quoted_levels:
            self.readers["factor"] = partial(self._factor, self.readers["factor"])

    def _factor(self, read: Reader, history: History) -> np.ndarray:
        """The vendor's own factor holds later splits, as its adjusted prices do."""
        market = self._markets[history.instrument]
        if market.quotes is None or "factor" not in market.bars:
            return read(history)
        days = self._universe.bar_days[history.instrument]
        ratios = self._universe.quote_ratios[days, history.instrument]
        scales = (market.bars["factor"] * ratios).dropna().to_numpy()[:FIRST_BARS]
        if not np.allclose(scales, scales[:1], rtol=1e-4):  # It only goes by that name.
            return read(history)
        return np.asarray(history.price_scale / ratios[history.bars])

    def _column(self, name: str, history: History) -> np.ndarray:
        bars = self._markets[history.instrument].bars
        if name not in bars:
            return np.full(len(history.days), np.nan)
        values = bars[name].to_numpy(float)[history.bars]
        if spelt(name) in (*PRICES, "vwap"):
            return values * history.price_scale
        return values * history.volume_scale if name == "volume" else values

    def _attribute(self, name: str, history: History) -> np.ndarray:
        if name not in self._tables:
            self._tables[name] = np.asarray(self._universe.attribute(name))
        values = self._tables[name][history.days, history.instrument]
        if values.dtype != object:
            return values
        codes, classes = pd.factorize(values)
        numbers = [self._codes.setdefault(one, len(self._codes)) for one in classes]
        return np.array([*numbers, np.nan])[codes]

    def _side(self, name: str, column: str, history: History) -> np.ndarray:
        market = self._markets[history.instrument]
        side = market.side[name].of_market(market.name, f"{name}.where")
        return side.latest(market.issues[history.bars])[column].to_numpy()

    def _adjusted_vwap(self, history: History) -> np.ndarray:
        vwap, close = (self.readers[name](history) for name in ("quoted_vwap", "quoted_close"))
        return self._column("close", history) * vwap / close

    def _within_range(self, read: Reader, history: History) -> np.ndarray:
        """An unadjusted VWAP beside adjusted prices would tell which stocks are going to split."""
        vwap, low, high = read(history), self._column("low", history), self._column("high", history)
        return np.where(
            (vwap < low * (1 - ROUNDING)) | (vwap > high * (1 + ROUNDING)), np.nan, vwap
        )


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
    """The histories of many instruments, end to end.

    Attributes:
        days: Each bar's day.
        samples: Each bar's sample, or -1 where the instrument is no member.
    """

    def __init__(self, universe: Universe, histories: Sequence[History]) -> None:
        self._universe, self._histories = universe, histories
        self.days = np.concatenate([np.empty(0, int), *(one.days for one in histories)])
        self.samples = np.concatenate([np.empty(0, np.int32), *(one.samples for one in histories)])

    def chunks(self) -> Iterator[Bars]:
        """The histories in order, about `CHUNK` bars at a time."""
        first = start = stop = 0
        for number, history in enumerate(self._histories, 1):
            stop += len(history.days)
            if stop - start >= CHUNK or number == len(self._histories):
                yield Bars(self._histories[first:number], slice(start, stop))
                first, start = number, stop

    def shared(self, values: np.ndarray) -> np.ndarray:
        """Values across stocks, also on the bars that a history repeats from the one before."""
        return values if self._originals is None else values[self._originals]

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
        """The reverse of `by_date`, with NaN where the instrument is no member."""
        return np.append(table, np.nan)[self._cells[0]]

    @cached_property
    def _cells(self) -> tuple[np.ndarray, tuple[int, int]]:
        members, edges = self.samples >= 0, np.arange(len(self._universe) + 1)
        edges = self._universe.sample_days.searchsorted(edges)
        first, width = self.days[members].min(), np.diff(edges).max()
        cells = (self.days - first) * width + self.samples - edges[self.days]
        return np.where(members, cells, -1), (len(self._universe) - first, width)


# The level of prices that a formula sees: on each day, that of the day's quote.
#
# A formula reads a stock's history as a vendor would have served it on the day: `$close` is the
# quote, and earlier bars are adjusted for the splits and dividends up to then, and no later one.


# Adjusted prices are rounded, which moves their ratio to the quotes a little on every bar. A step
# of `SPLIT` counts at once, and one of `DIVIDEND` if the level has stood for `SETTLED` bars.
SPLIT, DIVIDEND, SETTLED = 0.02, 2e-4, 10


def at_quoted_levels(
    universe: Universe, histories: Sequence[History], lookback: int | None
) -> list[History]:
    """`histories`, cut at each split or dividend into pieces that each have one scale.

    A piece begins `lookback` bars early, or with None where its history does. It has no sample
    on those bars, which belong to the pieces before it.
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
                scales = {
                    "price_scale": ratios[start],
                    "volume_scale": volume_ratios[days[start], history.instrument],
                }
                pieces.append(_piece(history, own, lookback)._replace(**scales))
    return pieces


def _volume_ratios(universe: Universe) -> np.ndarray:
    """(days, instruments): the volume as it was traded, over that of the bars."""
    ratios = universe.traded_volumes() / universe.table("volume")
    return np.asarray(pd.DataFrame(ratios).ffill().fillna(1.0))


def _level_starts(ratios: np.ndarray) -> Iterator[int]:
    """The first of a stock's bars, and each on which its ratio to the quotes takes a step."""
    logs, start = np.log(ratios), 0
    while True:
        yield start
        drift = np.abs(logs[start:] - logs[start])
        least = np.where(np.arange(len(drift)) < SETTLED, SPLIT, DIVIDEND)
        if not (stepped := drift > least).any():
            return
        start += int(stepped.argmax())


def _piece(history: History, own: slice, lookback: int | None) -> History:
    """The bars `own` of a history, after those that their windows read."""
    offset = history.bars.start
    first = offset if lookback is None else max(offset, own.start - lookback)
    within = slice(first - offset, own.stop - offset)
    samples = history.samples[within].copy()
    samples[: own.start - first] = -1
    return History(history.instrument, slice(first, own.stop), history.days[within], samples)
