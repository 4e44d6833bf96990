"""The backtest's step taken once: from holdings and cash to the next bar's orders."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe
from nextbell.portfolio.backtest import Backtest
from nextbell.portfolio.performance import label
from nextbell.portfolio.policy import NoSolution, ask
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.tape import Tape


@dataclass(frozen=True)
class Orders:
    """What to trade in the next bar.

    Attributes:
        strategy: The name of the policy.
        table: A row an order, sales first: `ticker`, `side`, `shares` (negative for a sale), the
            last quoted `price`, the `value`, the estimated `cost`, the shares `held` before it, and
            the policy's `weight`.
        positions: A row for each holding that counts: `ticker`, `shares`, `price` and `value`.
        wealth: The cash and those holdings, at the last quoted closes.
        cash: What would be left of the cash, were all filled at those closes.
        remarks: On holdings that are left alone, and on why there are no orders.
    """

    strategy: str
    table: pd.DataFrame
    positions: pd.DataFrame
    wealth: float
    cash: float
    remarks: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """Their number, size and cost, in words."""
        values, count = self.table["value"], len(self.table)
        return (
            f"{count:,} order{'' if count == 1 else 's'} for {label(self.strategy)}, on a wealth "
            f"of {self.wealth:,.2f}: sell {abs(values[values < 0].sum()):,.2f} and buy "
            f"{values[values > 0].sum():,.2f}, at an estimated cost of "
            f"{self.table['cost'].sum():,.2f}. That leaves {self.cash:,.2f} in cash."
        )


def orders_for(
    backtest: Backtest,
    universe: Universe,
    views: pd.DataFrame,
    span: tuple[int, int],
    holdings: Mapping[str, float],
    cash: float,
) -> Orders:
    """The orders that the leading policy would place at the last close of `universe`.

    Args:
        backtest: The policy, the rules and the costs.
        universe: The data up to that close.
        views: All forecasts since the test began, as `Backtest.run` takes them.
        span: Their horizon and their delay.
        holdings: Shares by ticker, negative for a short position.
        cash: The money beside them.
    """
    day, (name, policy) = len(universe) - 1, next(iter(backtest.policies(universe).items()))
    venue = backtest.venue(universe, views.index.min(), in_lots=True)
    prices, tickers = venue.quotes(day), venue.tape.tickers
    shares, remarks = _counted(holdings, venue.tape, prices, backtest.delist_after)
    if (wealth := float(cash + shares @ prices)) <= 0:
        raise UserError(
            " ".join([f"The holdings and the cash are worth {wealth:,.2f}. Give --cash.", *remarks])
        )
    weights, orders = shares * prices / wealth, np.zeros(len(tickers))
    try:
        if (source := backtest.decisions(universe, views, *span).get(day)) is None:
            raise NoSolution(f"backtest.rebalance={backtest.rebalance} changes nothing today.")
        signals = Signals(venue.tape, views, *span)
        weights = ask(policy, venue, signals, day, source, shares * prices, wealth)
        orders = venue.orders(day, venue.target(day, weights, shares, cash), shares, cash)
    except NoSolution as reason:
        remarks.append(f"The holdings are kept: {reason}")
    costs = venue.costs.parts(day, orders, prices, venue.tape.usual_volumes[day]).sum(axis=0)
    quotes = np.char.mod("%.7g", prices).astype(float)  # Less the rounding of single precision.
    table = pd.DataFrame(
        {
            "ticker": tickers,
            "side": np.where(orders > 0, "buy", "sell"),
            "shares": orders,
            "price": quotes,
            "value": (orders * quotes).round(2),
            "cost": costs.round(2),
            "held": shares,
            "weight": weights,
        }
    )[orders != 0].sort_values(["side", "ticker"], ascending=[False, True], ignore_index=True)
    positions = pd.DataFrame(
        {"ticker": tickers, "shares": shares, "price": quotes, "value": (shares * quotes).round(2)}
    )[shares != 0].reset_index(drop=True)
    cash_after = cash - orders @ prices - costs.sum()
    return Orders(name, table, positions, wealth, cash_after, tuple(remarks))


def _counted(
    holdings: Mapping[str, float], tape: Tape, prices: np.ndarray, delist_after: int
) -> tuple[np.ndarray, list[str]]:
    """(instruments,): the shares that count in the wealth, and remarks on the others."""
    tickers, remarks = tape.tickers, []
    # A single file's run may have another name than its stock's ticker.
    symbols = dict(zip(tape.universe.symbols, tickers, strict=True))
    spelling = {name: symbols[symbol] for name, symbol in matches(holdings, symbols).items()}
    spelling |= matches(holdings, tickers)
    priced = set(tickers[prices > 0])
    spelling = {name: ticker for name, ticker in spelling.items() if ticker in priced}
    shares = np.zeros(len(tickers))
    np.add.at(shares, tickers.get_indexer(list(spelling.values())), [holdings[k] for k in spelling])
    if unknown := [ticker for ticker in holdings if ticker not in spelling]:
        known = f" It trades {tickers[0]}." if len(tickers) == 1 else ""
        remarks.append(
            f"Left alone and not counted in the wealth, since the run does not know them: "
            f"{listing(unknown, 20)}.{known}"
        )
    bars_since = tape.trading[::-1].argmax(axis=0)
    ended = bars_since >= delist_after  # The backtest no longer holds such a stock either.
    for which, words in (
        (ended, "Left alone and not counted in the wealth, since their bars ended long ago"),
        (~ended & (bars_since > 0), "Counted at an old close, since they have had no bar after it"),
    ):
        if len(held := np.flatnonzero(which & (shares != 0))):
            named = (f"{tickers[i]} ({tape.dates[-1 - bars_since[i]]:%Y-%m-%d})" for i in held)
            remarks.append(f"{words}: {listing(named, 20)}.")
    return np.where(ended, 0, shares), remarks
