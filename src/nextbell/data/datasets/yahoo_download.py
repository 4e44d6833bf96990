"""Daily prices from Yahoo Finance, kept in the data folder."""

import logging
import re
import time
from pathlib import Path

import pandas as pd
from filelock import FileLock

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.progress import notice
from nextbell.data.downloads import brief
from nextbell.data.readers.prices.one_ticker import read_prices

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


class NoAnswer(UserError):
    """A download failed for a cause that says nothing of its ticker."""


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


def _history(ticker: str, pauses: tuple[float, ...] | None = None) -> pd.DataFrame | None:
    import yfinance
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    pauses = PAUSES if pauses is None else pauses
    hidden = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False  # Otherwise a failure is just an empty frame.
    try:
        return yfinance.Ticker(ticker).history(
            period="max", interval="1d", auto_adjust=True, actions=False
        )
    except Exception as error:  # yfinance lets through whatever its HTTP client and parsers raise.
        if not (pauses and isinstance(error, YFRateLimitError)):
            lacks = isinstance(error, YFTickerMissingError) and not _SERVER_FAULT.search(str(error))
            raise (NoSuchTicker if lacks else NoAnswer)(_failure(ticker, brief(error))) from error
    finally:
        yfinance.config.debug.hide_exceptions = hidden
    notice(f"Yahoo Finance limits the rate of requests. Asking again in {pauses[0]} s.")
    time.sleep(pauses[0])
    return _history(ticker, pauses[1:])


def kept_path(data_dir: Path, name: str) -> Path:
    """Where the prices called `name` are kept: `DATA_DIR/prices/NAME.csv`."""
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
    try:
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.stem}.lock")):
            if not path.exists():
                log.info("Downloading %s from Yahoo Finance to %s", ticker, path)
                bars = download_prices(ticker)
                read_prices(bars, start=start, end=end, skip_bad_rows=skip_bad_rows)
                write_text(path, bars.to_csv(lineterminator="\n"))
    except UserError as error:
        raise type(error)(f"{error} {by_hand}") from error
    except OSError as error:
        raise NoAnswer(
            f"{path} cannot be written ({error.strerror}). Set data_dir to a folder that you can "
            f"write to. {by_hand}"
        ) from error
    return path


def _failure(ticker: str, cause: str) -> str:
    return (
        f"Yahoo Finance gave no prices for {ticker!r} ({cause}). Check the ticker and the "
        "connection, or try again later."
    )
