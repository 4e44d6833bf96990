"""Where a portfolio is traded: when orders can be filled, and how large they may be."""

from dataclasses import dataclass

import numpy as np

from nextbell.data import calendars
from nextbell.portfolio.benchmark import Benchmark
from nextbell.portfolio.costs import Costs
from nextbell.portfolio.market_data import MarketData, lagged
from nextbell.portfolio.rules import Lots, Rules

WORTHWHILE = 100  # Only an order of this many minimum fees is placed, unless it closes a position.
NEAR_LIMIT = 0.95  # A limit price is rounded to a tick, so a 10% limit can bind at 9.6%.
MOST_ROOM = 0.1  # The furthest that a limit price lies from the close, as a share of it.
HALF_TICK = 0.0051  # Of a quoted price, with room for the rounding of adjusted ones.


@dataclass(frozen=True)
class Session:
    """The open or the close of each day. Every array has the shape (days, instruments).

    Attributes:
        name: `open` or `close`.
        prices: The price in that session, or else the last one before it; 0 before the first bar.
        can_buy: Whether an order to buy would be filled.
        can_sell: Whether an order to sell would be filled.
    """

    name: str
    prices: np.ndarray
    can_buy: np.ndarray
    can_sell: np.ndarray


@dataclass(frozen=True)
class Venue:
    """The market data, the rules and the costs that all strategies of a backtest share.

    Positions and orders are arrays of the shape (instruments,), in shares. A short position and a
    sale are negative.

    Attributes:
        data: The prices and volumes.
        rules: The exchange's.
        costs: What an order costs.
        benchmark: The index that strategies are measured against; None for equal weights.
        price_limit: One limit on every stock's move in a day, in place of those of `rules`.
        lots: The sizes of an order, which is then filled at quoted prices. None is any fraction of
            a share, in any amount, at adjusted prices.
        participation: The largest share of a bar's volume that an order takes.
        room: How far an order's limit price lies from the close, in volatilities of a bar.
    """

    data: MarketData
    rules: Rules
    costs: Costs
    benchmark: Benchmark | None = None
    price_limit: float | None = None
    lots: Lots | None = None
    participation: float = np.inf
    room: float = 0.0

    def sessions(self, at_open: bool) -> list[Session]:
        """Each day's sessions in order. The last is the close.

        Args:
            at_open: Whether orders may be filled at real opens, or only at closes.
        """
        data = self.data
        tables = {"close": data.closes}
        if at_open:
            tables = {"open": data.opens, "close": data.closes}
        scale = data.ratios if self.lots else 1.0
        closes_before = lagged(data.last_closes)
        # A limit counts from the last close of an earlier date, also for intraday bars.
        reference = closes_before[data.first_of_date]
        limit = self._move_at_limit(reference)

        sessions = []
        for name, table in tables.items():
            trading = np.isfinite(table)
            move = table / reference - 1
            prices = np.nan_to_num(np.where(trading, table, closes_before) * scale)
            can_buy = trading & ~(move >= limit)
            can_sell = trading & ~(move <= -limit)
            sessions.append(Session(name, prices, can_buy, can_sell))
        return sessions

    def quotes(self, day: int) -> np.ndarray:
        """(instruments,): the last quoted closes; 0 before the first bar."""
        return np.nan_to_num(self.data.quotes[day])

    def worst_prices(self, day: int, orders: np.ndarray) -> np.ndarray:
        """(instruments,): the day's quoted closes, moved by `room` against each order."""
        moves = np.minimum(self.room * self.data.volatility[day], MOST_ROOM)
        return np.asarray(self.quotes(day) * (1 + np.sign(orders) * moves))

    def target(self, day: int, weights: np.ndarray, shares: np.ndarray, cash: float) -> np.ndarray:
        """The positions that whole lots bring nearest to `weights`, at the day's quoted closes."""
        assert self.lots
        prices = self.quotes(day)
        values = weights * (cash + shares @ prices)
        wanted = np.divide(values, prices, out=np.zeros(len(prices)), where=prices > 0)
        # Only a position that is closed or reversed sheds its odd lot.
        start = np.where(wanted * shares > 0, shares, 0)
        target = start + self.lots.nearest(wanted - start)
        return np.where(target * wanted > 0, target, 0)

    def orders(self, day: int, target: np.ndarray, shares: np.ndarray, cash: float) -> np.ndarray:
        """The orders for the bar after `day` that move `shares` towards `target`.

        They are held to the usual volume, and to what the cash pays for even if all are filled at
        their `worst_prices`. The sale of a halted stock pays for nothing.
        """
        prices = self.quotes(day)
        volumes = self.data.usual_volumes[day]
        orders = self.capped(target - shares, self.participation * volumes)

        too_small = np.abs(orders) * prices < WORTHWHILE * self.costs.min_fee
        only_resizes = target * shares > 0
        orders[too_small & only_resizes] = 0

        halted = ~self.data.trading[day]
        fillable = np.where(halted, 0, orders)
        worst = self.worst_prices(day, fillable)
        funded = self.affordable(day, fillable, shares, cash, worst, volumes)
        return np.where(halted & (target == 0), orders, funded)

    def capped(self, orders: np.ndarray, most: np.ndarray) -> np.ndarray:
        """The orders, with those above `most` shares cut to whole lots. NaN is no cap."""
        assert self.lots
        cut = self.lots.within(np.sign(orders) * np.fmin(np.abs(orders), most))
        return np.where(np.abs(orders) > most, cut, orders)

    def affordable(
        self,
        day: int,
        orders: np.ndarray,
        shares: np.ndarray,
        cash: float,
        prices: np.ndarray,
        volumes: np.ndarray | None,
    ) -> np.ndarray:
        """The orders, cut so that they enlarge only members, and neither side beyond the wealth.

        Costs, and positions that cannot be closed, leave less for the new ones.
        """
        wealth = cash + shares @ prices
        wanted = shares + orders
        # What stays of each position once it has been reduced, and what is then added to it.
        kept = np.minimum(np.maximum(shares, np.minimum(wanted, 0)), np.maximum(wanted, 0))
        added = (wanted - kept) * self.data.members[day]

        short_room = max(wealth + np.minimum(kept, 0) @ prices, 0)
        short_sales = np.minimum(added, 0)
        short_value = -short_sales @ prices
        if short_value > short_room:
            short_sales = self._rounded_down(short_sales * short_room / short_value)
        others = kept + short_sales - shares

        purchases = np.maximum(added, 0)
        if not purchases.any():
            return np.asarray(others)
        long_room = wealth - np.maximum(kept, 0) @ prices
        purchases = self._paid_for(day, purchases, others, long_room, prices, volumes)
        return np.asarray(others + purchases)

    def _paid_for(
        self,
        day: int,
        purchases: np.ndarray,
        others: np.ndarray,
        money: float,
        prices: np.ndarray,
        volumes: np.ndarray | None,
    ) -> np.ndarray:
        """The purchases, cut in proportion until `money` pays for them and for all orders' costs.

        `others` are the orders that go with them.
        """

        def outlay(bought: np.ndarray) -> np.ndarray:
            costs = self.costs.total(day, others + bought, prices, volumes)
            return np.asarray(bought * prices + costs)

        needed = outlay(purchases).sum()
        if needed <= money:
            return purchases

        # A minimum fee does not shrink with its order.
        minimum_fees = self.costs.min_fee * np.count_nonzero(purchases)
        fixed = self.costs.total(day, others, prices, volumes).sum() + minimum_fees
        fraction = (money - fixed) / (needed - fixed) if money > fixed else 0.0
        bought = self._rounded_down(purchases * fraction)
        if not self.lots:
            return bought

        # What rounding down has left goes to the orders that it cut most, a lot each.
        # Orders of as many lots are cut alike. The cheaper then goes first, whatever its name.
        step = self.lots.step
        one_more = np.minimum(np.maximum(bought + step, self.lots.least), purchases)
        rounding = ((bought - purchases * fraction) / step).round(9)
        most_cut_first = np.lexsort((prices * step, rounding))
        spent = outlay(bought)
        extra = (outlay(one_more) - spent)[most_cut_first].cumsum()
        raised = most_cut_first[extra <= money - spent.sum()]
        bought[raised] = one_more[raised]
        return bought

    def _rounded_down(self, orders: np.ndarray) -> np.ndarray:
        return self.lots.within(orders) if self.lots else orders

    def _move_at_limit(self, reference: np.ndarray) -> np.ndarray | float:
        """The move from the `reference` closes at which a price counts as standing at its limit."""
        data = self.data
        if calendars.spacing(data.dates) > 4 * calendars.DAY:
            return np.inf  # A week's move says nothing of its last day's.
        limits = self.price_limit or self.rules.limits(data, data.dates)
        if data.universe.is_as_quoted:  # They may be adjusted without a word.
            return NEAR_LIMIT * limits
        exact = limits - HALF_TICK / (reference * data.ratios) - 1e-4
        return np.where(data.universe.has_quote, exact, NEAR_LIMIT * limits)
