"""Many tickers of Yahoo Finance."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import track
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.readers.prices import PriceFile, prices_from_frame, read_prices
from nextbell.readers.tickers import AllPrices
from nextbell.sources.download import calendar_of, download_prices, kept_path, price_file
from nextbell.sources.universes.members import within
from nextbell.sources.universes.published import PublishedUniverse

PATIENCE = 20  # If so many tickers fail before any succeeds, the fault is not theirs.


@dataclass(kw_only=True)
class YahooUniverse(PublishedUniverse):
    """Many stocks from Yahoo Finance: the `tickers`, or else all that `members` names.

    Each is kept as DATA_DIR/prices/TICKER.csv, and downloaded if that is absent. Where the tickers
    share an exchange, that gives the calendar. The parameters are those of `UniverseDataset`.

    Attributes:
        settling: How long after the close a day's bars are expected.
    """

    settling: ClassVar[pd.Timedelta] = calendars.SETTLING

    name: str | None = "yahoo_universe"

    def __post_init__(self) -> None:
        exchanges = {calendar_of(ticker) for ticker in self.named() or ()}
        if len(exchanges) == 1:
            self.calendar = self.calendar or exchanges.pop()

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        def kept(ticker: str) -> PriceFile:
            path = price_file(data_dir, ticker, ticker, *self.span(), skip_bad_rows=True)
            return read_prices(path, skip_bad_rows=True, **self.reading())

        return _each(tickers, kept)

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The files were saved on different days, so they serve only if all reach `now`."""
        spells = self._spells_since(known, data_dir)
        paths = {ticker: kept_path(data_dir, ticker) for ticker in self.wanted(spells) or ()}
        prices = self.read_all(data_dir, [key for key, path in paths.items() if path.is_file()])
        ends = [pd.DatetimeIndex(file.bars.index) for file in prices.files.values()]
        trading = [dates for dates in ends if dates[-1] >= known.dates[-1]]
        if not trading or any(calendars.has_next(own, known.calendar, now) for own in trading):
            return None
        return self.universe(prices, spells, known.issued)

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        def fresh(ticker: str) -> PriceFile:
            frame = download_prices(ticker, today=True)
            return prices_from_frame(frame, skip_bad_rows=True, **self.reading())

        spells = self._spells_since(known, data_dir)
        return self.universe(_each(self.wanted(spells), fresh), spells, known.issued)

    def _spells_since(self, known: Universe, data_dir: Path) -> pd.DataFrame | None:
        """Those that left before the run's end need no newer bars."""
        spells = self.chosen_spells(self.spells(data_dir))
        return None if spells is None else within(spells, known.dates[-1], None)

    def due(self, market: Market | Universe) -> pd.Timestamp:
        """Yahoo lacks some sessions for good, so it may answer without a bar for a few days."""
        return super().due(market) + calendars.LONG_WEEKEND


def _each(tickers: list[str] | None, read: Callable[[str], PriceFile]) -> AllPrices:
    if tickers is None:
        raise UserError(
            "dataset=yahoo_universe needs dataset.tickers, as in [AAPL,MSFT], or dataset.members."
        )
    files, left_out = {}, {}
    for ticker in track(tickers, "Reading prices"):
        try:
            files[ticker] = read(ticker)
        except UserError as error:
            left_out[ticker] = str(error)
        if not files and len(left_out) == PATIENCE:
            break
    return AllPrices(files, left_out, ())
