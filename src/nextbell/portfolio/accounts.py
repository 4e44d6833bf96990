"""Cash, positions and the orders that wait, in fractions of a share or in whole lots."""

from typing import NamedTuple

import numpy as np

from nextbell.portfolio.fills import Session
from nextbell.portfolio.venue import Venue

NEGLIGIBLE = 1e-10  # An order below this share of wealth is rounding error.
# Adjusted prices are rounded, so only a larger step in their ratio to the quoted ones is an event.
ROUNDING, LARGEST_DIVIDEND = 5e-4, 0.09
SMALLEST_MERGER = 0.02  # No dividend is negative, so a smaller step the other way is rounding too.


class Fill(NamedTuple):
    """The trades of one session. Each array has an entry for each of `instruments`.

    Attributes:
        session: `open`, `close`, `delisting`, or `end` for the sale at the end of the record.
        ordered: The shares that were ordered, of which `shares` were filled. Sales are negative.
        costs: (3, instruments), as `Costs.parts` gives them.
        turned: How many positions were opened, closed or reversed.
    """

    day: int
    session: str
    instruments: np.ndarray
    ordered: np.ndarray
    shares: np.ndarray
    prices: np.ndarray
    costs: np.ndarray
    turned: int


class Account:
    """Trades any fraction of a share at adjusted prices, and meets its weights at the fill.

    Attributes:
        prices: The latest, for each instrument.
        fills: All so far.
        income: For each instrument, the running day's dividends and its gain on reopening, less its
            fee for borrowing.
        cashed_out: For each halted instrument that was cashed out, its value at its last close.
    """

    def __init__(self, venue: Venue, cash: float) -> None:
        count = len(venue.tape.tickers)
        self.venue, self.cash = venue, cash
        self.shares, self.prices, self.income, self.cashed_out = np.zeros((4, count))
        self.fills: list[Fill] = []
        self._weights, self._bought_today = np.zeros((2, count))
        self._waiting = np.zeros(count, dtype=bool)

    @property
    def wealth(self) -> float:
        """The cash and the positions, at the latest prices."""
        return float(self.cash + self.shares @ self.prices)

    def aim(self, day: int, weights: np.ndarray | None) -> None:
        """At the close of `day`: replace the orders that wait, or with None let them stand."""
        if weights is not None:
            held = self.shares * self.prices / self.wealth
            self._weights, self._waiting = weights, ~np.isclose(weights, held, 1e-12, 0)

    def keep(self, which: np.ndarray | bool = True) -> None:
        """Cancel the orders that wait."""
        self._waiting &= ~np.asarray(which)

    def start_day(self, day: int, years: float, new_date: bool) -> None:
        """Pay for the short positions over the `years` since the last bar."""
        self.income = (
            np.minimum(self.shares, 0) * self.prices * (self.venue.costs.borrowing * years)
        )
        self.cash += self.income.sum()
        if new_date:
            self._bought_today[:] = 0

    def trade(self, day: int, session: Session) -> None:
        """Fill the orders that the session allows, at `prices`."""
        if not self._waiting.any():
            return
        gaps = self._weights * (wealth := self.wealth) - self.shares * self.prices
        ready = self._waiting & self._possible(gaps, day, session)
        self._waiting &= ~ready
        ready &= np.abs(gaps) > NEGLIGIBLE * wealth
        if not ready.any():
            return
        target = self._weights * wealth / np.where(ready, self.prices, 1)
        ordered = np.where(ready, target - self.shares, 0)
        orders = self.venue.affordable(day, ordered, self.shares, self.cash, self.prices, None)
        self._book(day, session.name, ordered, orders, None)
        if session.name == "open" and self._waiting.any():
            # Sales that wait for the close may yet pay for what was cut.
            self._waiting |= ~np.isclose(orders, ordered, rtol=1e-9, atol=0)

    def close_out(self, day: int, session: str, which: np.ndarray | bool = True) -> None:
        """Close positions at `prices`, whatever the exchange would allow."""
        orders = -self.shares * which
        self._book(day, session, orders, orders, None)
        self.keep(which)

    def cash_out(self, day: int, which: np.ndarray, left: float) -> None:
        """Close positions in halted stocks, at the share `left` of their last prices."""
        self.cashed_out += self.shares * self.prices * which
        self.prices = self.prices * np.where(which, left, 1)
        self.close_out(day, "delisting", which)

    def reopen(self, moves: np.ndarray, left: float) -> None:
        """Book what stocks that were cashed out at `left` turn out to have been worth.

        Args:
            moves: Each one's close over its last one before the halt; NaN while it is halted.
            left: As for `cash_out`.
        """
        gains = self.cashed_out * np.nan_to_num(moves - left)
        self.cashed_out = np.where(np.isnan(moves), self.cashed_out, 0)
        self.income += gains
        self.cash += gains.sum()

    def _possible(self, orders: np.ndarray, day: int, session: Session) -> np.ndarray:
        sellable = session.can_sell[day] & (self._bought_today == 0)
        return np.where(orders > 0, session.can_buy[day], sellable)

    def _book(
        self,
        day: int,
        session: str,
        ordered: np.ndarray,
        orders: np.ndarray,
        volumes: np.ndarray | None,
    ) -> None:
        traded = orders.nonzero()[0]
        if not len(traded):
            return
        costs = self.venue.costs.parts(day, orders, self.prices, volumes)
        shares = self.shares + orders
        turned = np.count_nonzero(np.sign(shares) != np.sign(self.shares))
        self.cash -= orders @ self.prices + costs.sum()
        self.shares = shares
        if not self.venue.same_day_sales:
            self._bought_today += np.maximum(orders, 0)
        figures = ordered[traded], orders[traded], self.prices[traded], costs[:, traded]
        self.fills.append(Fill(day, session, traded, *figures, int(turned)))


