"""Orders in the form that an exchange takes: with a limit price, and not above its largest size."""

import numpy as np
import pandas as pd

from nextbell.portfolio.venue import Venue

ON_TICK = 2e-7  # A price within this share of a tick's multiple is on it: single precision.


def limit_prices(venue: Venue, orders: np.ndarray, trade_date: pd.Timestamp) -> np.ndarray:
    """(instruments,): the limit price of each order that is placed at the data's last close.

    It is the order's worst price, kept within the exchange's limits for that date, and rounded to a
    tick towards the close.

    Args:
        venue: The market data and the rules.
        orders: (instruments,), in shares, and negative to sell.
        trade_date: That of the next bar.
    """
    data = venue.data
    today = len(data.dates) - 1
    dates = data.dates.append(pd.DatetimeIndex([trade_date]))
    limits = np.atleast_2d(venue.price_limit or venue.rules.limits(data, dates))[-1]
    limits = np.minimum(limits, 1)
    # A limit counts from the last close of an earlier date, also for intraday bars.
    day_before = max(int(data.dates.searchsorted(trade_date.normalize())) - 1, 0)
    reference = data.last_closes[day_before] * data.ratios[today]

    prices = venue.worst_prices(today, orders)
    prices = np.fmin(np.fmax(prices, reference * (1 - limits)), reference * (1 + limits))
    ticks = venue.rules.ticks(pd.Index(data.universe.symbols), prices)
    steps = prices / ticks
    steps = np.where(orders > 0, np.floor(steps * (1 + ON_TICK)), np.ceil(steps * (1 - ON_TICK)))
    return np.asarray(steps / np.round(1 / ticks))


def slices(venue: Venue, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The orders, with each that is above the exchange's largest cut into several.

    Returns:
        Each slice's instrument and its shares. An odd lot is in an order's last slice.
    """
    assert venue.lots
    largest = venue.rules.largest_orders(pd.Index(venue.data.universe.symbols))
    instruments = []
    shares = []
    for instrument in orders.nonzero()[0]:
        step = venue.lots.step[instrument]
        most = max(np.floor(largest[instrument] / step), 1) * step
        sizes = _sizes(abs(orders[instrument]), most, venue.lots.least[instrument])
        instruments += [instrument] * len(sizes)
        shares += [np.sign(orders[instrument]) * size for size in sizes]
    return np.array(instruments, dtype=int), np.array(shares, dtype=float)


def _sizes(total: float, most: float, least: float) -> list[float]:
    """Sizes from `least` to `most` that sum to `total`."""
    if total <= most:
        return [total]
    full, rest = divmod(total, most)
    sizes = [most] * int(full)
    if 0 < rest < least < most:
        sizes[-1] -= least
        rest += least
    if rest:
        sizes.append(rest)
    return sizes
