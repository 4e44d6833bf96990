"""The dataset's contract."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import OwnFile, Reach, Storable
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.readers.prices import PriceFile, prices_from_frame, read_prices
from nextbell.readers.table import Reading
from nextbell.sources.attributes import with_files
from nextbell.sources.splice import Scale


@dataclass(kw_only=True)
class Dataset(Storable):
    """A source of bars: it reads them for a run, and again for each live forecast.

    A subclass for one instrument needs only `read`. One for many instruments overrides `served`
    and `load_from`, and gives a `Universe`.

    Attributes:
        name: What reports call the instrument. The default is the ticker.
        start: The first day of the run, as YYYY-MM-DD.
        end: Its last day. Live forecasts go on past it.
        calendar: The exchange's name in exchange-calendars, such as XNYS.
        region: Picks the side series that describe the market.
        ticker: The instrument's symbol at the source.
        attributes: Files of `ticker`, a date and any columns, such as a sector or a market value. A
            value holds from its date until the ticker's next row.
        attributes_date_format: The form of their dates, if they could be read two ways.
        attributes_decimal: Their decimal mark, if their numbers could be read two ways.
        attributes_sheet: Their sheet, if they are workbooks with several.
        attributes_encoding: Their encoding, if they are text in an unusual one.
        live: Whether the source gains new bars. If so, `predict` reads it again, and refuses to
            forecast once a bar is overdue.
        simulated: Whether no bar is still trading, whatever its date.
        settling: How long after the close the source may still change a bar.

    Example:
        >>> @dataclass(kw_only=True)
        ... class Warehouse(Dataset):
        ...     def read(self, data_dir):
        ...         return self.read_frame(pd.read_sql(f"SELECT * FROM {self.ticker}", "sqlite:///db"))
    """

    live: ClassVar[bool] = True
    simulated: ClassVar[bool] = False
    settling: ClassVar[pd.Timedelta] = pd.Timedelta(0)
    reaches: ClassVar[tuple[Reach, ...]] = (OwnFile("attributes"),)

    name: str | None = None
    start: Any = None
    end: Any = None
    calendar: str | None = None
    region: str = "us"
    ticker: str | None = None
    attributes: list[str] | None = None
    attributes_date_format: str | None = None
    attributes_decimal: str | None = None
    attributes_sheet: str | None = None
    attributes_encoding: str | None = None
    _as_quoted: bool = field(default=False, init=False, repr=False, compare=False)

    def read(self, data_dir: Path) -> PriceFile:
        """The source's bars for one instrument. Those outside `start` and `end` may be left out."""
        raise NotImplementedError

    def served(self, data_dir: Path, issued: str = "close") -> Market | Universe:
        """The bars from `start` to `end` as the source has them, with any unfinished one."""
        return self.market(self.read(data_dir), issued)

    def load(self, data_dir: Path, issued: str = "close") -> Market | Universe:
        """The bars that a run trains and tests on: those served, less one that is still open."""
        served, now = self.served(data_dir, issued), pd.Timestamp.now("UTC")
        trading = len(served) > 1 and calendars.is_trading(served.dates, served.calendar, now)
        if trading and not self.simulated:
            served = served.known_at(served.issues[-2])
        return self.attributed(Universe.of(served), data_dir).source

    def attributed(self, universe: Universe, data_dir: Path) -> Universe:
        """`universe` with this dataset's attributes, as their files stand now."""
        files = [self.attributes] if isinstance(self.attributes, str) else self.attributes or []
        return with_files(universe, map(Path, map(str, files)), self.reading_of("attributes_"))

    def reading_of(self, prefix: str = "") -> Reading:
        """The settings that start with `prefix` and settle what a file leaves open."""
        keys = "sheet", "encoding", "date_format", "decimal"
        return Reading(f"dataset.{prefix}", *(getattr(self, prefix + key, None) for key in keys))

    def load_from(
        self, prices: Path | pd.DataFrame, issued: str = "close", data_dir: Path | None = None
    ) -> Market | Universe:
        """The bars of a file or a table that the user gives in place of the source.

        `data_dir` is for what else the dataset reads, such as a universe's members.
        """
        read = (
            self.read_frame(prices) if isinstance(prices, pd.DataFrame) else self.read_file(prices)
        )
        return self.given(Universe.of(self.market(read, issued)), data_dir).source

    def given(self, universe: Universe, data_dir: Path | None) -> Universe:
        """Bars that the user gave, with their attributes. A live forecast adds those by itself."""
        data_dir = data_dir or default_data_dir()
        return universe if self._as_quoted else self.attributed(universe, data_dir)

    def latest(
        self, known: Market | Universe, data_dir: Path, now: pd.Timestamp
    ) -> Market | Universe:
        """The source's bars at the time `now`, for a live forecast from a run that has `known`.

        They may be at another scale than `known`, begin later, and end with an unfinished bar: the
        caller joins the two.
        """
        return self.unended().served(data_dir, known.issued) if self.live else known

    def due(self, market: Market | Universe) -> pd.Timestamp:
        """The time (UTC) by which the source should have the bar after the last of `market`."""
        return calendars.next_due(market.dates, market.calendar)

    def unended(self) -> Self:
        """The same dataset for a live forecast: without its `end`, and at the last quoted price.

        Where the reader has undone a split, its latest bars are at the scale of the earlier ones.
        """
        dataset = replace(self, end=None)
        dataset._as_quoted = True
        return dataset

    def span(self) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        """`start` and `end` as dates."""
        start = None if self.start is None else parse_date(self.start, "dataset.start")
        end = None if self.end is None else parse_date(self.end, "dataset.end")
        return start, end

    def read_file(self, path: Path) -> PriceFile:
        """A price file, read with this dataset's ticker, time zone and span."""
        (start, end), zone = self.span(), calendars.zone(self.calendar)
        return read_prices(path, ticker=self._symbol(), timezone=zone, start=start, end=end)

    def read_frame(self, frame: pd.DataFrame) -> PriceFile:
        """A table of prices, read by the same rules as a price file."""
        (start, end), zone = self.span(), calendars.zone(self.calendar)
        return prices_from_frame(frame, ticker=self._symbol(), timezone=zone, start=start, end=end)

    def market(self, prices: PriceFile, issued: str = "close") -> Market:
        """The bars of `prices` from `start` to `end`, on the clock of `calendar`."""
        name = str(self.name or self.ticker or "prices")
        dates, (start, end) = pd.DatetimeIndex(prices.bars.index), self.span()
        wanted = np.ones(len(dates), dtype=bool)
        if start is not None:
            wanted &= dates >= start
        if end is not None:
            wanted &= dates.normalize() <= end
        bars = prices.bars[wanted].dropna(axis="columns", how="all")
        if bars.empty:
            raise UserError(
                f"{name} has no bars between dataset.start={self.start} and dataset.end={self.end}:"
                f" its bars run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}."
            )
        # A few newer bars, given for a live forecast, may well close at one price.
        if len(bars) > 5 and bars["close"].nunique() == 1:
            raise UserError(
                f"The close of {name} is constant at {bars['close'].iloc[0]:g}, so there is nothing"
                " to forecast. Check the file and its columns with `nextbell inspect`."
            )
        if self._as_quoted and prices.plain_close is not None:
            quoted = prices.plain_close.get(bars.index[-1], np.nan) / bars["close"].iloc[-1]
            bars = Scale(quoted, 1 / quoted).applied_to(bars) if quoted > 0 else bars
        market = Market.of(bars, name, self.calendar, issued, prices.findings)
        quotes = () if self._as_quoted else prices.quotes
        return replace(market, warnings=prices.warnings, quotes=quotes)

    def _symbol(self) -> str | None:
        return None if self.ticker is None else str(self.ticker)  # YAML reads 7203 as a number.


def default_data_dir() -> Path:
    """The folder of prices and side data: NEXTBELL_DATA, or else `data`."""
    return Path(os.environ.get("NEXTBELL_DATA") or "data")


def parse_date(value: Any, key: str) -> pd.Timestamp:
    """The date that the setting `key` holds. Only year-first forms, which cannot be misread."""
    try:
        date = pd.to_datetime(str(value), format="ISO8601").tz_localize(None)
    except pd.errors.OutOfBoundsDatetime:
        date = pd.Timestamp.max
    except ValueError:
        date = pd.NaT
    if pd.isna(date):
        raise UserError(f"{key}={value} is not a date. Write it as YYYY-MM-DD.")
    if not calendars.FIRST_YEAR <= date.year <= calendars.LAST_YEAR:
        raise UserError(
            f"{key}={value} is out of range. Give a date in the years {calendars.FIRST_YEAR} to "
            f"{calendars.LAST_YEAR}."
        )
    return date
