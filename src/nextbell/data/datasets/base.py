"""The dataset's contract, and the steps by which any source's bars are loaded.

`read` gives the source's bars. `served` cuts them to the span and puts them on a clock. `load` adds
the attributes, and sets each stock's bars to the level of its first quote.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.core.storable import OwnFile, Reach, Storable
from nextbell.data import calendars
from nextbell.data.datasets.attributes import with_files
from nextbell.data.datasets.quotes import at_first_quotes, checked_by_ticks, scaled_with_hindsight
from nextbell.data.market import Market
from nextbell.data.readers.prices.price_file import PriceFile
from nextbell.data.readers.prices.read import Prices, read_prices
from nextbell.data.readers.table import Reading
from nextbell.data.universe import Universe

LONGEST_BAR = pd.Timedelta(days=32)


@dataclass(kw_only=True)
class Dataset(Storable):
    """A source of bars: it reads them for a run, and again for each live forecast.

    It gives a `Universe`, whether of one instrument or of many. A subclass for one needs only
    `read`, and `UniverseDataset` is the base for many.

    An attribute is known at the latest of these times in its row, of which it needs one of the
    first three:

    - the close of its `date` or `start`, or of a date in the file's title;
    - a day after it was `announced`, filed or restated, or after a `time` such as `amc`;
    - the day after a month, quarter or year that it is stamped with, as `2019Q1` or from `start` to
      `end`;
    - the close at the end of its `period`.

    It holds until its row's `end`, if it has one. An older period never replaces a newer one, and
    other rows of one ticker and time must agree. A row for each `item` with its `value` gives an
    attribute for each. A stock that is off the next list of weights has none, and a quote holds for
    its day only. A file without tickers concerns every stock. Text, and codes such as
    `sector_code`, are classes. `Universe.attribute("roe")` gives a table of dates by tickers.

    Attributes:
        name: What reports call the instrument. The default is the ticker.
        start: The first day of the run, as YYYY-MM-DD.
        end: Its last day. Live forecasts go on past it.
        calendar: The exchange's name in exchange-calendars, such as XNYS.
        region: Picks the side series that describe the market.
        ticker: The instrument's symbol at the source.
        attributes: Files of `ticker`, a date and any columns, such as a sector or a market value. A
            value holds from its date until the ticker's next row.
        attributes_columns: Their names for columns that are not recognised, by role, such as
            `{announced: Stichtag}`.
        attributes_where: Their rows to keep, such as `{index_code: 000300.SH}`.
        attributes_date_format: The form of their dates, if they could be read two ways.
        attributes_decimal: Their decimal mark, if their numbers could be read two ways.
        attributes_sheet: Their sheet, if they are workbooks with several.
        attributes_encoding: Their encoding, if they are text in an unusual one.
        live: Whether the source gains new bars. If so, `predict` reads it again, and refuses to
            forecast once a bar is overdue.
        simulated: Whether no bar is still trading, whatever its date.
        settling: How long after the close the source may still change a bar.

    Example:
        >>> class Warehouse(nextbell.Dataset):
        ...     def read(self, data_dir):
        ...         return self.read_frame(prices)  # Or a table from `pd.read_sql`.
        >>> universe = Warehouse(ticker="ACME").load(data_dir=".")
        >>> universe.tickers, len(universe)
        (['ACME'], 400)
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
    attributes_columns: dict[str, str] | None = None
    attributes_where: dict[str, Any] | None = None
    attributes_date_format: str | None = None
    attributes_decimal: str | None = None
    attributes_sheet: str | None = None
    attributes_encoding: str | None = None

    def read(self, data_dir: Path) -> PriceFile:
        """The source's bars for one instrument. Those outside `start` and `end` may be left out."""
        raise NotImplementedError

    def read_frame(self, frame: Prices) -> PriceFile:
        """One instrument's bars in a DataFrame or a file, read with this dataset's settings."""
        return read_prices(frame, ticker=self._ticker_text(), **self.reading())

    def served(
        self, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        """The bars from `start` to `end` as the source has them, or as they are `given`."""
        prices = self.read(data_dir) if given is None else self.read_frame(given)
        return self.market(prices, issued)

    def load(self, data_dir: Path, issued: str = "close") -> Universe:
        """The bars that a run trains and tests on: those served, less one that is still open."""
        served = self.served(data_dir, issued)
        if self.is_trading(served):
            served = served.known_at(served.issues[-2])
        return self.completed(served, data_dir)

    def load_from(
        self, prices: Prices, issued: str = "close", data_dir: Path | None = None
    ) -> Universe:
        """The bars of a file or a table that the user gives in place of the source.

        `data_dir` is for what else the dataset reads, such as a universe's members.
        """
        data_dir = data_dir or default_data_dir()
        return self.completed(self.served(data_dir, issued, prices), data_dir)

    def completed(self, served: Universe, data_dir: Path) -> Universe:
        """`served` with its attributes, and each stock's bars at the level of its first quote."""
        return at_first_quotes(self.attributed(served, data_dir))

    def is_trading(self, served: Universe) -> bool:
        """Whether the last bar of `served` is still open now."""
        if self.simulated or len(served) < 2:
            return False
        return calendars.is_trading(served.dates, served.calendar, pd.Timestamp.now("UTC"))

    def files_read(self, data_dir: Path) -> list[Path]:
        """Every file that `load` reads, by which the cache knows its data; none if it is not kept.

        Only nextbell's own datasets are asked.
        """
        return []

    def attributed(self, universe: Universe, data_dir: Path) -> Universe:
        """`universe` with this dataset's attributes, as their files stand now."""
        return with_files(universe, self.attribute_files(), self.reading_of("attributes_"))

    def attribute_files(self) -> list[Path]:
        """`attributes` as a list of paths."""
        files = [self.attributes] if isinstance(self.attributes, str) else self.attributes or []
        return [Path(str(file)) for file in files]

    def reading(self) -> dict[str, Any]:
        """The options with which prices are read: fields of `PriceReading`."""
        start, end = self.span()
        return {"timezone": calendars.zone(self.calendar), "start": start, "end": end}

    def reading_of(self, prefix: str) -> Reading:
        """The settings that start with `prefix` and settle what another file leaves open."""
        keys = "sheet", "encoding", "date_format", "decimal", "columns", "where"
        return Reading(f"dataset.{prefix}", *(getattr(self, prefix + key, None) for key in keys))

    def latest(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The source's bars at the time `now`, for a live forecast from a run that has `known`.

        They may be at another scale than `known`, begin later, and end with an unfinished bar: the
        caller joins the two.
        """
        if not self.live:
            return known
        return self.unended().continuing(known, data_dir, known.issued)

    def continuing(
        self, known: Universe, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        """As `served`, but bars that `known` has already may be left out."""
        return self.served(data_dir, issued, given)

    def due(self, known: Universe) -> pd.Timestamp:
        """The time (UTC) by which the source should have the bar after the last of `known`."""
        return calendars.next_due(known.dates, known.calendar)

    def unended(self) -> Self:
        """The same dataset for a live forecast: without its `end`."""
        return replace(self, end=None)

    def span(self) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        """`start` and `end` as dates."""
        start = None if self.start is None else parse_date(self.start, "dataset.start")
        end = None if self.end is None else parse_date(self.end, "dataset.end")
        return start, end

    def usable(self, files: Mapping[str, PriceFile]) -> dict[str, PriceFile]:
        """Each instrument's finished bars from `start` to `end`. One that has none is absent."""
        start, end = self.span()
        usable = {}
        # By the last date and the time of saving, which most files of a universe share.
        was_trading: dict[tuple[pd.Timestamp, pd.Timestamp], bool] = {}
        for ticker, file in files.items():
            dates = pd.DatetimeIndex(file.bars.index)
            first = dates.searchsorted(start) if start else 0
            stop = dates.searchsorted(end.normalize() + calendars.DAY) if end else len(dates)
            last = dates[-1]
            saved = file.saved
            if self.calendar and saved and saved.tz_localize(None) - last < LONGEST_BAR:
                if (last, saved) not in was_trading:
                    was_trading[last, saved] = calendars.is_trading(dates, self.calendar, saved)
                if was_trading[last, saved] and stop == len(dates):
                    note = (
                        f"Left out the bar of {last:%Y-%m-%d}: the file was saved before it closed."
                    )
                    file = replace(file, findings=(*file.findings, note))
                    stop -= 1
            if first < stop:
                usable[ticker] = replace(file, bars=file.bars.iloc[first:stop])
        return checked_by_ticks(usable)

    def market(self, prices: PriceFile, issued: str = "close") -> Universe:
        """One instrument's usable bars, on the clock of `calendar`."""
        name = str(self.name or self.ticker or "prices")
        files = self.usable({name: prices})
        if not files:
            dates = prices.bars.index
            raise UserError(
                f"{name} has no finished bars between dataset.start={self.start} and dataset.end="
                f"{self.end}: its bars run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}."
            )
        prices = files[name]
        bars = prices.bars.dropna(axis="columns", how="all")
        # A few newer bars, given for a live forecast, may well close at one price.
        if len(bars) > 5 and bars["close"].nunique() == 1:
            raise UserError(
                f"The close of {name} is constant at {bars['close'].iloc[0]:g}, so there is nothing"
                " to forecast. Check the file and its columns with `nextbell inspect`."
            )
        symbol = prices.ticker or self._ticker_text()
        market = Market.of(bars, name, self.calendar, issued)
        universe = Universe.of(replace(market, quotes=prices.quotes, symbol=symbol))
        universe = replace(universe, findings=prices.findings, warnings=prices.warnings)
        return universe.noting(warnings=scaled_with_hindsight([bars]))

    def _ticker_text(self) -> str | None:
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


@dataclass(kw_only=True)
class Published(Dataset):
    """Prices that are downloaded once and kept. A subclass writes `kept` and `download`.

    Attributes:
        delay: How much later than others the publisher has a day's bars.
        gap: For how long it may answer without a bar, since it lacks some sessions for good.
    """

    delay: ClassVar[pd.Timedelta] = pd.Timedelta(0)
    gap: ClassVar[pd.Timedelta] = pd.Timedelta(0)

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The kept copy, if it can stand in for a download at `now`. It fetches nothing."""
        raise NotImplementedError

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The publisher's members and bars that continue `known`. The kept copy stays as it is."""
        raise NotImplementedError

    def latest(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The first that is current of the run's bars, the kept copy and a download."""
        if not calendars.has_next(known.dates, known.calendar, now):
            return known
        unended = self.unended()
        kept = unended.kept(known, data_dir, now)
        at_hand = known
        if kept and kept.dates[-1] > known.dates[-1]:
            at_hand = kept
        if not calendars.has_next(at_hand.dates, known.calendar, now):
            return at_hand
        try:
            return unended.download(known, data_dir, now)
        except UserError as error:
            if self.due(at_hand) - self.gap <= now:
                missing = calendars.missing_bar(at_hand.dates, known.calendar)
                raise UserError(f"{missing} {error}") from error
            notice(f"Not refreshed: {error}")
            return at_hand

    def due(self, known: Universe) -> pd.Timestamp:
        return super().due(known) + self.delay + self.gap
