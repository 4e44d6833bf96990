"""The CSI 300's members and their daily prices, from Baostock."""

import io
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.market import BAR_COLUMNS
from nextbell.sources.universes.members import spells_of_lists

SUCCESS = "0"
TIMEOUT = 60.0  # Seconds. The library sets none.
SINCE_LISTING = "1"  # Prices adjusted from the first day on, so that no earlier bar ever changes.


@dataclass(frozen=True)
class Baostock:
    """A session with Baostock's server, from `connect`. Tickers are written as SH600000.

    Attributes:
        module: The `baostock` module, logged in.
    """

    module: ModuleType

    def members(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """Spells from the list of each Monday, when Baostock updates it, from `start`'s week on."""
        lists = {}
        for day in pd.date_range(start - pd.Timedelta(days=start.day_of_week), end, freq="7D"):
            rows = self._rows(self.module.query_hs300_stocks, date=f"{day:%Y-%m-%d}")
            if len(rows):  # An empty answer is a hole in the record, and the last list stands.
                lists[day] = set(rows["code"].str.replace(".", "").str.upper())
        if not lists:
            raise _failure(f"it has no list of members from {start:%Y-%m-%d} on")
        return spells_of_lists(lists)

    def prices(self, ticker: str, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """One stock's adjusted bars in long form, without the days on which it was suspended."""
        fields = ["date", *BAR_COLUMNS, "tradestatus"]
        rows = self._rows(
            self.module.query_history_k_data_plus,
            code=f"{ticker[:2].lower()}.{ticker[2:]}",
            fields=",".join(fields),
            start_date=f"{start:%Y-%m-%d}",
            end_date=f"{end:%Y-%m-%d}",
            frequency="d",
            adjustflag=SINCE_LISTING,
        ).reindex(columns=fields)
        rows = rows[rows["tradestatus"] == "1"]
        numbers = {name: pd.to_numeric(rows[name], errors="coerce") for name in BAR_COLUMNS}
        table = pd.DataFrame({"date": pd.to_datetime(rows["date"]), "ticker": ticker, **numbers})
        return table.astype(dict.fromkeys(BAR_COLUMNS, float))

    def _rows(self, query: Callable[..., Any], **arguments: str) -> pd.DataFrame:
        """A query's whole answer. The library's own `get_data` fails on a second page."""
        rows = []
        with _guarded():
            answer = query(**arguments)
            while answer.error_code == SUCCESS and answer.next():
                rows.append(answer.get_row_data())
        _require_success(answer)
        # If the next page never comes, the library stops at a full one and reports success.
        if len(answer.data) == self.module.common.contants.BAOSTOCK_PER_PAGE_COUNT:
            raise _failure("its answer broke off")
        return pd.DataFrame(rows, columns=answer.fields, dtype="str")


@contextmanager
def connect() -> Iterator[Baostock]:
    """Log in as the anonymous user, and out again at the end."""
    try:
        import baostock
    except ImportError as error:
        raise UserError("The download needs Baostock. Run: pip install baostock") from error

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT)  # The only way to reach the socket that `login` opens.
    try:
        with _guarded():
            answer = baostock.login()
    finally:
        socket.setdefaulttimeout(timeout)
    _require_success(answer)
    try:
        yield Baostock(baostock)
    finally:
        with suppress(UserError), _guarded():
            baostock.logout()


@contextmanager
def _guarded() -> Iterator[None]:
    """Around the library, which prints as it goes and lets a garbled answer raise anything."""
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except Exception as error:
        raise _failure(f"{type(error).__name__}: {error}") from error


def _require_success(answer: Any) -> None:
    if answer.error_code != SUCCESS:
        raise _failure(f"error {answer.error_code}, {answer.error_msg}")


def _failure(cause: str) -> UserError:
    return UserError(f"Baostock gave no data ({cause[:200]}). Check the connection, or try later.")
