"""Where a portfolio is traded, and the orders that its rules and its costs allow."""

from dataclasses import dataclass

import numpy as np

from nextbell.portfolio.benchmark import Benchmark
from nextbell.portfolio.costs import Costs
from nextbell.portfolio.rules import Lots
from nextbell.portfolio.tape import Tape

WORTHWHILE = 100  # Only an order of this many minimum fees is placed, unless it closes a position.


@dataclass(frozen=True)
class Venue:
    """The prices, the rules and the costs that all strategies share.

    Attributes:
        tape: The prices.
        costs: What an order costs.
        lots: The sizes of an order; None for any fraction of a share, in any amount.
        participation: The largest share of a bar's volume that an order takes.
        same_day_sales: Whether shares may be sold on the date on which they were bought.
        benchmark: The index that strategies are measured against; None for equal weights.
    """

    tape: Tape
    costs: Costs
    lots: Lots | None = None
    participation: float = np.inf
    same_day_sales: bool = True
    benchmark: Benchmark | None = None

    def quotes(self, day: int) -> np.ndarray:
        """The last quoted closes; 0 before the first bar."""
        return np.nan_to_num(self.tape.quotes[day])

    def target(self, day: int, weights: np.ndarray, shares: np.ndarray, cash: float) -> np.ndarray:
        """The positions that whole lots bring nearest to `weights`, at the day's quoted closes."""
        assert self.lots
        prices = self.quotes(day)
        money = weights * (cash + shares @ prices)
        wanted = np.divide(money, prices, out=np.zeros(len(prices)), where=prices > 0)
        # Only a position that is closed or reversed sheds its odd lot.
        start = np.where(wanted * shares > 0, shares, 0)
        target = start + self.lots.nearest(wanted - start)
        return np.where(target * wanted > 0, target, 0)

    def orders(self, day: int, target: np.ndarray, shares: np.ndarray, cash: float) -> np.ndarray:
        """The orders for the bar after `day` that move `shares` towards `target`.

        They are held to the usual volume, and to what the day's closes would pay for. The sale of a
        halted stock pays for nothing.
        """
        prices, volumes = self.quotes(day), self.tape.usual_volumes[day]
        orders = self.capped(target - shares, self.participation * volumes)
        small = np.abs(orders) * prices < WORTHWHILE * self.costs.min_fee
        orders[small & (target * shares > 0)] = 0
        halted = ~self.tape.trading[day]
        funded = self.affordable(day, np.where(halted, 0, orders), shares, cash, prices, volumes)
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

        def cost(some: np.ndarray) -> np.ndarray:
            return np.asarray(self.costs.parts(day, some, prices, volumes).sum(axis=0))

        wealth, wanted = cash + shares @ prices, shares + orders
        kept = np.minimum(np.maximum(shares, np.minimum(wanted, 0)), np.maximum(wanted, 0))
        added = (wanted - kept) * self.tape.members[day]
        longs, shorts = np.maximum(added, 0), np.minimum(added, 0)
        room, needed = wealth + np.minimum(kept, 0) @ prices, -shorts @ prices
        if needed > max(room, 0):
            shorts = self._whole(shorts * max(room, 0) / needed)
        others = kept + shorts - shares
        if not longs.any():
            return np.asarray(others)

        def outlay(bought: np.ndarray) -> np.ndarray:
            return np.asarray(bought * prices + cost(others + bought))

        room, whole = wealth - np.maximum(kept, 0) @ prices, outlay(longs).sum()
        if whole <= room:
            return np.asarray(others + longs)
        # A minimum fee does not shrink with its order.
        fixed = cost(others).sum() + self.costs.min_fee * np.count_nonzero(longs)
        share = (room - fixed) / (whole - fixed) if room > fixed else 0.0
        bought = self._whole(longs * share)
        if self.lots:
            # What rounding down has left goes to the orders that it cut most, a lot each.
            # Orders of as many lots are cut alike. The cheaper then goes first, whatever its name.
            more = np.minimum(np.maximum(bought + self.lots.step, self.lots.least), longs)
            cut = ((bought - longs * share) / self.lots.step).round(9)
            most_cut = np.lexsort((prices * self.lots.step, cut))
            spent = outlay(bought)
            raised = most_cut[(outlay(more) - spent)[most_cut].cumsum() <= room - spent.sum()]
            bought[raised] = more[raised]
        return np.asarray(others + bought)

    def _whole(self, orders: np.ndarray) -> np.ndarray:
        return self.lots.within(orders) if self.lots else orders
