"""An exchange's rules: lots, price limits, taxes, and when a purchase may be sold."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import choose
from nextbell.portfolio.tape import Tape

# The Chinese boards, by the first digits of a six-digit code. Any other stock is on a main board.
CHINEXT, STAR, BEIJING = "30", "68", "4|8|92"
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
        return cls(*np.full((2, len(tickers)), float(shares)))

    def within(self, orders: np.ndarray) -> np.ndarray:
        """The largest orders of the same side that are no larger."""
        sizes = np.floor(np.abs(orders) / self.step + 1e-9) * self.step
        return np.asarray(np.sign(orders) * np.where(sizes < self.least, 0, sizes))

    def nearest(self, orders: np.ndarray) -> np.ndarray:
        """The nearest orders."""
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

    def limits(self, tape: Tape) -> np.ndarray | float:
        """(days, instruments), or one number for all: the largest move allowed in a day."""
        return np.inf

    def taxes(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """(days, 2): the tax on purchases and on sales, as a share of their value."""
        return np.zeros((len(dates), 2))


class China(Rules):
    """The exchanges of Shanghai, Shenzhen and Beijing. A ticker's six digits give its board."""

    min_fee = 5.0
    same_day_sales = False

    def lots(self, tickers: pd.Index) -> Lots:
        star, beijing = _on(STAR, tickers), _on(BEIJING, tickers)
        return Lots(np.where(star | beijing, 1.0, 100.0), np.where(star, 200.0, 100.0))

    def limits(self, tape: Tape) -> np.ndarray:
        def since(date: str) -> np.ndarray:
            return np.asarray(tape.dates >= date)[:, None]

        flags = tape.attribute("is_st")
        special = False if flags is None else np.asarray(pd.DataFrame(flags) == 1)
        wide = _on(STAR, tape.tickers) | _on(CHINEXT, tape.tickers) & since("2020-08-24")
        limits = np.where(special & ~since("2026-07-06"), 0.05, 0.1)
        limits = np.where(_on(BEIJING, tape.tickers), 0.3, np.where(wide, 0.2, limits))
        return np.where(since("1996-12-16"), limits, np.inf)

    def taxes(self, dates: pd.DatetimeIndex) -> np.ndarray:
        in_force = pd.DatetimeIndex(list(STAMP_DUTY)).searchsorted(dates, "right") - 1
        return np.array(list(STAMP_DUTY.values()))[in_force]


def rules_of(name: str, calendar: str | None) -> Rules:
    """The rules that `backtest.rules` names. `auto` takes those of the calendar's exchange."""
    by_calendar = China if calendar in ("XSHG", "SSE") else Rules
    return choose({"auto": by_calendar, "china": China, "none": Rules}, name, "backtest.rules")()


def _on(board: str, tickers: pd.Index) -> np.ndarray:
    code = re.compile(rf"(?<!\d)(?=\d{{6}}(?!\d))({board})")
    return np.array([bool(code.search(ticker)) for ticker in tickers])
