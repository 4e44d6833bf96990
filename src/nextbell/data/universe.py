"""Many markets on one clock, with membership by date."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.attributes import Attributes, for_tickers, reserved_name
from nextbell.data.market import Market
from nextbell.data.quotes import QUOTED_CLOSE, is_volume_adjusted
from nextbell.data.side import Side

T = TypeVar("T")
SMALL = 1_000_000  # Days times instruments, below which the aligned markets are kept.
NO_MEMBERSHIP = (
    "No membership by date was given, so every stock counts as a member throughout. A list that "
    "was chosen today leaves out the stocks that failed, and flatters the past. "
    "Set dataset.members."
)


@dataclass(frozen=True)
class Universe:
    """Instruments that are forecast together. A single market is a universe of one.

    A *day* is a position on the clock. A *sample* is a member that has a bar on a day. Samples are
    numbered by day and then by ticker, so the samples of an earlier state of the universe keep
    their numbers, and those of a single market are its rows.

    Attributes:
        clock: The dates of all instruments, with their close and issue times and the side data.
        markets: Each instrument's own bars, by ticker in sorted order, without filler rows.
        members: (days, instruments), true where the instrument is a member.
        single: Whether this stands for one market, whose tables then have no `ticker` column.
        with_suspended: Whether a member is a sample on its days without a bar too. No model can
            forecast those, but another tool may have.
        quoted_levels: Whether formulas see each day's history at the level of that day's quote.
            Bundles before format 4 saw the level of their bars.
    """

    clock: Market
    markets: Mapping[str, Market]
    members: np.ndarray = field(repr=False)
    single: bool = False
    with_suspended: bool = False
    quoted_levels: bool = True
    # Not an argument, so that `replace` drops it: a changed universe must compute afresh.
    _memory: "_Memory | None" = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, market: "Market | Universe") -> "Universe":
        """A universe as it is, and a market as a universe of one."""
        if isinstance(market, Universe):
            return market
        return cls(market, {market.name: market}, np.ones((len(market), 1), dtype=bool), True)

    @classmethod
    def of_bars(
        cls,
        bars: Mapping[str, pd.DataFrame],
        spells: pd.DataFrame | None = None,
        name: str = "universe",
        calendar: str | None = None,
        issued: str = "close",
        findings: tuple[str, ...] = (),
        warnings: tuple[str, ...] = (),
    ) -> Self:
        """Put each ticker's clean bars on one clock, which has every date that any of them has.

        `spells` has the columns `ticker`, `start` and `end`, inclusive, and NaT for an open end.
        Without it every ticker is a member throughout, and the universe warns of that.
        """
        if not bars:
            raise UserError(f"{name} has no ticker with any bars.")
        tickers = sorted(bars)
        stamps = pd.unique(np.concatenate([bars[ticker].index.to_numpy() for ticker in tickers]))
        dates = pd.DatetimeIndex(np.sort(stamps), name="date").as_unit("ns")
        clock = replace(
            Market.of(pd.DataFrame(index=dates), name, calendar, issued, findings),
            warnings=warnings if spells is not None else (NO_MEMBERSHIP, *warnings),
        )
        markets = {}
        for ticker in tickers:
            days = dates.get_indexer(bars[ticker].index)
            closes, issues = clock.closes[days], clock.issues[days]
            markets[ticker] = Market(ticker, bars[ticker], closes, issues, calendar, issued)
        return cls(clock, markets, _membership(dates, tickers, spells))

    def __len__(self) -> int:
        """The number of days."""
        return len(self.clock)

    @property
    def name(self) -> str:
        """The data's name in reports."""
        return self.clock.name

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The clock's dates. A *day* is a position among them."""
        return self.clock.dates

    @property
    def closes(self) -> pd.DatetimeIndex:
        """When each day's bar closes."""
        return self.clock.closes

    @property
    def issues(self) -> pd.DatetimeIndex:
        """When each day's forecast is issued."""
        return self.clock.issues

    @property
    def calendar(self) -> str | None:
        """The exchange's calendar, such as `XNYS`; None if it is unknown."""
        return self.clock.calendar

    @property
    def issued(self) -> str:
        """The clock's setting of `issued`, as for a `Market`."""
        return self.clock.issued

    @property
    def side(self) -> Mapping[str, Side]:
        """The side data on the clock, by name."""
        return self.clock.side

    @property
    def attributes(self) -> Attributes:
        """The attributes' tables by name, as they are stored. `attribute` gives one in full."""
        return self.clock.attributes

    @property
    def findings(self) -> tuple[str, ...]:
        """Sentences on how the data was read."""
        return self.clock.findings

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences on the data that bear on a result."""
        return self.clock.warnings

    @property
    def tickers(self) -> list[str]:
        """Every instrument's ticker, in the order of `markets`."""
        return list(self.markets)

    @property
    def symbols(self) -> list[str]:
        """`tickers`, with a single market under its ticker at the exchange, if that is known."""
        return [market.symbol or ticker for ticker, market in self.markets.items()]

    def dates_ahead(self, days: np.ndarray, bars: int) -> pd.DatetimeIndex:
        """The date `bars` days after each of `days`; past the last one, by the calendar."""
        return self.clock.dates_ahead(days, bars)

    def known_at(self, time: pd.Timestamp) -> "Universe":
        """The universe as it stood at `time`. An instrument that was not yet listed has no bars."""
        if latest := self._latest_state.get(time):  # A fold asks for its past several times.
            return latest
        clock = self.clock.known_at(time)
        markets = {
            ticker: clock if self.single else market.known_at(time)
            for ticker, market in self.markets.items()
        }
        past = replace(self, clock=clock, markets=markets, members=self.members[: len(clock)])
        object.__setattr__(past, "_memory", self._memory)
        self._latest_state.clear()
        self._latest_state[time] = past
        return past

    def with_side(self, side: Mapping[str, Side]) -> Self:
        """With more side data. Records that name a ticker go to that instrument alone."""
        if not side:
            return self
        if self.single:
            market = self.clock.with_side(side)
            return replace(self, clock=market, markets={market.name: market})
        clock = self.clock.with_side(side)
        markets = {
            ticker: replace(market, side={k: v.of_ticker(ticker) for k, v in clock.side.items()})
            for ticker, market in self.markets.items()
        }
        return replace(self, clock=clock, markets=markets)

    @cached_property
    def bar_days(self) -> list[np.ndarray]:
        """For each instrument, the day of each of its bars."""
        dates = self.dates.to_numpy()
        return [
            dates.searchsorted(market.bars.index.to_numpy()) for market in self.markets.values()
        ]

    @cached_property
    def grid(self) -> np.ndarray:
        """(days, instruments): each sample's number, and -1 where there is no sample."""
        present = np.full_like(self.members, self.with_suspended)
        for instrument, days in enumerate(self.bar_days):
            present[days, instrument] = True
        present &= self.members
        numbers = present.cumsum(dtype=np.int32).reshape(present.shape) - 1
        return np.where(present, numbers, np.int32(-1))

    @cached_property
    def sample_days(self) -> np.ndarray:
        """Each sample's day, in ascending order."""
        return np.nonzero(self.grid >= 0)[0].astype(np.int32)

    @cached_property
    def sample_instruments(self) -> np.ndarray:
        """Each sample's instrument, as a position in `tickers`."""
        return np.nonzero(self.grid >= 0)[1].astype(np.int32)

    def samples_on(self, days: np.ndarray) -> np.ndarray:
        """The numbers of the samples on `days`, in the order of `days`."""
        numbers = self.grid[days].ravel()
        return numbers[numbers >= 0].astype(int)

    def first_sample(self, day: int) -> int:
        """The number of the first sample on `day` or later."""
        return int(self.sample_days.searchsorted(day))

    def table(self, column: str) -> pd.DataFrame:
        """One column of the bars with a row a day and a column a ticker; NaN without a bar."""

        def gathered() -> np.ndarray:
            values = np.full(self.members.shape, np.nan)
            for i, market in enumerate(self.markets.values()):
                if column in market.bars:
                    values[self.bar_days[i], i] = market.bars[column].to_numpy(float)
            return values

        values = self.once("closes", gathered).copy() if column == "close" else gathered()
        return pd.DataFrame(values, self.dates, self.tickers, copy=False)

    def attribute(self, name: str) -> pd.DataFrame | None:
        """What was known of `name` at each day's close, with a row a day and a column a ticker.

        Numbers are floats, classes such as a sector are text, and what is unknown is NaN. It is
        None if the data has no such attribute.
        """
        table = self.attributes.get(name, self.attributes.get(reserved_name(name)))
        return None if table is None else for_tickers(table, self.tickers)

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
        ratios = (self._of_quotes("close") if closes is None else closes) / self.table("close")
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
        if (closes := self._given_closes()) is not None:
            ratios = pd.DataFrame(closes / self._of_quotes("close")).ffill().fillna(1.0).to_numpy()
            for i in range(len(self.markets)):
                if is_volume_adjusted(volumes[:, i], ratios[:, i]):
                    volumes[:, i] /= ratios[:, i]
        return volumes

    def _given_closes(self) -> np.ndarray | None:
        """(days, instruments): the attribute of quoted closes, if there is one."""
        if (table := self.attribute(QUOTED_CLOSE)) is None:
            return None
        if table.to_numpy().dtype == object:
            raise UserError(f"The attribute {QUOTED_CLOSE} must hold numbers, such as 11.37.")
        return np.asarray(table.where(table > 0), dtype=float)

    def _of_quotes(self, column: str) -> np.ndarray:
        """(days, instruments): one column of each market's quotes; NaN where it has none."""
        values = np.full(self.members.shape, np.nan)
        for i, market in enumerate(self.markets.values()):
            if column == "known" and market.quotes is None:
                values[self.bar_days[i], i] = 1
            elif column in (table := market.bars if market.quotes is None else market.quotes):
                values[self.bar_days[i], i] = table[column].reindex(market.bars.index)
        return values

    def with_attributes(self, attributes: Attributes) -> Self:
        """With more attributes, each a table that has this universe's dates as its rows."""
        return self.with_clock(replace(self.clock, attributes={**self.attributes, **attributes}))

    def noting(self, findings: Sequence[str] = (), warnings: Sequence[str] = ()) -> Self:
        """With more findings and warnings. A warning is a finding too."""
        findings = (*warnings, *self.findings, *findings)
        clock = replace(self.clock, findings=findings, warnings=(*warnings, *self.warnings))
        return self.with_clock(clock)

    def aligned(self, ticker: str) -> Market:
        """One instrument with a row for every day of the clock, NaN where it has no bar."""
        market = self.markets[ticker]
        if len(market) == len(self):
            return market

        def filled() -> Market:
            bars = market.bars.reindex(self.dates)
            return replace(market, bars=bars, closes=self.closes, issues=self.issues)

        return self.once(f"aligned {ticker}", filled) if self.members.size < SMALL else filled()

    def with_markets(self, change: Callable[[Market], Market]) -> Self:
        """With `change` applied to each instrument, which must keep its dates."""
        markets = {ticker: change(market) for ticker, market in self.markets.items()}
        clock = next(iter(markets.values())) if self.single else self.clock
        return replace(self, clock=clock, markets=markets)

    def with_clock(self, clock: Market) -> Self:
        """With a clock that differs only in its findings, warnings or attributes."""
        markets = {clock.name: clock} if self.single else self.markets
        return replace(self, clock=clock, markets=markets)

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
        if (memory := self._memory) is None:
            return compute(self, since)
        if memory.key != key or since < memory.since:
            memory.key = memory.value = (
                None  # A tuner may try many feature sets, and each is large.
            )
            memory.value, memory.key, memory.since = compute(memory.whole, since), key, since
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


@dataclass
class _Memory:
    """What a universe and its earlier states share."""

    whole: Universe
    key: str | None = None
    since: int = 0
    value: Any = None


def _membership(
    dates: pd.DatetimeIndex, tickers: list[str], spells: pd.DataFrame | None
) -> np.ndarray:
    members = np.full((len(dates), len(tickers)), spells is None)
    if spells is None:
        return members
    columns, days = {ticker: i for i, ticker in enumerate(tickers)}, dates.normalize()
    for ticker, start, end in spells[["ticker", "start", "end"]].itertuples(index=False):
        if ticker in columns:
            first = 0 if pd.isna(start) else days.searchsorted(start)
            stop = len(days) if pd.isna(end) else days.searchsorted(end, "right")
            members[first:stop, columns[ticker]] = True
    return members
