"""Daily prices from Yahoo Finance, kept in the data folder."""

import logging
import re
from pathlib import Path

import pandas as pd
from filelock import FileLock

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.readers.prices import prices_from_frame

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
    import yfinance

    hidden = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False  # Otherwise a failure is just an empty frame.
    try:
        history = yfinance.Ticker(ticker).history(
            period="max", interval="1d", auto_adjust=True, actions=False
        )
    except Exception as error:  # yfinance lets through whatever its HTTP client and parsers raise.
        raise _failure(ticker, f"{type(error).__name__}: {error}") from error
    finally:
        yfinance.config.debug.hide_exceptions = hidden
    if history is None or history.empty or "Close" not in history:
        raise _failure(ticker, "it sent no rows")
    stamps = pd.DatetimeIndex(history.index)
    days = stamps.tz_localize(None).normalize().rename("Date")
    current = pd.Timestamp.now(stamps.tz or "Etc/GMT+12").tz_localize(None).normalize()
    bars = history.set_axis(days).filter(["Open", "High", "Low", "Close", "Volume"])
    bars = bars[bars["Close"].notna() & (today or days < current)]
    if bars.empty:
        raise _failure(ticker, "it has no finished bar yet")
    # Yahoo sometimes adds a live quote to the last day's bar.
    return bars[~bars.index.duplicated()].sort_index()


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
                prices_from_frame(bars, start=start, end=end, skip_bad_rows=skip_bad_rows)
                write_text(path, bars.to_csv(lineterminator="\n"))
    except UserError as error:
        raise UserError(f"{error} {by_hand}") from error
    except OSError as error:
        raise UserError(
            f"{path} cannot be written ({error.strerror}). Set data_dir to a folder that you can "
            f"write to. {by_hand}"
        ) from error
    return path


def _failure(ticker: str, cause: str) -> UserError:
    cause = " ".join(cause.split())[:200]
    return UserError(
        f"Yahoo Finance gave no prices for {ticker!r} ({cause}). Check the ticker and the "
        "connection, or try again later."
    )
