"""Cash, positions and the orders that wait, in fractions of a share or in whole lots.

All of this runs on every bar, where `np.count_nonzero` is much quicker than `any`.
"""

from typing import NamedTuple

import numpy as np

from nextbell.portfolio.venue import Session, Venue

NEGLIGIBLE = 1e-10  # An order below this share of wealth is rounding error.
# Adjusted prices are rounded, so only a larger step in their ratio to the quoted ones is an event.
ROUNDING = 5e-4
LARGEST_DIVIDEND = 0.09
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

    Each bar it is taken through `place_orders`, `start_day`, and `fill_orders` for each session.
    Every array has the shape (instruments,).

    Attributes:
        cash: The money beside the positions.
        shares: The positions, negative for a short one.
        prices: The latest prices, at which they are valued and traded.
        fills: All so far.
        income: The running day's dividends and gains on reopening, less the fees for borrowing.
        cashed_out: For each halted instrument that was cashed out, its value at its last close.
    """

    def __init__(self, venue: Venue, cash: float) -> None:
        count = len(venue.data.tickers)
        self.venue = venue
        self.cash = cash
        self.shares = np.zeros(count)
        self.prices = np.zeros(count)
        self.fills: list[Fill] = []
        self.income = np.zeros(count)
        self.cashed_out = np.zeros(count)
        self._weights = np.zeros(count)
        self._waiting = np.zeros(count, dtype=bool)
        self._bought_today = np.zeros(count)

    @property
    def wealth(self) -> float:
        """The cash and the positions, at the latest prices."""
        return float(self.cash + self.shares.dot(self.prices))

    @property
    def values(self) -> np.ndarray:
        """Each position in money, at the latest prices."""
        return np.asarray(self.shares * self.prices)

    def place_orders(self, day: int, weights: np.ndarray, which: np.ndarray | bool = True) -> None:
        """At the close of `day`: order new `weights`, for all instruments or for those flagged."""
        differs = _differ(weights, self.values / self.wealth, 1e-12)
        self._weights = np.where(which, weights, self._weights)
        self._waiting = np.where(which, differs, self._waiting)

    def cancel_orders(self, which: np.ndarray | bool = True) -> None:
        """Cancel the orders that wait, for all instruments or for those flagged."""
        self._waiting &= ~np.asarray(which)

    def start_day(self, day: int) -> None:
        """Pay for the short positions since the last bar, and free a past date's purchases."""
        data = self.venue.data
        self.income = np.zeros(len(self.shares))
        shorts = np.minimum(self.shares, 0.0)
        if np.count_nonzero(shorts):
            fee = self.venue.costs.borrowing * data.years_passed[day]
            self._receive(shorts * self.prices * fee)
        if data.first_of_date[day] == day:
            self._bought_today[:] = 0

    def fill_orders(self, day: int, session: Session) -> None:
        """Fill the orders that the session allows, at `prices`. The others go on waiting."""
        if not np.count_nonzero(self._waiting):
            return
        wealth = self.wealth
        shortfalls = self._weights * wealth - self.values
        ready = self._waiting & self._fillable(shortfalls, day, session)
        self._waiting &= ~ready
        ready &= np.abs(shortfalls) > NEGLIGIBLE * wealth
        if not np.count_nonzero(ready):
            return
        target = self._weights * wealth / np.where(ready, self.prices, 1)
        ordered = np.where(ready, target - self.shares, 0)
        filled = self.venue.affordable(day, ordered, self.shares, self.cash, self.prices, None)
        self._book(day, session.name, ordered, filled, None)
        if session.name == "open" and np.count_nonzero(self._waiting):
            # Sales that wait for the close may yet pay for what was cut.
            self._waiting |= _differ(filled, ordered, 1e-9)

    def close_out(self, day: int, session: str, which: np.ndarray | bool = True) -> None:
        """Close positions at `prices`, whatever the exchange would allow."""
        orders = -self.shares * which
        self._book(day, session, orders, orders, None)
        self.cancel_orders(which)

    def cash_out(self, day: int, which: np.ndarray, recovery: float) -> None:
        """Close positions in halted stocks, at the share `recovery` of their last prices."""
        self.cashed_out += self.values * which
        self.prices = self.prices * np.where(which, recovery, 1)
        self.close_out(day, "delisting", which)

    def reopen(self, moves: np.ndarray, recovery: float) -> None:
        """Book what stocks that were cashed out turn out to have been worth.

        Args:
            moves: Each one's close over its last one before the halt; NaN while it is halted.
            recovery: As it was for `cash_out`.
        """
        gains = self.cashed_out * np.nan_to_num(moves - recovery)
        self.cashed_out = np.where(np.isnan(moves), self.cashed_out, 0)
        self._receive(gains)

    def _receive(self, amounts: np.ndarray) -> None:
        self.income += amounts
        self.cash += amounts.sum()

    def _fillable(self, orders: np.ndarray, day: int, session: Session) -> np.ndarray:
        sellable = session.can_sell[day] & (self._bought_today == 0)
        return np.where(orders > 0, session.can_buy[day], sellable)

    def _book(
        self,
        day: int,
        session: str,
        ordered: np.ndarray,
        filled: np.ndarray,
        volumes: np.ndarray | None,
    ) -> None:
        """Pay for the `filled` shares and their costs, and note the fill."""
        traded = filled.nonzero()[0]
        if not len(traded):
            return
        costs = self.venue.costs.parts(day, filled, self.prices, volumes)
        shares = self.shares + filled
        fill = Fill(
            day=day,
            session=session,
            instruments=traded,
            ordered=ordered[traded],
            shares=filled[traded],
            prices=self.prices[traded],
            costs=costs[:, traded],
            turned=int(np.count_nonzero(np.sign(shares) != np.sign(self.shares))),
        )
        self.fills.append(fill)
        self.cash -= filled @ self.prices + costs.sum()
        self.shares = shares
        if not self.venue.rules.same_day_sales:
            self._bought_today += np.maximum(filled, 0)