class LotAccount(Account):
    """Trades whole lots at quoted prices. A bar's orders are fixed at the close before it.

    A step of up to `LARGEST_DIVIDEND` between the adjusted and the quoted prices is a dividend, and
    is paid in cash. Any other changes the number of shares, and the odd fraction is paid.
    """

    def __init__(self, venue: Venue, cash: float) -> None:
        super().__init__(venue, cash)
        self._target, self._orders, self._taken = np.zeros((3, len(self.shares)))
        self._ratios = venue.tape.ratios[0]

    def aim(self, day: int, weights: np.ndarray | None) -> None:
        if weights is not None:
            self._target = self.venue.target(day, weights, self.shares, self.cash)
        self._orders = np.zeros(len(self.shares))
        if (self._target != self.shares).any():
            self._orders = self.venue.orders(day, self._target, self.shares, self.cash)

    def start_day(self, day: int, years: float, new_date: bool) -> None:
        super().start_day(day, years, new_date)
        self._taken[:] = 0
        tape = self.venue.tape
        # Steps too small to count add up for a position, from the day on which it was opened.
        self._ratios = np.where(self.shares != 0, self._ratios, tape.ratios[day - 1])
        steps = self._ratios / tape.ratios[day]
        events = (steps > 1 + ROUNDING) | (steps < 1 - SMALLEST_MERGER)
        if not events.any():
            return
        self._ratios = np.where(events, tape.ratios[day], self._ratios)
        steps = np.where(events, steps, 1)
        splits = np.where(np.isclose(steps, steps.round(2), rtol=1e-4), steps.round(2), steps)
        splits[(steps > 1) & (steps < 1 + LARGEST_DIVIDEND)] = 1
        shares = np.where(splits == 1, self.shares, np.floor(self.shares * splits + 1e-6))
        owed = self.shares * steps - shares
        paid = np.where(shares > 0, np.maximum(owed, 0), owed) * self.venue.quotes(day)
        self._orders, self._target = (
            np.where(splits == 1, orders, self._after_split(orders, splits, shares)) + base
            for orders, base in ((self._orders, 0), (self._target - self.shares, shares))
        )
        self.shares = shares
        self.income += paid
        self.cash += paid.sum()

    def trade(self, day: int, session: Session) -> None:
        orders = self._orders * self._possible(self._orders, day, session)
        if not orders.any():
            return
        venue, volumes = self.venue, self.venue.tape.volumes[day]
        orders = venue.capped(orders, venue.participation * volumes - self._taken)
        orders = venue.affordable(day, orders, self.shares, self.cash, self.prices, volumes)
        self._book(day, session.name, self._orders, orders, volumes)
        self._orders = self._orders - orders
        self._taken += np.abs(orders)

    def keep(self, which: np.ndarray | bool = True) -> None:
        self._target = np.where(which, self.shares, self._target)
        self._orders = np.where(which, 0, self._orders)

    def _after_split(self, orders: np.ndarray, splits: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Orders for the same value in the new shares. One that closed a position still does."""
        assert self.venue.lots
        return np.where(orders == -self.shares, -held, self.venue.lots.within(orders * splits))
