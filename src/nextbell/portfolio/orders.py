"""The backtest's step taken once: from holdings and cash to the next bar's orders."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.text import count, day
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe
from nextbell.portfolio.accounts import LotAccount
from nextbell.portfolio.backtest import Backtest
from nextbell.portfolio.limit_orders import limit_prices, slices
from nextbell.portfolio.market_data import MarketData
from nextbell.portfolio.performance import label
from nextbell.portfolio.policy import NoSolution, Remark
from nextbell.portfolio.signals import tested
from nextbell.portfolio.simulation import Simulation


@dataclass(frozen=True)
class Orders:
    """What to trade in the next bar.

    Attributes:
        strategy: The name of the policy.
        table: A row an order, sales first: `ticker`, `side`, `shares` (negative for a sale), the
            last quoted `price`, the `value`, the estimated `cost`, the shares `held` before it,
            the policy's `weight`, the `limit_price` and the `trade_date`. A trade above the
            exchange's largest order has several rows.
        trade_date: That of the bar in which they are to be filled.
        at_close: Whether the backtest fills them only at that bar's close, and never at its open.
        positions: A row for each holding that counts: `ticker`, `shares`, `price` and `value`.
        wealth: The cash and those holdings, at the last quoted closes.
        cash: What would be left of the cash, were all filled at those closes.
        remarks: On holdings that are left alone, and on why there are no orders.
    """

    strategy: str
    table: pd.DataFrame
    trade_date: pd.Timestamp
    at_close: bool
    positions: pd.DataFrame
    wealth: float
    cash: float
    remarks: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """Their number, size and cost, in words."""
        orders = count(len(self.table), "order")
        values = self.table["value"]
        sold = abs(values[values < 0].sum())
        bought = values[values > 0].sum()
        when = "at the close of" if self.at_close else "on"
        return (
            f"{orders} for {label(self.strategy)} {when} {day(self.trade_date)}, on a wealth of "
            f"{self.wealth:,.2f}: sell {sold:,.2f} and buy {bought:,.2f}, at an estimated cost of "
            f"{self.table['cost'].sum():,.2f}. That leaves {self.cash:,.2f} in cash."
        )


def orders_for(
    backtest: Backtest,
    universe: Universe,
    views: pd.DataFrame,
    horizon: int,
    delay: int,
    holdings: Mapping[str, float],
    cash: float,
    decisions: Mapping[int, int],
    trade_date: pd.Timestamp,
) -> Orders:
    """The orders that the leading policy would place at the last close of `universe`.

    Args:
        backtest: The policy, the rules and the costs.
        universe: The data up to that close.
        views: All forecasts since the test began, as `Backtest.run` takes them.
        horizon: The bars for which each holds.
        delay: The closes that pass before its outcome starts.
        holdings: Shares by ticker, negative for a short position.
        cash: The money beside them.
        decisions: Each day at whose close the policy is asked, with the day of its forecasts.
        trade_date: That of the next bar.
    """
    today = len(universe) - 1
    name, policy = next(iter(backtest.policies(universe).items()))
    venue = backtest.venue(universe, tested(views).index.min(), in_lots=True)

    account = LotAccount(venue, cash)
    account.prices = venue.quotes(today)
    account.shares, remarks = _counted(holdings, venue.data, account.prices, backtest.delist_after)
    if account.wealth <= 0:
        cause = f"The holdings and the cash are worth {account.wealth:,.2f}. Give --cash."
        raise UserError(" ".join([cause, *remarks]))

    simulation = backtest.simulation(venue, views, horizon, delay, decisions)
    said: list[Remark] = []
    try:
        weights = simulation.place_orders(policy, account, today, said)
        remarks += [f"The portfolio {label(name)} {one.text}" for one in dict.fromkeys(said)]
    except NoSolution as reason:
        weights = (account.shares + account.orders) * account.prices / account.wealth
        remarks.append(f"The holdings are kept: {reason}")
    if today not in decisions:
        remarks.append(_between_rebalancings(backtest, simulation, today))
    if backtest.room == 0 and account.orders.any():
        remarks.append("Each limit price is the last close. backtest.room=2 lets the prices move.")

    volumes = venue.data.usual_volumes[today]
    costs = venue.costs.total(today, account.orders, account.prices, volumes)
    table = _orders_table(account, weights, costs, trade_date)
    positions = _positions_table(account)
    return Orders(
        strategy=name,
        table=table,
        trade_date=trade_date,
        at_close=delay > 0,
        positions=positions,
        wealth=cash + positions["value"].sum(),
        cash=cash - table["value"].sum() - table["cost"].sum(),
        remarks=tuple(remarks),
    )


def _between_rebalancings(backtest: Backtest, simulation: Simulation, today: int) -> str:
    decided = simulation.last_rebalancing(today)
    undone = ""
    if decided is not None:
        undone = f", and finish that of {day(simulation.venue.data.dates[decided])}"
    return (
        f"By backtest.rebalance={backtest.rebalance} there is no rebalancing today. Any orders "
        f"only sell stocks that have left{undone}. --rebalance asks for one today."
    )


def _orders_table(
    account: LotAccount, weights: np.ndarray, costs: np.ndarray, trade_date: pd.Timestamp
) -> pd.DataFrame:
    venue = account.venue
    instruments, shares = slices(venue, account.orders)
    prices = _as_quoted(account.prices)[instruments]
    columns = {
        "ticker": venue.data.tickers[instruments],
        "side": np.where(shares > 0, "buy", "sell"),
        "shares": _whole(shares),
        "price": prices,
        "value": (shares * prices).round(2),
        "cost": (costs[instruments] * shares / account.orders[instruments]).round(2),
        "held": _whole(account.shares[instruments]),
        "weight": weights[instruments],
        "limit_price": limit_prices(venue, account.orders, trade_date)[instruments],
        "trade_date": trade_date,
    }
    table = pd.DataFrame(columns)
    return table.sort_values(["side", "ticker"], ascending=[False, True], ignore_index=True)


def _whole(shares: np.ndarray) -> np.ndarray:
    """As integers, unless a holding or `backtest.lot` has a fraction of a share."""
    shares = shares.round(8)
    if (shares == shares.round()).all():
        return shares.astype(np.int64)
    return shares


def _positions_table(account: LotAccount) -> pd.DataFrame:
    prices = _as_quoted(account.prices)
    columns = {
        "ticker": account.venue.data.tickers,
        "shares": account.shares,
        "price": prices,
        "value": (account.shares * prices).round(2),
    }
    return pd.DataFrame(columns)[account.shares != 0].reset_index(drop=True)


def _as_quoted(prices: np.ndarray) -> np.ndarray:
    """The prices without the rounding error of single precision, also of one over a factor."""
    cents = prices.round(2)
    seven_digits = np.char.mod("%.7g", prices).astype(float)
    return np.where(np.isclose(prices, cents, rtol=3e-7, atol=0), cents, seven_digits)


def _counted(
    holdings: Mapping[str, float], data: MarketData, prices: np.ndarray, delist_after: int
) -> tuple[np.ndarray, list[str]]:
    """(instruments,): the shares that count in the wealth, and remarks on the others."""
    tickers = data.tickers
    recognised = _recognised(holdings, data, prices)
    shares = np.zeros(len(tickers))
    for name, ticker in recognised.items():
        shares[tickers.get_loc(ticker)] += holdings[name]

    remarks = []
    unknown = [name for name in holdings if name not in recognised]
    if unknown:
        hint = f" It trades {tickers[0]}." if len(tickers) == 1 else ""
        remarks.append(
            f"Left alone and not counted in the wealth, since the run does not know them: "
            f"{listing(unknown, 20)}.{hint}"
        )

    bars_since = data.trading[::-1].argmax(axis=0)
    delisted = bars_since >= delist_after  # The backtest no longer holds such a stock either.
    halted = ~delisted & (bars_since > 0)
    for which, words in (
        (delisted, "Left alone and not counted in the wealth, since their bars ended long ago"),
        (halted, "Counted at an old close, since they have had no bar after it"),
    ):
        held = np.flatnonzero(which & (shares != 0))
        if len(held):
            named = (f"{tickers[i]} ({data.dates[-1 - bars_since[i]]:%Y-%m-%d})" for i in held)
            remarks.append(f"{words}: {listing(named, 20)}.")
    return np.where(delisted, 0, shares), remarks


def _recognised(
    holdings: Mapping[str, float], data: MarketData, prices: np.ndarray
) -> dict[str, str]:
    """The data's ticker for each name among the holdings that has one, and a price."""
    # A single file's run may have another name than its stock's ticker.
    ticker_of = dict(zip(data.universe.symbols, data.tickers, strict=True))
    found = {name: ticker_of[symbol] for name, symbol in matches(holdings, ticker_of).items()}
    found |= matches(holdings, data.tickers)
    priced = set(data.tickers[prices > 0])
    return {name: ticker for name, ticker in found.items() if ticker in priced}
