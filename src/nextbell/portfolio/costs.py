"""What trading costs."""

from dataclasses import dataclass

import numpy as np

from nextbell.portfolio.market_data import MarketData

BASIS_POINT = 1e-4
PARTS = ("fee", "tax", "impact")


@dataclass(frozen=True)
class Costs:
    """The cost of an order of the value V, for q shares, on a day when Q are traded.

    The `fee` is max(rate V, min_fee), and never more than V. The `tax` is the exchange's rate times
    V. The `impact` is V (slippage + impact s √(q / Q)), where s is the recent volatility of a bar:
    the square-root law of price impact. Every rate is a share of the value, so 5 basis points are
    0.0005.

    Attributes:
        data: Gives the volatility.
        buy_fee: The rate on a purchase, and so on closing a short position.
        sell_fee: The rate on a sale.
        slippage: Paid on either.
        borrowing: Paid in a year on a short position.
        taxes: (days, 2), the tax rates on purchases and on sales.
        taxed: (instruments,), whether each pays those taxes; or one flag for all.
        min_fee: The least fee of an order, in money.
        impact: The coefficient of the square-root law.
    """

    data: MarketData
    buy_fee: float
    sell_fee: float
    slippage: float
    borrowing: float
    taxes: np.ndarray
    taxed: np.ndarray | bool = True
    min_fee: float = 0.0
    impact: float = 0.0

    def rates(self, day: int) -> tuple[float, float]:
        """What a purchase and a sale cost in proportion to their value."""
        buy_tax, sell_tax = self.taxes[day].tolist()
        buying = self.buy_fee + buy_tax + self.slippage
        selling = self.sell_fee + sell_tax + self.slippage
        return buying, selling

    def impacts(self, day: int, sizes: np.ndarray, volumes: np.ndarray) -> np.ndarray:
        """How far orders of these sizes move the price, as a share of it; 0 without a volume."""
        participation = np.divide(sizes, volumes, out=np.zeros(len(sizes)), where=volumes > 0)
        return np.asarray(self.impact * self.data.volatility[day] * np.sqrt(participation))

    def parts(
        self, day: int, orders: np.ndarray, prices: np.ndarray, volumes: np.ndarray | None
    ) -> np.ndarray:
        """(3, instruments): the `PARTS` of each order's cost, in money.

        Args:
            day: A position in the dates.
            orders: In shares, and negative to sell.
            prices: Of one share.
            volumes: In shares. An order has no impact where its volume is NaN, or all are None.
        """
        buying = orders > 0
        sizes = np.abs(orders)
        values = sizes * prices
        fees = values * np.where(buying, self.buy_fee, self.sell_fee)
        if self.min_fee:
            fees = np.minimum(np.maximum(fees, self.min_fee), values)
        taxes = values * np.where(buying, *self.taxes[day]) * self.taxed
        price_moves: np.ndarray | float = self.slippage
        if self.impact and volumes is not None:
            price_moves = self.slippage + self.impacts(day, sizes, volumes)
        return np.array([fees, taxes, values * price_moves])

    def total(
        self, day: int, orders: np.ndarray, prices: np.ndarray, volumes: np.ndarray | None
    ) -> np.ndarray:
        """(instruments,): the sum of each order's `parts`."""
        return np.asarray(self.parts(day, orders, prices, volumes).sum(axis=0))
