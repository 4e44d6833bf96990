"""The data of a run: any number of markets on one clock, with membership by date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.findings import Code, Finding
from nextbell.data.attributes import Attributes, for_tickers, reserved_name
from nextbell.data.clock import Clock, clock_of
from nextbell.data.market import Market, columns_of, on_dates
from nextbell.data.quotes import QUOTED_CLOSE, is_volume_adjusted
from nextbell.data.side import Side
from nextbell.data.tickers import matches, same_label

T = TypeVar("T")
SMALL = 1_000_000  # Days times instruments, below which the aligned markets are kept.
NO_MEMBERSHIP = Finding(
    "No membership by date was given, so every stock counts as a member throughout. A list that "
    "was chosen today leaves out the stocks that failed, and flatters the past. "
    "Set dataset.members.",
    Code.SURVIVORSHIP,
)


@dataclass(frozen=True, kw_only=True)
class Universe(Clock):
    """Instruments that are forecast together. A single market is a universe of one, `OneMarket`.

    Its clock has every date on which any instrument has a bar, and a *day* is a position on it. A
    *sample* is a member that has a bar on a day. Samples are numbered by day and then by ticker, so
    the samples of an earlier state of the universe keep their numbers.

    Attributes:
        name: The data's name in reports.
        markets: Each instrument's own bars, by ticker in sorted order, without filler rows.
        members: (days, instruments), true where the instrument is a member.
        findings: Sentences on how the data was read.
        warnings: Those findings that bear on a result. Every output shows them first.
        with_suspended: Whether a member is a sample on its days without a bar too. No model can
            forecast those, but another tool may have.
        quoted_levels: Whether formulas see each day's history at the level of that day's quote.
            Bundles before format 4 saw the level of their bars.
        dates: Each day's date. `closes`, `issues`, `calendar` and `side` are as for a `Market`.
        single: Whether it is a `OneMarket`.

    Example:
        >>> dates = pd.bdate_range("2024-01-02", periods=3)
        >>> old = pd.DataFrame({"close": [10.0, 11, 12]}, dates)
        >>> universe = nextbell.Universe.of_bars({"OLD": old, "NEW": old.iloc[1:] * 2})
        >>> universe.table("close")["NEW"].tolist()
        [nan, 22.0, 24.0]
        >>> universe.grid.tolist()
        [[-1, 0], [1, 2], [3, 4]]
    """

    single: ClassVar[bool] = False

    name: str
    markets: Mapping[str, Market]
    members: np.ndarray = field(repr=False)
    findings: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    with_suspended: bool = False
    quoted_levels: bool = True
    # Not an argument, so that `replace` drops it: a changed universe must compute afresh.
    _memory: "_Memory | None" = field(default=None, init=False, repr=False, compare=False)

    @staticmethod
    def of(market: "Market | Universe") -> "Universe":
        """A universe as it is, and a market as a universe of one."""
        if isinstance(market, Universe):
            return market
        return OneMarket(
            name=market.name,
            markets={market.name: market},
            members=np.ones((len(market), 1), dtype=bool),
            **market.clock_fields(),
        )

    @staticmethod
    def on(
        clock: Clock, name: str, bars: Mapping[str, pd.DataFrame], members: np.ndarray
    ) -> "Universe":
        """Each ticker's `bars`, whose dates are among those of `clock`, with these `members`."""
        markets = {ticker: Market.on(clock, ticker, own) for ticker, own in bars.items()}
        return Universe(name=name, markets=markets, members=members, **clock.clock_fields())

    @staticmethod
    def of_bars(
        bars: Mapping[str, pd.DataFrame],
        spells: pd.DataFrame | None = None,
        name: str = "universe",
        calendar: str | None = None,
        issued: str = "close",
        findings: tuple[str, ...] = (),
        warnings: tuple[str, ...] = (),
    ) -> "Universe":
        """Put each ticker's clean bars on one clock, which has every date that any of them has.

        `spells` are the membership intervals: rows of `ticker`, `start` and `end`, inclusive, with
        NaT for an open end. Without them every ticker is a member throughout, with a warning.
        """
        if not bars:
            raise UserError(f"{name} has no ticker with any bars.")
        bars = {ticker: bars[ticker] for ticker in sorted(bars)}
        stamps = pd.unique(np.concatenate([own.index.to_numpy() for own in bars.values()]))
        dates = pd.DatetimeIndex(np.sort(stamps), name="date").as_unit("ns")
        members = _membership(dates, list(bars), spells)
        if spells is None:
            warnings = (NO_MEMBERSHIP, *warnings)
        universe = Universe.on(clock_of(dates, calendar, issued), name, bars, members)
        return replace(universe, findings=findings, warnings=warnings)

    # Instruments and their tickers.

    @property
    def tickers(self) -> list[str]:
        """Every instrument's ticker. An *instrument* in an array is a position among them."""
        return list(self.markets)

    @property
    def symbols(self) -> list[str]:
        """`tickers`, with a single market under its ticker at the exchange, if that is known."""
        return [market.symbol or ticker for ticker, market in self.markets.items()]

    @property
    def market(self) -> Market:
        """The market of a universe that has only one."""
        (market,) = self.markets.values()
        return market

    def ticker_column(self, instruments: np.ndarray) -> dict[str, pd.Index]:
        """The `ticker` column of a table that has a row for each of `instruments`."""
        return {"ticker": pd.Index(self.tickers)[instruments]}

    def matching(self, names: Iterable[str]) -> dict[str, str]:
        """For each of `names` that is a spelling of one of `tickers`, that ticker."""
        return matches(names, self.tickers)

    def instrument_of(self, name: str) -> int:
        """The position of the first ticker of which `name` is a spelling; -1 if there is none."""
        if name in self.markets:
            return self.tickers.index(name)
        # A spreadsheet drops the first zeros of a code.
        for instrument, ticker in enumerate(self.tickers):
            if same_label(ticker, name):
                return instrument
        return -1

    # Samples.

    @cached_property
    def bar_days(self) -> list[np.ndarray]:
        """For each instrument, the day of each of its bars."""
        return [self.days_of(market.dates) for market in self.markets.values()]

    @cached_property
    def grid(self) -> np.ndarray:
        """(days, instruments): each sample's number, and -1 where there is no sample."""
        present = np.full_like(self.members, self.with_suspended)
        for instrument, days in enumerate(self.bar_days):
            present[days, instrument] = True
        present &= self.members
        numbers = np.full(present.shape, -1, np.int32)
        numbers[present] = np.arange(np.count_nonzero(present), dtype=np.int32)
        return numbers

    @cached_property
    def sample_days(self) -> np.ndarray:
        """(samples,): each sample's day, in ascending order."""
        return np.nonzero(self.grid >= 0)[0].astype(np.int32)

    @cached_property
    def sample_instruments(self) -> np.ndarray:
        """(samples,): each sample's instrument, as a position in `tickers`."""
        return np.nonzero(self.grid >= 0)[1].astype(np.int32)

    def samples_on(self, days: np.ndarray) -> np.ndarray:
        """The numbers of the samples on `days`, in the order of `days`."""
        numbers = self.grid[days].ravel()
        return numbers[numbers >= 0].astype(int)

    def first_sample(self, day: int) -> int:
        """The number of the first sample on `day` or later."""
        return int(self.sample_days.searchsorted(day))

    # Panels: tables with a row a day and a column an instrument.

    def table(self, column: str) -> pd.DataFrame:
        """One column of the bars with a row a day and a column a ticker; NaN without a bar."""
        if column == "close":
            values = self.once("closes", lambda: self._of_bars(column)).copy()
        else:
            values = self._of_bars(column)
        return pd.DataFrame(values, self.dates, self.tickers, copy=False)

    def attribute(self, name: str) -> pd.DataFrame | None:
        """What was known of `name` at each day's close, with a row a day and a column a ticker.

        Numbers are floats, classes such as a sector are text, and what is unknown is NaN. It is
        None if the data has no such attribute.
        """
        for spelling in (name, reserved_name(name)):
            if spelling in self.attributes:
                return for_tickers(self.attributes[spelling], self.tickers)
        return None

    def aligned(self, ticker: str) -> Market:
        """One instrument with a row for every day of the clock, NaN where it has no bar."""
        market = self.markets[ticker]
        if len(market) == len(self):
            return market

        def filled() -> Market:
            bars = _spread(market.bars, self.dates)
            return replace(market, bars=bars, closes=self.closes, issues=self.issues)

        if self.members.size < SMALL:
            return self.once(f"aligned {ticker}", filled)
        return filled()

    def _of_bars(self, column: str) -> np.ndarray:
        values = np.full(self.members.shape, np.nan)
        for i, market in enumerate(self.markets.values()):
            if column in market.bars:
                values[self.bar_days[i], i] = columns_of(market.bars)[column]
        return values

    # From the adjusted bars to what was traded on the day.

    @property
    def is_as_quoted(self) -> bool:
        """Whether nothing says that the bars differ from what was traded."""
        stated = any(market.quotes is not None for market in self.markets.values())
        return not stated and QUOTED_CLOSE not in self.attributes

    @cached_property
    def quote_ratios(self) -> np.ndarray:
        """(days, instruments): what prices are multiplied by to give those quoted on the day.

        Where the quote is not known, the last ratio holds. `has_quote` says where it is known.
        """
        if self.is_as_quoted:
            return np.broadcast_to(1.0, self.members.shape)
        closes = self._given_closes()
        if closes is None:
            closes = self._of_quotes("close")
        ratios = closes / self.table("close")
        return np.asarray(ratios.ffill().fillna(1.0))

    @cached_property
    def has_quote(self) -> np.ndarray:
        """(days, instruments): whether the quote of the last bar up to each day is known."""
        if self.is_as_quoted:
            return self.table("close").ffill().notna().to_numpy()
        closes = self._given_closes()
        known = self._of_quotes("known") == 1 if closes is None else np.isfinite(closes)
        of_bars = np.where(self.table("close").notna(), known, np.nan)
        return np.asarray(pd.DataFrame(of_bars).ffill() == 1)

    def traded_volumes(self) -> np.ndarray:
        """(days, instruments): the volume in the day's own shares; NaN where there is none."""
        volumes = self._of_quotes("volume")
        closes = self._given_closes()
        if closes is None:
            return volumes
        ratios = pd.DataFrame(closes / self._of_quotes("close")).ffill().fillna(1.0).to_numpy()
        for i in range(len(self.markets)):
            if is_volume_adjusted(volumes[:, i], ratios[:, i]):
                volumes[:, i] /= ratios[:, i]
        return volumes

    def _given_closes(self) -> np.ndarray | None:
        """(days, instruments): the attribute of quoted closes, if there is one."""
        table = self.attribute(QUOTED_CLOSE)
        if table is None:
            return None
        if table.to_numpy().dtype == object:
            raise UserError(f"The attribute {QUOTED_CLOSE} must hold numbers, such as 11.37.")
        return np.asarray(table.where(table > 0), dtype=float)

    def _of_quotes(self, column: str) -> np.ndarray:
        """(days, instruments): one column of each market's quotes; NaN where it has none."""
        values = np.full(self.members.shape, np.nan)
        for i, market in enumerate(self.markets.values()):
            quotes = market.bars if market.quotes is None else market.quotes
            if column == "known" and market.quotes is None:
                values[self.bar_days[i], i] = 1
            elif column in quotes:
                values[self.bar_days[i], i] = on_dates(quotes, market.dates)[column].to_numpy()
        return values

    # Copies with a change.

    def known_at(self, time: pd.Timestamp) -> "Universe":
        """The universe as it stood at `time`. An instrument that was not yet listed has no bars."""
        if time in self._latest_state:  # A fold asks for its past several times.
            return self._latest_state[time]
        days = slice(self._days_closed_by(time))
        past = replace(
            self,
            dates=self.dates[days],
            closes=self.closes[days],
            issues=self.issues[days],
            side=self._side_known_at(time),
            attributes=self._attributes_on(days),
            markets=self._markets_known_at(time),
            members=self.members[days],
        )
        object.__setattr__(past, "_memory", self._memory)
        self._latest_state.clear()
        self._latest_state[time] = past
        return past

    def _markets_known_at(self, time: pd.Timestamp) -> dict[str, Market]:
        return {ticker: market.known_at(time) for ticker, market in self.markets.items()}

    def replacing_side(self, side: Mapping[str, Side]) -> Self:
        """A copy whose only side data is `side`. A record with a ticker goes to that one alone."""
        markets = {}
        for ticker, market in self.markets.items():
            own = {name: records.of_ticker(ticker) for name, records in side.items()}
            markets[ticker] = market.replacing_side(own)
        return replace(self, side=side, markets=markets)

    def with_attributes(self, attributes: Attributes) -> Self:
        """With more attributes, each a table that has this universe's dates as its rows."""
        return replace(self, attributes={**self.attributes, **attributes})

    def with_markets(self, change: Callable[[Market], Market]) -> Self:
        """With `change` applied to each instrument, which must keep its dates and its side data."""
        markets = {ticker: change(market) for ticker, market in self.markets.items()}
        return replace(self, markets=markets)

    def of_other_bars(self, bars: Mapping[str, pd.DataFrame]) -> "Universe":
        """A new universe of this kind, name and exchange. Every ticker is a member throughout."""
        universe = Universe.of_bars(bars, None, self.name, self.calendar, self.issued)
        return replace(universe, warnings=())

    def noting(self, findings: Sequence[str] = (), warnings: Sequence[str] = ()) -> Self:
        """With more findings and warnings. A warning is a finding too."""
        return replace(
            self,
            findings=(*warnings, *self.findings, *findings),
            warnings=(*warnings, *self.warnings),
        )

    # Work that is done once.

    def remembering(self) -> Self:
        """A universe that shares the results of `remembered` with all its earlier states."""
        if self._memory and len(self._memory.whole) == len(self):
            return self
        copy = replace(self)
        object.__setattr__(copy, "_memory", _Memory(replace(self)))
        return copy

    def remembered(self, key: str, compute: Callable[["Universe", int], T], since: int = 0) -> T:
        """`compute(universe, since)`, which gives values for the samples from the day `since` on.

        After `remembering`, it is worked out once, on the whole history, and serves each earlier
        state. So it must not read later bars for an earlier sample. It may begin before `since`.
        """
        memory = self._memory
        if memory is None:
            return compute(self, since)
        if memory.key != key or since < memory.since:
            # The old value goes first: a tuner may try many feature sets, and each is large.
            memory.key = memory.value = None
            memory.value = compute(memory.whole, since)
            memory.key = key
            memory.since = since
        value: T = memory.value
        return value

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """What `compute` gives, worked out once for this very state of the universe."""
        if key not in self._worked_out:
            self._worked_out[key] = compute()
        value: T = self._worked_out[key]
        return value

    @cached_property
    def _worked_out(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _latest_state(self) -> dict[pd.Timestamp, "Universe"]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.init}


