"""An exchange's rules: lots, ticks, price limits, taxes, and when a purchase may be sold."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import choose
from nextbell.data.tickers import is_chinese, is_chinese_fund
from nextbell.data.universe import Universe
from nextbell.portfolio.market_data import MarketData

# The Chinese boards, by the first digits of a six-digit code. Any other stock is on a main board.
CHINEXT = "30"
STAR = "68"
BEIJING = "4|8|92"
FREE_DAYS = 5  # A new listing's first days without a limit, under the registration system.
# From each date on: the rate on purchases, and that on sales.
STAMP_DUTY = {
    "1700-01-01": (0.003, 0.003),
    "1997-05-12": (0.005, 0.005),
    "1998-06-12": (0.004, 0.004),
    "2001-11-16": (0.002, 0.002),
    "2005-01-24": (0.001, 0.001),
    "2007-05-30": (0.003, 0.003),
    "2008-04-24": (0.001, 0.001),
    "2008-09-19": (0.0, 0.001),
    "2023-08-28": (0.0, 0.0005),
}


@dataclass(frozen=True)
class Lots:
    """The sizes that an order may have, in shares. Each array is (instruments,).

    Attributes:
        step: An order is a multiple of this, unless it closes a position.
        least: The smallest such order.
    """

    step: np.ndarray
    least: np.ndarray

    @classmethod
    def of(cls, shares: float, tickers: pd.Index) -> Self:
        """Multiples of so many shares, for every ticker."""
        sizes = np.full(len(tickers), float(shares))
        return cls(step=sizes, least=sizes)

    def within(self, orders: np.ndarray) -> np.ndarray:
        """The orders, each rounded towards 0 to a size that is allowed."""
        sizes = np.floor(np.abs(orders) / self.step + 1e-9) * self.step
        return np.asarray(np.sign(orders) * np.where(sizes < self.least, 0, sizes))

    def nearest(self, orders: np.ndarray) -> np.ndarray:
        """The orders, each rounded to the nearest size that is allowed."""
        unit = np.where(np.abs(orders) < self.least, self.least, self.step)
        return np.asarray(np.round(orders / unit) * unit)


class Rules:
    """An exchange that trades single shares, with no limit and no tax.

    Attributes:
        min_fee: The least that brokers there charge for an order.
        same_day_sales: Whether shares may be sold on the date on which they were bought.
    """

    min_fee = 0.0
    same_day_sales = True

    def lots(self, tickers: pd.Index) -> Lots:
        """The sizes of an order."""
        return Lots.of(1, tickers)

    def largest_orders(self, tickers: pd.Index) -> np.ndarray:
        """(instruments,): the most shares that one limit order may have."""
        return np.full(len(tickers), np.inf)

    def ticks(self, tickers: pd.Index, prices: np.ndarray) -> np.ndarray:
        """(instruments,): the step of a limit price near `prices`.

        It is a cent, and below a price of 1 a hundredth of that, as in the US. A price below a cent
        keeps three digits.
        """
        magnitudes = np.floor(np.log10(np.where(prices > 0, prices, 1)))
        return np.where(magnitudes >= 0, 0.01, 10 ** np.minimum(magnitudes - 2, -4))

    def limits(self, data: MarketData, dates: pd.DatetimeIndex) -> np.ndarray | float:
        """(dates, instruments), or one number for all: the largest move allowed in a day.

        Args:
            data: The instruments.
            dates: Those of `data`, which the date of the next bar may follow.
        """
        return np.inf

    def taxes(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """(days, 2): the tax on purchases and on sales, as a share of their value."""
        return np.zeros((len(dates), 2))

    def taxed(self, tickers: pd.Index) -> np.ndarray:
        """(instruments,): whether each pays those taxes."""
        return np.ones(len(tickers), dtype=bool)


class China(Rules):
    """The exchanges of Shanghai, Shenzhen and Beijing. A ticker's six digits give its board."""

    min_fee = 5.0
    same_day_sales = False

    def lots(self, tickers: pd.Index) -> Lots:
        star = _on(STAR, tickers)
        beijing = _on(BEIJING, tickers)
        return Lots(step=np.where(star | beijing, 1.0, 100.0), least=np.where(star, 200.0, 100.0))

    def largest_orders(self, tickers: pd.Index) -> np.ndarray:
        return np.select([_on(STAR, tickers), _on(CHINEXT, tickers)], [1e5, 3e5], 1e6)

    def ticks(self, tickers: pd.Index, prices: np.ndarray) -> np.ndarray:
        return np.array([0.001 if is_chinese_fund(ticker) else 0.01 for ticker in tickers])

    def limits(self, data: MarketData, dates: pd.DatetimeIndex) -> np.ndarray:
        def since(date: str) -> np.ndarray:
            return np.asarray(dates >= date)[:, None]

        symbols = pd.Index(data.universe.symbols)
        beijing = _on(BEIJING, symbols)
        growth_board = _on(STAR, symbols) | (_on(CHINEXT, symbols) & since("2020-08-24"))
        flags = data.attribute("is_st")
        special_treatment = np.zeros((1, len(symbols)), dtype=bool)
        if flags is not None:
            known_days = np.minimum(np.arange(len(dates)), len(flags) - 1)
            special_treatment = np.asarray(pd.DataFrame(flags) == 1)[known_days]

        limits = np.where(special_treatment & ~since("2026-07-06"), 0.05, 0.1)
        limits = np.where(growth_board, 0.2, limits)
        limits = np.where(beijing, 0.3, limits)

        registered = growth_board | (since("2023-04-10") & ~beijing)
        is_stock = self.taxed(symbols)
        new_listing = registered & is_stock & (_days_listed(data, dates) < FREE_DAYS)
        return np.where(since("1996-12-16") & ~new_listing, limits, np.inf)

    def taxes(self, dates: pd.DatetimeIndex) -> np.ndarray:
        in_force = pd.DatetimeIndex(list(STAMP_DUTY)).searchsorted(dates, "right") - 1
        return np.array(list(STAMP_DUTY.values()))[in_force]

    def taxed(self, tickers: pd.Index) -> np.ndarray:
        return ~np.array([is_chinese_fund(ticker) for ticker in tickers])


def rules_of(name: str, universe: Universe | None) -> Rules:
    """The rules that `backtest.rules` names.

    `auto` takes those of the calendar's exchange or, without a calendar, of the exchange that most
    tickers name.
    """
    found = China if universe is not None and _is_in_china(universe) else Rules
    return choose({"auto": found, "china": China, "none": Rules}, name, "backtest.rules")()


def _is_in_china(universe: Universe) -> bool:
    if universe.calendar:
        return universe.calendar in ("XSHG", "SSE")
    return 2 * sum(map(is_chinese, universe.symbols)) > len(universe.symbols)


def _days_listed(data: MarketData, dates: pd.DatetimeIndex) -> np.ndarray:
    """(dates, instruments): the dates since each one's first bar; inf if the data starts so."""
    numbers = pd.factorize(dates.normalize())[0]
    listed = numbers[data.trading.argmax(axis=0)]
    return np.where(listed > 0, numbers[:, None] - listed, np.inf)


def _on(board: str, tickers: pd.Index) -> np.ndarray:
    """(instruments,): whether each ticker's six digits begin as those of a board do."""
    code = re.compile(rf"(?<!\d)(?=\d{{6}}(?!\d))({board})")
    return np.array([bool(code.search(ticker)) for ticker in tickers])
