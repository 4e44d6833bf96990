"""The publishers of side series, each reached through a library that follows its addresses."""

import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.core.storable import Storable
from nextbell.data.downloads import brief, fetch, in_time, links

log = logging.getLogger(__name__)

SHILLER_PAGE = "https://shillerdata.com/"
# The functions that a configuration may call, with their arguments.
AKSHARE_TABLES: dict[str, dict[str, str]] = {
    "macro_china_cpi": {},
    "macro_china_cpi_yearly": {},
    "macro_china_money_supply": {},
    "macro_china_pmi": {},
    "macro_china_ppi": {},
    "stock_market_pe_lg": {"symbol": "上证"},
}
SHIBOR_TENORS = {"O/N": "隔夜", "1W": "1周", "1M": "1月", "3M": "3月", "1Y": "1年"}


class Publisher(Storable):
    """Who supplies the file of a `SideSeries`, where no fixed `url` does."""

    def content(self) -> bytes:
        """The file as the publisher has it now. A failure is a `UserError`."""
        raise NotImplementedError


@dataclass
class Fred(Publisher):
    """One series of FRED, as a CSV file with the columns `DATE` and the series' code.

    Attributes:
        series: Its code, such as `DGS10`.
    """

    series: str

    def content(self) -> bytes:
        return _csv(_datareader(self.series, "fred"))


@dataclass
class FamaFrench(Publisher):
    """The first table of a data set in Kenneth French's library, as a CSV file.

    Attributes:
        dataset: Its name there, such as `F-F_Research_Data_Factors`.
    """

    dataset: str

    def content(self) -> bytes:
        return _csv(_datareader(self.dataset, "famafrench")[0])


@dataclass
class Shiller(Publisher):
    """Robert Shiller's workbook. Its address changes with each update, so his page is asked."""

    def content(self) -> bytes:
        return fetch(links(SHILLER_PAGE, r"/ie_data\.xls")[0])


@dataclass
class AkShare(Publisher):
    """The table that a function of AKShare returns, as a CSV file.

    Attributes:
        function: The function's name, which must be among `AKSHARE_TABLES`.
    """

    function: str

    def content(self) -> bytes:
        arguments = choose(AKSHARE_TABLES, self.function, "publisher.function")
        return _csv(_akshare(self.function, arguments), index=False)


@dataclass
class Shibor(Publisher):
    """SHIBOR's fixings, as a CSV file with `date` and a column for each of `SHIBOR_TENORS`."""

    def content(self) -> bytes:
        market = {"market": "上海银行同业拆借市场", "symbol": "Shibor人民币"}
        rates = {
            name: _dated("rate_interbank", market | {"indicator": tenor}, "报告日", "利率")
            for name, tenor in SHIBOR_TENORS.items()
        }
        return _csv(pd.DataFrame(rates).rename_axis("date"))


@dataclass
class IndexValuation(Publisher):
    """A Chinese index's trailing P/E and its P/B, as a CSV file with `date`, `pe` and `pb`.

    Attributes:
        symbol: The index, as AKShare names it.
    """

    symbol: str

    def content(self) -> bytes:
        index = {"symbol": self.symbol}
        ratios = {
            "pe": _dated("stock_index_pe_lg", index, "日期", "滚动市盈率"),
            "pb": _dated("stock_index_pb_lg", index, "日期", "市净率"),
        }
        return _csv(pd.DataFrame(ratios).rename_axis("date"))


def _datareader(name: str, source: str) -> Any:
    from pandas_datareader.data import DataReader

    log.info("Downloading %s through pandas-datareader", name)
    try:
        # Without a start it keeps only the last five years.
        return in_time(lambda: DataReader(name, source, start="1900-01-01"))
    except Exception as error:  # It lets through whatever its HTTP client and parsers raise.
        raise UserError(f"The download of {name} failed ({brief(error)}).") from error


def _akshare(function: str, arguments: dict[str, str]) -> pd.DataFrame:
    try:
        import akshare
    except ImportError as error:
        raise UserError('Its download needs AKShare: pip install ".[all]".') from error

    log.info("Downloading %s through AKShare", function)
    try:
        return in_time(lambda: getattr(akshare, function)(**arguments))
    except Exception as error:  # It lets through whatever its HTTP client and parsers raise.
        raise UserError(f"AKShare's {function}() failed ({brief(error)}).") from error


def _dated(function: str, arguments: dict[str, str], date: str, column: str) -> pd.Series:
    table = _akshare(function, arguments)
    if not {date, column} <= set(table):
        raise UserError(f"AKShare's {function}() no longer gives the columns {date} and {column}.")
    return table.groupby(date)[column].last()


def _csv(table: pd.DataFrame, index: bool = True) -> bytes:
    return table.to_csv(index=index, lineterminator="\n").encode()
