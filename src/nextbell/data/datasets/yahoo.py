"""Daily prices from Yahoo Finance."""

import logging
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.progress import notice, track
from nextbell.core.storable import Ticker
from nextbell.data import calendars
from nextbell.data.datasets.base import Published
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.downloads import DownloadFailed, brief, download_once
from nextbell.data.market import quotes_like
from nextbell.data.quotes import extend
from nextbell.data.readers.intervals import within
from nextbell.data.readers.prices.price_file import AllPrices, PriceFile
from nextbell.data.readers.prices.read import Prices, read_prices
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe

log = logging.getLogger(__name__)

# Each calendar's ticker suffixes, and its indices. Bombay's stands in for the NSE's.
EXCHANGES = {
    "XNYS": "^GSPC ^SPX ^DJI ^DJA ^DJT ^DJU ^IXIC ^NDX ^NYA ^XAX ^RUT ^RUI ^RUA ^OEX ^MID ^SOX "
    "^SP400 ^SP600 ^SP500TR ^W5000 ^VIX",
    "XLON": ".L ^FTSE ^FTMC ^FTAS", "XFRA": ".DE .F ^GDAXI ^MDAXI ^STOXX50E ^STOXX",
    "XPAR": ".PA ^FCHI ^N100", "XAMS": ".AS ^AEX", "XBRU": ".BR ^BFX", "XLIS": ".LS",
    "XMAD": ".MC ^IBEX", "XMIL": ".MI", "XSWX": ".SW ^SSMI", "XWBO": ".VI ^ATX", "XDUB": ".IR",
    "XSTO": ".ST ^OMX", "XOSL": ".OL", "XCSE": ".CO", "XHEL": ".HE", "XWAR": ".WA", "XIST": ".IS",
    "XTKS": ".T ^N225", "XHKG": ".HK ^HSI ^HSCE", "XSHG": ".SS .SZ", "XTAI": ".TW .TWO ^TWII",
    "XBOM": ".NS .BO ^NSEI ^NSEBANK ^BSESN", "XKRX": ".KS .KQ ^KS11 ^KQ11", "XSES": ".SI ^STI",
    "XIDX": ".JK ^JKSE", "XKLS": ".KL ^KLSE", "XBKK": ".BK", "XASX": ".AX ^AXJO ^AORD",
    "XNZE": ".NZ ^NZ50", "XTSE": ".TO .V ^GSPTSE", "BVMF": ".SA ^BVSP", "XMEX": ".MX ^MXX",
    "XJSE": ".JO",
}  # fmt: skip
PAUSES = (2, 8, 30)  # Seconds to wait after each refusal for too many requests.
# yfinance calls a ticker missing when Yahoo's server fails, too.
_SERVER_FAULT = re.compile(r"(?i)status_code|internal|unavailable|time.?out|too many")


class NoSuchTicker(UserError):
    """Yahoo Finance has answered that it has no prices for a ticker."""


class _RateLimited(DownloadFailed):
    """Yahoo Finance has refused a request, since there were too many."""


def calendar_of(ticker: str) -> str | None:
    """The calendar of a Yahoo ticker's exchange; None for a currency, a coin or a future."""
    ticker = ticker.upper()
    if re.fullmatch(r"[A-Z]+(-[A-Z]{1,2})?", ticker):  # BRK-B is a class of shares, BTC-USD a pair.
        return "XNYS"
    mark = ticker[ticker.rfind(".") :] if "." in ticker else ticker
    return next((name for name, marks in EXCHANGES.items() if mark in marks.split()), None)


def download_prices(ticker: str, *, today: bool = False) -> pd.DataFrame:
    """A ticker's whole daily history, adjusted, up to the last day that is over at its exchange.

    The index `Date` holds local days; the columns are `Open`, `High`, `Low`, `Close` and `Volume`.
    `today` keeps today's bar too, which is unfinished until the exchange closes.
    """
    history = _history(ticker)
    if history is None or history.empty or "Close" not in history:
        raise NoSuchTicker(_failure(ticker, "it sent no rows"))
    stamps = pd.DatetimeIndex(history.index)
    days = stamps.tz_localize(None).normalize().rename("Date")
    current = pd.Timestamp.now(stamps.tz or "Etc/GMT+12").tz_localize(None).normalize()
    bars = history.set_axis(days).filter(["Open", "High", "Low", "Close", "Volume"])
    bars = bars[bars["Close"].notna() & (today or days < current)]
    if bars.empty:
        raise UserError(_failure(ticker, "it has no finished bar yet"))
    # Yahoo sometimes adds a live quote to the last day's bar.
    return bars[~bars.index.duplicated()].sort_index()


def _history(ticker: str) -> pd.DataFrame | None:
    """Yahoo's answer. When it limits the rate of requests, it is asked again after each pause."""
    for pause in PAUSES:
        try:
            return _ask(ticker)
        except _RateLimited:
            notice(f"Yahoo Finance limits the rate of requests. Asking again in {pause} s.")
            time.sleep(pause)
    return _ask(ticker)