class LotAccount(Account):
    """Trades whole lots at quoted prices. A bar's orders are fixed at the close before it.

    They are day orders: what their bar does not fill lapses.

    A step of up to `LARGEST_DIVIDEND` between the adjusted and the quoted prices is a dividend, and
    is paid in cash. Any other changes the number of shares, and the odd fraction is paid.

    Attributes:
        orders: The shares that are still to be traded in the coming or the running bar.
    """

    def __init__(self, venue: Venue, cash: float) -> None:
        super().__init__(venue, cash)
        count = len(self.shares)
        self.orders = np.zeros(count)
        self._volume_taken = np.zeros(count)
        self._ratios = venue.data.ratios[0]

    def place_orders(self, day: int, weights: np.ndarray, which: np.ndarray | bool = True) -> None:
        self.orders = np.zeros(len(self.shares))
        if np.any(which):
            target = self.venue.target(day, weights, self.shares, self.cash)
            target = np.where(which, target, self.shares)
            self.orders = self.venue.orders(day, target, self.shares, self.cash)

    def cancel_orders(self, which: np.ndarray | bool = True) -> None:
        self.orders = np.where(which, 0, self.orders)

    def start_day(self, day: int) -> None:
        super().start_day(day)
        self._volume_taken[:] = 0
        self._apply_splits_and_dividends(day)

    def fill_orders(self, day: int, session: Session) -> None:
        fillable = self.orders * self._fillable(self.orders, day, session)
        if not fillable.any():
            return
        venue = self.venue
        volumes = venue.data.volumes[day]
        capped = venue.capped(fillable, venue.participation * volumes - self._volume_taken)
        filled = venue.affordable(day, capped, self.shares, self.cash, self.prices, volumes)
        self._book(day, session.name, self.orders, filled, volumes)
        self.orders = self.orders - filled
        self._volume_taken += np.abs(filled)

    def _apply_splits_and_dividends(self, day: int) -> None:
        ratios = self.venue.data.ratios
        # Steps too small to count add up for a position, from the day on which it was opened.
        self._ratios = np.where(self.shares != 0, self._ratios, ratios[day - 1])
        steps = self._ratios / ratios[day]
        events = (steps > 1 + ROUNDING) | (steps < 1 - SMALLEST_MERGER)
        if not events.any():
            return
        self._ratios = np.where(events, ratios[day], self._ratios)
        steps = np.where(events, steps, 1)

        splits = np.where(np.isclose(steps, steps.round(2), rtol=1e-4), steps.round(2), steps)
        is_dividend = (steps > 1) & (steps < 1 + LARGEST_DIVIDEND)
        splits[is_dividend] = 1
        new_shares = np.where(splits == 1, self.shares, np.floor(self.shares * splits + 1e-6))
        owed = self.shares * steps - new_shares
        paid = np.where(new_shares > 0, np.maximum(owed, 0), owed) * self.venue.quotes(day)

        self.orders = self._after_splits(self.orders, splits, new_shares)
        self.shares = new_shares
        self._receive(paid)

    def _after_splits(
        self, orders: np.ndarray, splits: np.ndarray, new_shares: np.ndarray
    ) -> np.ndarray:
        """Orders for the same value in the new shares. One that closed a position still does."""
        assert self.venue.lots
        closing = orders == -self.shares
        restated = np.where(closing, -new_shares, self.venue.lots.within(orders * splits))
        return np.where(splits == 1, orders, restated)


def _differ(values: np.ndarray, others: np.ndarray, tolerance: float) -> np.ndarray:
    """Where they are more than this share of `others` apart. `np.isclose` is many times slower."""
    return np.asarray(np.abs(values - others) > tolerance * np.abs(others))