@dataclass(frozen=True, kw_only=True)
class OneMarket(Universe):
    """A market that stands alone, as a universe of one. Its samples are its bars.

    No ticker is needed to say which instrument is meant. So its tables have no `ticker` column, any
    ticker in another file is taken to be its own, and its market holds all its side data and
    attributes. Data for many stocks is never a `OneMarket`, even if only one of them is left.
    """

    single: ClassVar[bool] = True

    def __post_init__(self) -> None:
        market = self.market
        if market.side is not self.side or market.attributes is not self.attributes:
            market = replace(market, side=self.side, attributes=self.attributes)
            object.__setattr__(self, "markets", dict.fromkeys(self.markets, market))

    def ticker_column(self, instruments: np.ndarray) -> dict[str, pd.Index]:
        return {}

    def matching(self, names: Iterable[str]) -> dict[str, str]:
        return dict.fromkeys(names, self.name)

    def instrument_of(self, name: str) -> int:
        return 0

    def replacing_side(self, side: Mapping[str, Side]) -> Self:
        return replace(self, side=side)

    def of_other_bars(self, bars: Mapping[str, pd.DataFrame]) -> Universe:
        return Universe.of(Market.of(bars[self.name], self.name, self.calendar, self.issued))

    def _markets_known_at(self, time: pd.Timestamp) -> dict[str, Market]:
        # Only the bars are cut, since `__post_init__` hands down the side data as it was known.
        return dict.fromkeys(self.markets, self.market.between(0, self._days_closed_by(time)))


