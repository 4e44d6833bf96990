"""One strategy's record: its account at each close, and the returns and trades that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nextbell.portfolio.accounts import Account, Fill
from nextbell.portfolio.costs import PARTS
from nextbell.portfolio.market_data import MarketData
from nextbell.portfolio.policy import Remark

SESSIONS = ["open", "close", "delisting", "end"]


@dataclass(frozen=True)
class Ledger:
    """What one strategy held, traded and earned in each bar of a backtest.

    Attributes:
        bars: By date, as shares of the wealth at the close before: the `net` return, the `cost` of
            trading, the fee for `borrowing`, the value `traded`, and the value that was `delisted`
            and never traded again.
            Also the `trades` that opened, closed or reversed a position, and the number of
            `positions` at the close.
        weights: (bars, instruments), each position's share of the wealth after the bar's fills.
        shares: The same positions in shares.
        trades: A row a fill: `day`, `instrument`, `session`, the shares `ordered`, the `shares`
            filled, their `price`, their `value`, and the parts of their `cost`.
        contributions: (instruments,), each one's part of the sum of the net returns.
        remarks: What the policy had to say, each with the dates on which it did.
    """

    bars: pd.DataFrame
    weights: np.ndarray
    shares: np.ndarray
    trades: pd.DataFrame
    contributions: np.ndarray
    remarks: dict[Remark, list[pd.Timestamp]]


class Bookkeeper:
    """Notes an account's state at each close, and draws up its `Ledger` at the end.

    Args:
        account: One that holds only its capital so far.
        days: Those of the record. A day that is never noted has no wealth and no positions.
    """

    def __init__(self, account: Account, days: range) -> None:
        shape = (len(days), len(account.shares))
        self._account = account
        self._days = days
        self._capital = account.cash
        self._wealth = np.zeros(len(days))
        self._shares = np.zeros(shape)
        self._values = np.zeros(shape)
        self._income = np.zeros(shape)
        self._remarks: dict[Remark, list[pd.Timestamp]] = {}

    def note_close(self, day: int) -> None:
        """Note the account as it stands after the fills of `day`."""
        bar = day - self._days.start
        self._wealth[bar] = self._account.wealth
        self._shares[bar] = self._account.shares
        self._values[bar] = self._account.values
        self._income[bar] = self._account.income

    def note_remarks(self, day: int, remarks: Sequence[Remark]) -> None:
        """Note what the policy said at the close of `day`."""
        for remark in dict.fromkeys(remarks):
            self._remarks.setdefault(remark, []).append(self._account.venue.data.dates[day])

    def ledger(self) -> Ledger:
        """The record of all that was noted, and of the account's fills."""
        trades = _trades(self._account.fills)
        weights = self._values / np.where(self._wealth > 0, self._wealth, np.inf)[:, None]
        before = np.append(self._capital, self._wealth[:-1])
        before = np.where(before > 0, before, np.inf)  # A strategy that is wiped out earns nothing.
        return Ledger(
            bars=self._bars(trades, weights, before),
            weights=weights,
            shares=self._shares,
            trades=trades,
            contributions=(1 / before) @ self._gains(trades),
            remarks=self._remarks,
        )

    def _bars(self, trades: pd.DataFrame, weights: np.ndarray, before: np.ndarray) -> pd.DataFrame:
        """`Ledger.bars`. `before` is the wealth at the close before each."""
        venue = self._account.venue
        fills = self._account.fills
        days = slice(self._days.start, self._days.stop)

        def share_of_wealth(amounts: pd.Series) -> np.ndarray:
            return np.asarray(self._sum_by_bar(trades["day"], amounts) / before)

        short_weights = np.append(0, np.maximum(-weights[:-1], 0).sum(axis=1))
        columns = {
            "net": np.where(before < np.inf, np.maximum(self._wealth / before - 1, -1), 0),
            "cost": share_of_wealth(trades["cost"]),
            "traded": share_of_wealth(trades["value"].abs()),
            "delisted": share_of_wealth(-trades["value"] * are_delistings(trades, venue.data)),
            "trades": self._sum_by_bar([one.day for one in fills], [one.turned for one in fills]),
            "positions": np.count_nonzero(self._shares, axis=1),
            "borrowing": short_weights * venue.data.years_passed[days] * venue.costs.borrowing,
        }
        return pd.DataFrame(columns, venue.data.dates[days].rename("date"))

    def _sum_by_bar(self, days: ArrayLike, amounts: ArrayLike) -> np.ndarray:
        bars = np.asarray(days, dtype=int) - self._days.start
        return np.bincount(bars, np.asarray(amounts), len(self._days))

    def _gains(self, trades: pd.DataFrame) -> np.ndarray:
        """(bars, instruments): the money made on each instrument, after its costs."""
        gains = np.diff(self._values, axis=0, prepend=0) + self._income
        bars = trades["day"].to_numpy() - self._days.start
        paid = (trades["value"] + trades["cost"]).to_numpy()
        np.subtract.at(gains, (bars, trades["instrument"].to_numpy()), paid)
        return np.asarray(gains)


def are_delistings(trades: pd.DataFrame, data: MarketData) -> pd.Series:
    """Which of a ledger's `trades` cashed out a stock that has no later bar."""
    ended = trades["day"] > data.latest_bars[-1, trades["instrument"]]
    return (trades["session"] == "delisting") & ended


def _trades(fills: Sequence[Fill]) -> pd.DataFrame:
    """`Ledger.trades`."""
    # An empty fill gives each column its type where nothing was traded.
    none = np.zeros(0)
    empty = Fill(0, "end", none.astype(int), none, none, none, np.zeros((len(PARTS), 0)), 0)
    fills = [empty, *fills]
    counts = [len(fill.instruments) for fill in fills]
    sessions = np.repeat([SESSIONS.index(fill.session) for fill in fills], counts)
    shares = np.concatenate([fill.shares for fill in fills])
    prices = np.concatenate([fill.prices for fill in fills])
    costs = np.concatenate([fill.costs for fill in fills], axis=1)
    columns = {
        "day": np.repeat([fill.day for fill in fills], counts),
        "instrument": np.concatenate([fill.instruments for fill in fills]),
        "session": pd.Categorical.from_codes(sessions, SESSIONS),
        "ordered": np.concatenate([fill.ordered for fill in fills]),
        "shares": shares,
        "price": prices,
        "value": shares * prices,
        **dict(zip(PARTS, costs, strict=True)),
        "cost": costs.sum(axis=0),
    }
    return pd.DataFrame(columns)
