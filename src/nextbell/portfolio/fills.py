"""The prices at which orders can be filled, and the times at which they cannot."""

from dataclasses import dataclass

import numpy as np

from nextbell.data import calendars
from nextbell.portfolio.tape import Tape, earlier

NEAR_LIMIT = 0.95  # A limit price is rounded to a tick, so a 10% limit can bind at 9.6%.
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


def sessions(tape: Tape, at_open: bool, limits: np.ndarray | float, quoted: bool) -> list[Session]:
    """Each day's sessions in order. The last is the close.

    Args:
        tape: The prices.
        at_open: Whether orders may be filled at real opens, or only at closes.
        limits: The largest move that the exchange allows in a day, such as 0.1.
        quoted: Whether the prices are to be those quoted on the day, or the adjusted ones.
    """
    prices = ({"open": tape.opens} if at_open else {}) | {"close": tape.closes}
    before, scale = earlier(tape.last_closes), tape.ratios if quoted else 1.0
    # A limit counts from the last close of an earlier date, also for intraday bars.
    reference = before[tape.dates.searchsorted(tape.dates.normalize())]
    bound = _bound(tape, limits, reference)
    result = []
    for name, table in prices.items():
        trading, move = np.isfinite(table), table / reference - 1
        marks = np.nan_to_num(np.where(trading, table, before) * scale)
        result.append(Session(name, marks, trading & ~(move >= bound), trading & ~(move <= -bound)))
    return result


def _bound(tape: Tape, limits: np.ndarray | float, reference: np.ndarray) -> np.ndarray | float:
    """The move from which a price counts as standing at its limit."""
    if calendars.spacing(tape.dates) > 4 * calendars.DAY:
        return np.inf  # A week's move says nothing of its last day's.
    if tape.universe.is_as_quoted:  # They may be adjusted without a word.
        return NEAR_LIMIT * limits
    exact = limits - HALF_TICK / (reference * tape.ratios) - 1e-4
    return np.where(tape.universe.has_quote, exact, NEAR_LIMIT * limits)
