"""The CSI 300's members, their daily prices and their attributes, from Baostock."""

import getpass
import io
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from types import ModuleType, SimpleNamespace
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from nextbell.core.errors import UserError
from nextbell.core.files import atomic
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import notice, track
from nextbell.data.downloads import brief
from nextbell.data.market import BAR_COLUMNS, PRICES
from nextbell.data.readers.intervals import intervals_of_lists

SUCCESS = "0"
BANNED = "10001011"
# It has no such security, no such dates, or no such kind of security. Any other code is a failure.
UNSUPPORTED = ("10004011", "10004013", "10004015")
TIMEOUT = 60.0  # Seconds for one answer. The library sets no limit.
SINCE_LISTING = "1"  # Prices adjusted from the first day on, so that no earlier bar ever changes.
AS_QUOTED = "3"
INDEX = "SH000300"


@dataclass(frozen=True)
class Baostock:
    """A session with Baostock's server, from `connect`. Tickers are written as SH600000.

    Attributes:
        module: The `baostock` module, logged in.
        arrived: The folder in which each answer is set aside, so that no break costs it.
        awaited: A day whose bars may be yet to come. An answer that lacks it is asked for again.
    """

    module: ModuleType
    arrived: Path
    awaited: pd.Timestamp | None = None

    def members(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Membership intervals, from the list of each Monday from `start`'s week on."""
        lists = {}
        mondays = pd.date_range(start - pd.Timedelta(days=start.day_of_week), end, freq="7D")
        for day in track(list(mondays), "Downloading members"):
            rows = self._rows("query_hs300_stocks", date=f"{day:%Y-%m-%d}")
            if len(rows):  # An empty answer is a hole in the record, and the last list stands.
                lists[day] = set(_tickers(rows))
        if not lists:
            raise _failure(f"it has no list of members from {start:%Y-%m-%d} on")
        return intervals_of_lists(lists)

    def prices(self, ticker: str, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """One stock's adjusted bars in long form, without the days on which it was suspended."""
        bars = self._bars(ticker, [*BAR_COLUMNS, "tradestatus"], start, end, SINCE_LISTING)
        return bars[bars.pop("tradestatus") == 1].assign(ticker=ticker)

    def extras(self, ticker: str, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """One stock's quoted close and VWAP, its float and its ST flag, on its days of trading."""
        bars = self._bars(ticker, ["close", "volume", "amount", "turn", "isST"], start, end)
        bars = bars[bars["volume"] > 0]
        # `turn` is the volume in percent of the floating shares.
        shares = bars["volume"] / bars["turn"].where(bars["turn"] > 0) * 100
        return bars[["date"]].assign(
            ticker=ticker,
            quoted_close=bars["close"],
            quoted_vwap=bars["amount"] / bars["volume"],
            float_shares=shares,
            float_value=shares * bars["close"],
            is_st=bars["isST"],
        )

    def index(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """The index's own bars."""
        return self._bars(INDEX, list(PRICES), start, end)

    def sectors(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Each stock's industry, as of each quarter and of `end`, dated when it was updated."""
        days = pd.date_range(start, end, freq="QS").union(pd.DatetimeIndex([start, end]))
        tables = [
            self._rows("query_stock_industry", code="", date=f"{day:%Y-%m-%d}")
            for day in track(list(days), "Downloading sectors")
        ]
        rows = pd.concat(tables).reindex(columns=["updateDate", "code", "industry"]).fillna("")
        rows = rows[rows.ne("").all(axis=1)].astype("str").sort_values(["code", "updateDate"])
        rows = rows[rows[["code", "industry"]].ne(rows[["code", "industry"]].shift()).any(axis=1)]
        columns = {"start": rows["updateDate"], "sector_code": rows["industry"]}
        return pd.DataFrame({"ticker": _tickers(rows), **columns})

    def _bars(
        self,
        ticker: str,
        fields: list[str],
        start: pd.Timestamp,
        end: pd.Timestamp,
        adjustment: str = AS_QUOTED,
    ) -> pd.DataFrame:
        rows = self._rows(
            "query_history_k_data_plus",
            code=f"{ticker[:2].lower()}.{ticker[2:]}",
            fields=",".join(["date", *fields]),
            start_date=f"{start:%Y-%m-%d}",
            end_date=f"{end:%Y-%m-%d}",
            frequency="d",
            adjustflag=adjustment,
        ).reindex(columns=["date", *fields])
        numbers = {n: pd.to_numeric(rows[n], errors="coerce").astype(float) for n in fields}
        return pd.DataFrame({"date": pd.to_datetime(rows["date"]).dt.as_unit("ns"), **numbers})

    def _rows(self, query: str, **arguments: str) -> pd.DataFrame:
        """A query's whole answer. The library's own `get_data` fails on a second page."""
        path = self.arrived / f"{fingerprint(query, arguments)}.parquet"
        if path.is_file():
            return pd.read_parquet(path)
        rows = []
        with _guarded():
            answer = getattr(self.module, query)(**arguments)
            while answer.error_code == SUCCESS and answer.next():
                rows.append(answer.get_row_data())
        if not rows and answer.error_code in UNSUPPORTED:
            return pd.DataFrame()  # The findings will name what is absent.
        _require_success(answer)
        # If the next page never comes, the library stops at a full one and reports success.
        if len(answer.data) == self.module.common.contants.BAOSTOCK_PER_PAGE_COUNT:
            raise _failure("its answer broke off")
        table = pd.DataFrame(rows, columns=answer.fields, dtype="str")
        if self._is_final(table):
            with suppress(OSError, UserError), atomic(path) as scratch:
                table.to_parquet(scratch)
        return table

    def _is_final(self, table: pd.DataFrame) -> bool:
        """Whether a later request would get the same answer, so that this one may be kept."""
        if not self.awaited or "date" not in table:
            return True
        return f"{self.awaited:%Y-%m-%d}" in table["date"].tolist()


@contextmanager
def connect(arrived: Path, awaited: pd.Timestamp | None = None) -> Iterator[Baostock]:
    """Log in as the anonymous user, and out again. The folder `arrived` is removed on success."""
    try:
        import baostock
    except ImportError as error:
        raise UserError("The download needs Baostock. Run: pip install baostock") from error

    with _only_connection(), ExitStack() as stack:
        sockets = SimpleNamespace(
            socket=lambda *kind: stack.enter_context(_Socket(*kind)),
            AF_INET=socket.AF_INET,
            SOCK_STREAM=socket.SOCK_STREAM,
        )
        # There is no other way to give the library a socket.
        stack.callback(setattr, baostock.util.socketutil, "socket", socket)
        baostock.util.socketutil.socket = sockets
        with _guarded():
            answer = baostock.login()
        _require_success(answer)
        yield Baostock(baostock, arrived, awaited)
        shutil.rmtree(arrived, ignore_errors=True)
        with suppress(UserError), _guarded():
            baostock.logout()


class _Socket(socket.socket):
    """Fails when the server hangs up or takes too long. The library would read on for ever."""

    def connect(self, address: Any) -> None:
        self.settimeout(TIMEOUT)
        super().connect(address)

    def send(self, data: Any, flags: int = 0) -> int:
        self.deadline = monotonic() + TIMEOUT
        self.settimeout(TIMEOUT)
        self.sendall(data, flags)
        return len(data)

    def recv(self, size: int, flags: int = 0) -> bytes:
        left = self.deadline - monotonic()
        if left <= 0:
            raise TimeoutError
        self.settimeout(left)
        data = super().recv(size, flags)
        if not data:
            raise ConnectionResetError
        return data


@contextmanager
def _only_connection() -> Iterator[None]:
    """Baostock allows an address one connection, so this user's jobs take turns."""
    user = ""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    lock = FileLock(Path(tempfile.gettempdir()) / f"nextbell-baostock-{fingerprint(user)}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notice("Waiting for another job, since Baostock allows one connection.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _guarded() -> Iterator[None]:
    """Around the library, which prints as it goes and lets a garbled answer raise anything."""
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except Exception as error:
        raise _failure(brief(error)) from error


def _tickers(rows: pd.DataFrame) -> pd.Series:
    return rows["code"].str.replace(".", "").str.upper()


def _require_success(answer: Any) -> None:
    if answer.error_code == BANNED:
        raise _failure(f"error {BANNED}: it bars this address for some hours")
    if answer.error_code != SUCCESS:
        raise _failure(f"error {answer.error_code}, {answer.error_msg}")


def _failure(cause: str) -> UserError:
    return UserError(
        f"Baostock gave no data ({cause[:200]}). Check the connection, or try later: the download "
        "goes on where it stopped."
    )
