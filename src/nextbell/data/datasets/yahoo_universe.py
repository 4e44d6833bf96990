"""Many tickers of Yahoo Finance."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.progress import track
from nextbell.data import calendars
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.datasets.yahoo import FromYahoo
from nextbell.data.datasets.yahoo_download import (
    NoAnswer,
    NoSuchTicker,
    calendar_of,
    download_prices,
    kept_path,
    price_file,
)
from nextbell.data.readers.prices.one_ticker import PriceFile, Prices
from nextbell.data.readers.prices.tickers import AllPrices
from nextbell.data.readers.spells import within
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe

PATIENCE = 20  # If so many tickers on end are missing, the fault is not theirs.
ASK_AGAIN = 7 * 24 * 3600  # Seconds for which a missing ticker is taken to be missing still.
MISSING, ARRIVED = ".missing", ".arrived"  # Folders in the data folder.


@dataclass(kw_only=True)
class YahooUniverse(UniverseDataset, FromYahoo):
    """Many stocks from Yahoo Finance: the `tickers`, or else all that `members` names.

    Each is kept as DATA_DIR/prices/TICKER.csv, and downloaded if that is absent. Where the tickers
    share an exchange, that gives the calendar. The parameters are those of `UniverseDataset`.
    """

    name: str | None = "yahoo_universe"

    def __post_init__(self) -> None:
        exchanges = {calendar_of(ticker) for ticker in self.named() or ()}
        if len(exchanges) == 1:
            self.calendar = self.calendar or exchanges.pop()

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        def kept(ticker: str) -> PriceFile:
            if not kept_path(data_dir, ticker).exists():
                _require_not_missing(data_dir, ticker)
            return self._read(price_file(data_dir, ticker, ticker, *self.span(), True))

        return _each(tickers, kept, data_dir)

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The files were saved on different days, so they serve only if all reach `now`."""
        spells = self._spells_since(known, data_dir)
        wanted = self.wanted(spells) or []
        present = [ticker for ticker in wanted if kept_path(data_dir, ticker).is_file()]
        new = [] if spells is None else spells["ticker"][spells["start"] > known.dates[-1]]
        if {*matches(wanted, known.tickers), *new} - {*present}:
            return None
        prices = self.read_all(data_dir, present)
        ends = [pd.DatetimeIndex(file.bars.index) for file in prices.files.values()]
        trading = [dates for dates in ends if dates[-1] >= known.dates[-1]]
        if not trading or any(calendars.has_next(own, known.calendar, now) for own in trading):
            return None
        return self.universe(prices, spells, known.issued)

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """Each ticker's final bars are set aside until all have arrived, in case of a break."""
        aside, in_run = Path(data_dir) / ARRIVED, {*known.tickers}

        def fresh(ticker: str) -> PriceFile:
            if (path := kept_path(aside, ticker)).is_file():
                dates = pd.DatetimeIndex((prices := self._read(path)).bars.index)
                if not calendars.has_next(dates, known.calendar, now):
                    return prices
            if ticker not in in_run:
                _require_not_missing(data_dir, ticker)
            bars = download_prices(ticker, today=True)
            final = calendars.is_finished(bars.index, known.calendar, now - self.settling)
            with suppress(OSError, UserError):
                write_text(path, bars.iloc[: None if final else -1].to_csv(lineterminator="\n"))
            return self._read(bars)

        spells = self._spells_since(known, data_dir)
        prices = _each(self.wanted(spells), fresh, data_dir)
        shutil.rmtree(aside, ignore_errors=True)
        return self.universe(prices, spells, known.issued)

    def _read(self, prices: Prices) -> PriceFile:
        return self.read_yahoos(prices, skip_bad_rows=True)

    def _spells_since(self, known: Universe, data_dir: Path) -> pd.DataFrame | None:
        """Those that left before the run's end need no newer bars."""
        spells = self.chosen_spells(self.spells(data_dir))
        return None if spells is None else within(spells, known.dates[-1], None)


def _each(tickers: list[str] | None, read: Callable[[str], PriceFile], data_dir: Path) -> AllPrices:
    """Only a ticker that Yahoo lacks, or whose prices are unusable, is left out."""
    if tickers is None:
        raise UserError(
            "dataset=yahoo_universe needs dataset.tickers, as in [AAPL,MSFT], or dataset.members."
        )
    files, left_out, missing, on_end = {}, {}, [], 0
    try:
        for number, ticker in enumerate(track(tickers, "Reading prices")):
            try:
                files[ticker], on_end = read(ticker), 0
            except NoAnswer as error:
                raise UserError(
                    f"The download stopped after {number:,} of {len(tickers):,} tickers, and the "
                    f"same command will go on from there. {error}"
                ) from error
            except NoSuchTicker as error:
                left_out[ticker], on_end = str(error), on_end + 1
                missing.append(ticker)
                if on_end == PATIENCE:
                    del missing[-PATIENCE:]
                    raise UserError(f"{PATIENCE} tickers on end are missing. {error}") from error
            except UserError as error:
                left_out[ticker] = str(error)
    finally:
        for ticker in missing if files else ():
            with suppress(OSError, UserError):
                write_text(kept_path(Path(data_dir) / MISSING, ticker), "")
    return AllPrices(files, left_out, ())


def _require_not_missing(data_dir: Path, ticker: str) -> None:
    """An old list has hundreds of delisted tickers, which would use up Yahoo's rate limit."""
    mark = kept_path(Path(data_dir) / MISSING, ticker)
    if mark.exists() and time.time() - mark.stat().st_mtime < ASK_AGAIN:
        raise UserError(
            f"Yahoo Finance had no prices for it this week. To ask again, delete {mark}."
        )