def _ask(ticker: str) -> pd.DataFrame | None:
    import yfinance
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    hidden = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False  # Otherwise a failure is just an empty frame.
    try:
        return yfinance.Ticker(ticker).history(
            period="max", interval="1d", auto_adjust=True, actions=False
        )
    except Exception as error:  # yfinance lets through whatever its HTTP client and parsers raise.
        message = _failure(ticker, brief(error))
        if isinstance(error, YFRateLimitError):
            raise _RateLimited(message) from error
        if isinstance(error, YFTickerMissingError) and not _SERVER_FAULT.search(str(error)):
            raise NoSuchTicker(message) from error
        raise DownloadFailed(message) from error
    finally:
        yfinance.config.debug.hide_exceptions = hidden


def kept_path(data_dir: Path, name: str) -> Path:
    """Where the prices called `name` are kept: `DATA_DIR/prices/NAME.csv`, on any system."""
    if "/" in name or "\\" in name:
        raise UserError(f"{name!r} cannot name a price file. Use a name without a slash.")
    # Windows allows neither these characters in a file's name, nor the name of a device.
    name = re.sub(r'[<>:"|?*\x00-\x1f]', "_", name)
    name = re.sub(r"(?i)^(CON|PRN|AUX|NUL|COM\d|LPT\d)(?=\.|$)", r"\1_", name)
    return Path(data_dir) / "prices" / f"{name}.csv"


def price_file(
    data_dir: Path,
    name: str,
    ticker: str,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    skip_bad_rows: bool = False,
) -> Path:
    """The kept file of `ticker`. If it is absent, one job downloads it while the others wait.

    A download is kept whole, provided that its rows from `start` to `end` can be read, with
    `skip_bad_rows` as the reader takes it.
    """
    path = kept_path(data_dir, name)
    by_hand = (
        f"Save the daily prices of {ticker} as {path} by hand, or use dataset=sp500_sample, which "
        "works offline."
    )

    def download() -> None:
        log.info("Downloading %s from Yahoo Finance to %s", ticker, path)
        bars = download_prices(ticker)
        read_prices(bars, start=start, end=end, skip_bad_rows=skip_bad_rows)
        write_text(path, bars.to_csv(lineterminator="\n"))

    return download_once(path, download, lambda cause: f"{cause} {by_hand}")


def _failure(ticker: str, cause: str) -> str:
    return (
        f"Yahoo Finance gave no prices for {ticker!r} ({cause}). Check the ticker and the "
        "connection, or try again later."
    )


@dataclass(kw_only=True)
class FromYahoo(Published):
    """What Yahoo Finance's prices have in common, for one ticker or many."""

    settling: ClassVar[pd.Timedelta] = calendars.SETTLING
    gap: ClassVar[pd.Timedelta] = calendars.LONG_WEEKEND

    def read_yahoos(self, prices: Prices, skip_bad_rows: bool = False) -> PriceFile:
        """A download, or its kept file. It is adjusted, but may change between pounds and pence."""
        file = read_prices(
            prices, splits_adjusted=True, skip_bad_rows=skip_bad_rows, **self.reading()
        )
        return self.with_last_quotes(file)

    def with_last_quotes(self, file: PriceFile) -> PriceFile:
        """`file`, with its last two closes marked as the quotes of their days.

        Yahoo adjusts up to its last bar, which may be unfinished. If `end` cuts the bars before
        that one, no quote is known.
        """
        _, end = self.span()
        cut = end is not None and end - file.bars.index[-1] < 2 * calendars.LONG_WEEKEND
        known = np.zeros(len(file.bars), dtype=bool)
        if not cut:
            known[-2:] = True
        quotes = quotes_like(file.bars) if file.quotes is None else file.quotes
        return replace(file, quotes=quotes.assign(known=known))


@dataclass(kw_only=True)
class Yahoo(FromYahoo):
    """A ticker of Yahoo Finance, kept as DATA_DIR/prices/NAME.csv and downloaded when absent.

    Attributes:
        continued_in: The name of a file of later bars in that folder, appended if it is there.
    """

    reaches = (*FromYahoo.reaches, Ticker("ticker", into="name"))

    continued_in: str | None = None

    def __post_init__(self) -> None:
        self.ticker = str(self.ticker)
        self.calendar = self.calendar or calendar_of(self.ticker)

    def read(self, data_dir: Path) -> PriceFile:
        path = price_file(data_dir, str(self.name or self.ticker), str(self.ticker), *self.span())
        rest = path.with_name(f"{self.continued_in}.csv")
        if not self.continued_in or not rest.exists():
            return self.read_yahoos(path)
        prices = read_prices(path, timezone=calendars.zone(self.calendar))
        later = read_prices(rest)
        note = f"Bars after {prices.bars.index[-1]:%Y-%m-%d} come from {rest.name}."
        joined = PriceFile(
            extend(prices.bars, later.bars),
            (*prices.findings, note, *later.findings),
            warnings=(*prices.warnings, *later.warnings),
        )
        return self.with_last_quotes(joined)

    def current(self) -> PriceFile:
        """The publisher's bars as they stand now, with today's unfinished one. Nothing is kept."""
        return self.read_yahoos(download_prices(str(self.ticker), today=True))

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        present = kept_path(data_dir, str(self.name or self.ticker)).is_file()
        if not present:
            return None
        return self.served(data_dir, known.issued)

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        return self.market(self.current(), known.issued)


