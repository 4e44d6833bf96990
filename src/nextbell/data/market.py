"""One instrument's bars, on their clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from nextbell.data.clock import Clock, clock_of

PRICES = ("open", "high", "low", "close")  # The columns that a split or a dividend rescales.
BAR_COLUMNS = (*PRICES, "volume")


@dataclass(frozen=True)
class Market(Clock):
    """One instrument's bars and side data, with the times at which they became known.

    It is what a feature set's `transform` and a target's `labels` are given.

    Attributes:
        name: The instrument's ticker, or what reports call it.
        bars: A row a bar, indexed by local date and adjusted for splits and dividends. It has
            `close`, any of `open`, `high`, `low` and `volume`, and the user's own columns that a
            feature set asks for.
        quotes: By date, the `close` and the `volume` as they were traded, and whether that close is
            `known`. Where it is not, it is the source's own. None if the bars are those quotes.
        symbol: Its ticker at the exchange, where `name` is another, such as that of its file.
        dates: The index of `bars`.
        closes: When each bar became known, in UTC.
        issues: When each bar's forecast is issued, in UTC.
        calendar: The exchange's name in exchange-calendars, if it is known.
        side: Side data by name.

    Example:
        >>> bars = pd.DataFrame({"close": [10.0, 11, 12]}, pd.bdate_range("2024-01-02", periods=3))
        >>> market = nextbell.Market.of(bars, "ACME")
        >>> market.known_at(market.closes[1]).close.tolist()
        [10.0, 11.0]
    """

    name: str
    bars: pd.DataFrame
    quotes: pd.DataFrame | None = field(default=None, repr=False)
    symbol: str | None = None
    dates: pd.DatetimeIndex = field(init=False, repr=False)

    def __post_init__(self) -> None:
        dates = self.bars.index
        if not isinstance(dates, pd.DatetimeIndex):
            dates = pd.DatetimeIndex(dates)
        object.__setattr__(self, "dates", dates)

    @classmethod
    def of(
        cls,
        bars: pd.DataFrame,
        name: str = "prices",
        calendar: str | None = None,
        issued: str = "close",
    ) -> Self:
        """Put clean bars on the clock of the exchange `calendar`, such as `XNYS`."""
        clock = clock_of(bars.index, calendar, issued)
        return cls(
            name, bars, closes=clock.closes, issues=clock.issues, calendar=calendar, issued=issued
        )

    @classmethod
    def on(cls, clock: Clock, ticker: str, bars: pd.DataFrame) -> Self:
        """One instrument of a universe. It has bars on some dates of `clock`, and its side data."""
        days = clock.days_of(bars.index)
        closes = clock.closes[days]
        return cls(
            ticker,
            bars,
            closes=closes,
            issues=closes if clock.issues is clock.closes else clock.issues[days],
            calendar=clock.calendar,
            issued=clock.issued,
            side={name: side.of_ticker(ticker) for name, side in clock.side.items()},
        )

    @property
    def close(self) -> pd.Series:
        """Each bar's closing price, by date."""
        return self.bars["close"]

    def quote_table(self) -> pd.DataFrame:
        """`quotes`, also where the bars themselves are those."""
        if self.quotes is None:
            return quotes_like(self.bars)
        return self.quotes

    def known_at(self, time: pd.Timestamp) -> Self:
        """The market as it stood at `time`, which has a time zone."""
        past = self.between(0, self._days_closed_by(time))
        if not self.side:
            return past
        return past.replacing_side(self._side_known_at(time))

    def between(self, start: int, stop: int) -> Self:
        """The bars from position `start` up to, but without, position `stop`."""
        days = slice(start, stop)
        bars = self.bars.iloc[days]
        return replace(
            self,
            bars=bars,
            closes=self.closes[days],
            issues=self.issues[days],
            quotes=self._quotes_up_to(bars),
            attributes=self._attributes_on(days),
        )

    def _quotes_up_to(self, bars: pd.DataFrame) -> pd.DataFrame | None:
        """`quotes`, without those after the last of `bars`."""
        if self.quotes is None:
            return None
        if not len(bars):
            return self.quotes.iloc[:0]
        return self.quotes.iloc[: self.quotes.index.searchsorted(bars.index[-1], "right")]


def quotes_like(bars: pd.DataFrame, known: np.ndarray | bool = True) -> pd.DataFrame:
    """The `Market.quotes` of bars that are taken as they are. `known` says where they are right."""
    columns = {name: bars[name].to_numpy() for name in ("close", "volume") if name in bars}
    return frame_of(columns | {"known": np.full(len(bars), known)}, bars.index)


def frame_of(columns: Mapping[str, np.ndarray], dates: pd.Index) -> pd.DataFrame:
    """`pd.DataFrame(columns, dates)` at a tenth of the cost, which counts for thousands of stocks.

    Most of that cost is the index of the columns' names, so tables with the same names share one.
    """
    names = _index_of(tuple(columns))
    if all(values.dtype == float for values in columns.values()):
        return pd.DataFrame(np.array(list(columns.values())).T, dates, names, copy=False)
    frame = pd.DataFrame(dict(enumerate(columns.values())), dates, copy=False)
    frame.columns = names
    return frame


def columns_of(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The reverse of `frame_of`. The arrays may be the frame's own, and must not be changed."""
    names = frame.columns.tolist()
    if "known" not in names:  # The one column of bars or quotes that holds no floats.
        values = frame.to_numpy()
        if values.dtype == float:
            return dict(zip(names, values.T, strict=True))
    return {name: frame[name].to_numpy() for name in names}


def on_dates(table: pd.DataFrame, dates: pd.Index) -> pd.DataFrame:
    """`table.reindex(dates)`, which is the table itself if it has just those dates."""
    if table.index is dates or np.array_equal(table.index.values, dates.values):
        return table
    return table.reindex(dates)


@lru_cache(maxsize=256)
def _index_of(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def median(values: np.ndarray) -> float:
    """The median of those that are not NaN; NaN if there are none. `np.nanmedian` is far slower."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return np.nan
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