@dataclass
class _Memory:
    """What a universe and its earlier states share: the last value of `Universe.remembered`."""

    whole: Universe
    key: str | None = None
    since: int = 0
    value: Any = None


def _spread(bars: pd.DataFrame, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """`bars.reindex(dates)` for dates that include theirs, in a fifth of the time."""
    values = bars.to_numpy()
    if values.dtype != float:
        return bars.reindex(dates)
    spread = np.full((values.shape[1], len(dates)), np.nan)
    spread[:, dates.values.searchsorted(bars.index.values)] = values.T
    return pd.DataFrame(spread.T, dates, bars.columns, copy=False)


def _membership(
    dates: pd.DatetimeIndex, tickers: list[str], intervals: pd.DataFrame | None
) -> np.ndarray:
    """(days, instruments): whether each day lies in one of the ticker's membership intervals."""
    if intervals is None:
        return np.ones((len(dates), len(tickers)), dtype=bool)
    members = np.zeros((len(dates), len(tickers)), dtype=bool)
    instruments = {ticker: i for i, ticker in enumerate(tickers)}
    midnights = dates.normalize()
    starts, ends = (pd.DatetimeIndex(intervals[name]) for name in ("start", "end"))
    firsts = np.where(starts.isna(), 0, midnights.searchsorted(starts))
    stops = np.where(ends.isna(), len(dates), midnights.searchsorted(ends, "right"))
    for ticker, first, stop in zip(intervals["ticker"].tolist(), firsts, stops, strict=True):
        if ticker in instruments:
            members[first:stop, instruments[ticker]] = True
    return members
