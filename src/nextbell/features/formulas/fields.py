"""What a `$name` in a formula stands for."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from nextbell.data.market import PRICES, columns_of
from nextbell.data.quotes import FIRST_BARS
from nextbell.data.rows import History
from nextbell.data.universe import Universe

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
        self._universe = universe
        self._markets = list(universe.markets.values())
        self._bars = [columns_of(market.bars) for market in self._markets]
        self._tables: dict[str, np.ndarray] = {}
        self._codes: dict[str, int] = {}
        columns = {name for bars in self._bars for name in bars}
        self._prices = {name for name in columns if spelt(name) in (*PRICES, "vwap")}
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
        """`$factor` without later splits, which the vendor's own adjustment ratio holds."""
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
        bars = self._bars[history.instrument]
        if name not in bars:
            return np.full(len(history.days), np.nan)
        values = bars[name][history.bars].astype(float, copy=False)
        if name in self._prices:
            return values * history.price_scale
        if name == "volume":
            return values * history.volume_scale
        return values

    def _attribute(self, name: str, history: History) -> np.ndarray:
        """An attribute's values. A class gets a number, which is the same for every stock."""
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
        vwap = self.readers["quoted_vwap"](history)
        close = self.readers["quoted_close"](history)
        return self._column("close", history) * vwap / close

    def _within_range(self, read: Reader, history: History) -> np.ndarray:
        """An unadjusted VWAP beside adjusted prices would tell which stocks are going to split."""
        vwap = read(history)
        below = vwap < self._column("low", history) * (1 - ROUNDING)
        above = vwap > self._column("high", history) * (1 + ROUNDING)
        return np.where(below | above, np.nan, vwap)
