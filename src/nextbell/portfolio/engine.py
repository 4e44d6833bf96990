"""The backtest's loop: ask a policy, place its orders, fill them, and keep the books."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nextbell.portfolio.accounts import Account, Fill, LotAccount
from nextbell.portfolio.costs import PARTS
from nextbell.portfolio.fills import Session
from nextbell.portfolio.policy import NoSolution, Policy, ask
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.venue import Venue

SESSIONS = ["open", "close", "delisting", "end"]


@dataclass(frozen=True)
class Ledger:
    """One strategy's record.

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
        unsolved: The dates on which the policy found no weights, with its reasons.
    """

    bars: pd.DataFrame
    weights: np.ndarray
    shares: np.ndarray
    trades: pd.DataFrame
    contributions: np.ndarray
    unsolved: dict[pd.Timestamp, str]


@dataclass(frozen=True)
class Replay:
    """The days of a backtest, which any number of policies can be taken through.

    Attributes:
        venue: The prices, rules and costs.
        sessions: Each day's, in order. The last is the close.
        signals: The forecasts.
        decisions: Each day at whose close a policy is asked, with the day of the forecasts that it
            gets. The record ends on the day after the last, or with the data.
        delist_after: The days without a bar after which a stock is cashed out.
        delisting_return: Its return from its last price when it does; None counts as 0.
    """

    venue: Venue
    sessions: Sequence[Session]
    signals: Signals
    decisions: Mapping[int, int]
    delist_after: int
    delisting_return: float | None

    @cached_property
    def days(self) -> range:
        """The days of the record."""
        return range(
            min(self.decisions) + 1, min(max(self.decisions) + 2, len(self.venue.tape.dates))
        )

    def run(self, policy: Policy, capital: float) -> Ledger:
        """Trade a policy's weights, and let the positions drift in between.

        An order that cannot be filled waits until it can, or until new weights replace it. What is
        held at the end of the record is sold at the close.
        """
        tape, days = self.venue.tape, self.days
        account = (LotAccount if self.venue.lots else Account)(self.venue, capital)
        shares, values, income = np.zeros((3, len(days), len(tape.tickers)))
        wealths, unsolved = np.zeros(len(days)), {}
        before, now = tape.dates[days.start - 1 : days.stop - 1], tape.dates[days.start : days.stop]
        years = np.asarray((now - before) / pd.Timedelta(days=365.25))
        new_dates = now.normalize() != before.normalize()
        for row, day in enumerate(days):
            try:
                account.aim(day - 1, self._weights(policy, account, day - 1))
            except NoSolution as reason:
                unsolved[tape.dates[day - 1]] = str(reason)
                account.keep()
            account.start_day(day, years[row], new_dates[row])
            self._trade(account, day)
            shares[row], income[row], wealths[row] = account.shares, account.income, account.wealth
            values[row] = account.shares * account.prices
            if wealths[row] <= 0:
                break
        ledger = _ledger(self, capital, wealths, shares, values, income, account.fills, unsolved)
        shorts = np.append(0, np.maximum(-ledger.weights[:-1], 0).sum(axis=1))
        ledger.bars["borrowing"] = shorts * years * self.venue.costs.borrowing
        return ledger

    def _weights(self, policy: Policy, account: Account, day: int) -> np.ndarray | None:
        if day not in self.decisions:
            return None
        if day == self._last_decision:
            return np.zeros(len(account.shares))
        values, source = account.shares * account.prices, self.decisions[day]
        return ask(policy, self.venue, self.signals, day, source, values, account.wealth)

    def _trade(self, account: Account, day: int) -> None:
        last = day == self.days[-1]
        for session in self.sessions:
            account.prices = session.prices[day]
            if session.name == "close":
                self._settle_halts(account, day)
            if session.name == "close" and last:
                account.prices = self._last_prices
                account.close_out(day, "end")
            elif account.wealth <= 0:
                account.close_out(day, "end")
            else:
                account.trade(day, session)

    def _settle_halts(self, account: Account, day: int) -> None:
        """Cash out the stocks that have been halted too long, and book those that reopen."""
        tape, left = self.venue.tape, 1 + (self.delisting_return or 0)
        last = day == self.days[-1]
        if account.cashed_out.any():
            closes = self._next_closes if last else tape.closes[day]
            account.reopen(closes / tape.last_closes[day - 1], left)
        halted_for = day - self._latest_bars[day]
        gone = halted_for == self.delist_after
        if last:  # No position follows, so this is the outcome of the record's last sale.
            gone = (halted_for > 0) & np.isnan(self._next_closes)
        if (gone & (account.shares != 0)).any():
            account.cash_out(day, gone, left)

    def are_for_good(self, trades: pd.DataFrame) -> pd.Series:
        """Which of `trades` cashed out a stock that has no later bar."""
        ended = trades["day"] > self._latest_bars[-1, trades["instrument"]]
        return (trades["session"] == "delisting") & ended

    @cached_property
    def _last_decision(self) -> int:
        return max(self.decisions)

    @cached_property
    def _latest_bars(self) -> np.ndarray:
        """(days, instruments): the day of the last bar up to each day; -1 before the first."""
        trading = self.venue.tape.trading
        days = np.arange(len(trading), dtype=np.int32)[:, None]
        return np.maximum.accumulate(np.where(trading, days, np.int32(-1)))

    @cached_property
    def _next_closes(self) -> np.ndarray:
        """Each stock's first close on the record's last day or later; NaN if it has none."""
        return np.asarray(pd.DataFrame(self.venue.tape.closes[self.days[-1] :]).bfill().iloc[0])

    @cached_property
    def _last_prices(self) -> np.ndarray:
        """The closes of the last day. A halted stock counts at the price at which it reopens."""
        tape, end = self.venue.tape, self.days[-1]
        moves = np.nan_to_num(self._next_closes / tape.last_closes[end], nan=1)
        return np.asarray(self.sessions[-1].prices[end] * moves)


def _ledger(
    replay: Replay,
    capital: float,
    wealths: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    income: np.ndarray,
    fills: Sequence[Fill],
    unsolved: dict[pd.Timestamp, str],
) -> Ledger:
    tape, days = replay.venue.tape, replay.days
    trades = _table(fills)
    rows, instruments = trades["day"].to_numpy() - days.start, trades["instrument"].to_numpy()
    before = np.append(capital, wealths[:-1])
    before = np.where(before > 0, before, np.inf)  # A strategy that is wiped out earns nothing.

    def by_bar(amounts: pd.Series) -> np.ndarray:
        return np.asarray(np.bincount(rows, amounts, len(days)) / before)

    gains = np.diff(values, axis=0, prepend=0) + income
    np.subtract.at(gains, (rows, instruments), (trades["value"] + trades["cost"]).to_numpy())
    turned = np.bincount(
        np.array([fill.day - days.start for fill in fills], dtype=int),
        [fill.turned for fill in fills],
        len(days),
    )
    columns = {
        "net": np.where(before < np.inf, np.maximum(wealths / before - 1, -1), 0),
        "cost": by_bar(trades["cost"]),
        "traded": by_bar(trades["value"].abs()),
        "delisted": by_bar(-trades["value"] * replay.are_for_good(trades)),
        "trades": turned,
        "positions": np.count_nonzero(shares, axis=1),
    }
    bars = pd.DataFrame(columns, tape.dates[days.start : days.stop].rename("date"))
    weights = values / np.where(wealths > 0, wealths, np.inf)[:, None]
    return Ledger(bars, weights, shares, trades, (1 / before) @ gains, unsolved)


def _table(fills: Sequence[Fill]) -> pd.DataFrame:
    none = np.zeros(0)
    nothing = Fill(0, "end", none.astype(int), none, none, none, np.zeros((len(PARTS), 0)), 0)
    days, sessions, instruments, ordered, shares, prices, costs, _ = zip(
        nothing, *fills, strict=True
    )
    counts = [len(some) for some in instruments]
    codes = np.repeat([SESSIONS.index(name) for name in sessions], counts)
    table = pd.DataFrame(
        {
            "day": np.repeat(days, counts),
            "instrument": np.concatenate(instruments),
            "session": pd.Categorical.from_codes(codes, SESSIONS),
            "ordered": np.concatenate(ordered),
            "shares": np.concatenate(shares),
            "price": np.concatenate(prices),
        }
    )
    parts = np.concatenate(costs, axis=1)
    return table.assign(
        value=table["shares"] * table["price"],
        **dict(zip(PARTS, parts, strict=True)),
        cost=parts.sum(axis=0),
    )