PATIENCE = 20  # If so many tickers on end are missing, the fault is not theirs.
ASK_AGAIN = 7 * 24 * 3600  # Seconds for which a missing ticker is taken to be missing still.
MISSING = ".missing"  # In the data folder: an empty file for each ticker that Yahoo lacked.
ARRIVED = ".arrived"  # In the data folder: the tickers of a refresh that broke off.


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

        return _read_each(tickers, kept, data_dir)

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The files were saved on different days, so they serve only if all reach `now`."""
        intervals = self._intervals_since(known, data_dir)
        wanted = self.wanted(intervals) or []
        present = [ticker for ticker in wanted if kept_path(data_dir, ticker).is_file()]
        new = [] if intervals is None else intervals["ticker"][intervals["start"] > known.dates[-1]]
        needed = {*matches(wanted, known.tickers), *new}
        if not needed <= set(present):
            return None
        prices = self.read_all(data_dir, present)
        ends = [pd.DatetimeIndex(file.bars.index) for file in prices.files.values()]
        trading = [dates for dates in ends if dates[-1] >= known.dates[-1]]
        if not trading or any(calendars.has_next(own, known.calendar, now) for own in trading):
            return None
        return self.universe(prices, intervals, known.issued)

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """Each ticker's final bars are set aside until all have arrived, in case of a break."""
        aside = Path(data_dir) / ARRIVED

        def fresh(ticker: str) -> PriceFile:
            path = kept_path(aside, ticker)
            if path.is_file():
                prices = self._read(path)
                if not calendars.has_next(pd.DatetimeIndex(prices.bars.index), known.calendar, now):
                    return prices
            if ticker not in known.markets:
                _require_not_missing(data_dir, ticker)
            bars = download_prices(ticker, today=True)
            final = calendars.is_finished(bars.index, known.calendar, now - self.settling)
            finished = bars if final else bars.iloc[:-1]
            with suppress(OSError, UserError):
                write_text(path, finished.to_csv(lineterminator="\n"))
            return self._read(bars)

        intervals = self._intervals_since(known, data_dir)
        prices = _read_each(self.wanted(intervals), fresh, data_dir)
        shutil.rmtree(aside, ignore_errors=True)
        return self.universe(prices, intervals, known.issued)

    def _read(self, prices: Prices) -> PriceFile:
        return self.read_yahoos(prices, skip_bad_rows=True)

    def _intervals_since(self, known: Universe, data_dir: Path) -> pd.DataFrame | None:
        """The membership intervals that reach the run's end. The others need no newer bars."""
        intervals = self.chosen_intervals(self.spells(data_dir))
        return None if intervals is None else within(intervals, known.dates[-1], None)


def _read_each(
    tickers: list[str] | None, read: Callable[[str], PriceFile], data_dir: Path
) -> AllPrices:
    """Only a ticker that Yahoo lacks, or whose prices are unusable, is left out."""
    if tickers is None:
        raise UserError(
            "dataset=yahoo_universe needs dataset.tickers, as in [AAPL,MSFT], or dataset.members."
        )
    files = {}
    left_out = {}
    missing = []
    in_a_row = 0  # The tickers that Yahoo has lacked since the last one that it had.
    try:
        for number, ticker in enumerate(track(tickers, "Reading prices")):
            try:
                files[ticker] = read(ticker)
                in_a_row = 0
            except DownloadFailed as error:
                raise UserError(
                    f"The download stopped after {number:,} of {len(tickers):,} tickers, and the "
                    f"same command will go on from there. {error}"
                ) from error
            except NoSuchTicker as error:
                left_out[ticker] = str(error)
                in_a_row += 1
                missing.append(ticker)
                if in_a_row == PATIENCE:
                    del missing[-PATIENCE:]
                    raise UserError(f"{PATIENCE} tickers on end are missing. {error}") from error
            except UserError as error:
                left_out[ticker] = str(error)
    finally:
        if files:
            _mark_missing(data_dir, missing)
    return AllPrices(files, left_out, ())


def _mark_missing(data_dir: Path, tickers: list[str]) -> None:
    for ticker in tickers:
        with suppress(OSError, UserError):
            write_text(kept_path(Path(data_dir) / MISSING, ticker), "")


def _require_not_missing(data_dir: Path, ticker: str) -> None:
    """An old list has hundreds of delisted tickers, which would use up Yahoo's rate limit."""
    mark = kept_path(Path(data_dir) / MISSING, ticker)
    if mark.exists() and time.time() - mark.stat().st_mtime < ASK_AGAIN:
        raise UserError(
            f"Yahoo Finance had no prices for it this week. To ask again, delete {mark}."
        )
