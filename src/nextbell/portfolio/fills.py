"""The prices at which orders can be filled, and the times at which they cannot."""

from dataclasses import dataclass

import numpy as np

from nextbell.data import calendars
from nextbell.portfolio.tape import Tape, earlier

RECENT_BARS = 60  # Over which the usual move and the share of stale opens are measured.
# Gaps are measured in usual moves, and a fund's are about 0.5. Of the recent ones, at most a third
# may be stale, and two thirds so small that rounding an adjusted close could have made them.
STALE_GAP, SMALL_GAP = 0.03, 0.15
LAG_BARS = 500
LAG_LIMIT = 0.125  # Between a fund's correlation, about 0, and a lagging index's, about 0.28.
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
    prices = {"close": tape.closes}
    if at_open:
        opens, low, high = (tape.universe.table(key).to_numpy() for key in ("open", "low", "high"))
        never_traded = (opens < low / 1.0001) | (opens > high * 1.0001)
        real = real_opens(opens, tape.closes) & ~never_traded
        prices = {"open": np.where(real, opens, np.nan)} | prices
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
    if tape.attribute("quoted_close") is None:
        return NEAR_LIMIT * limits
    return np.asarray(limits - HALF_TICK / (reference * tape.ratios) - 1e-4)


def real_opens(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """Where an open is a price that could have been had, judged by it and the bars before it.

    A *stale* open repeats the last close. A *lagging* open, as of an index whose stocks have not
    all traded yet, holds only part of the night's move, so that its gap foretells the rest of the
    day. An open counts as real if it is not stale, few recent ones were, recent gaps are
    of a real size, and both the last `LAG_BARS` bars and the whole past put that correlation below
    `LAG_LIMIT` by a standard error.

    Args:
        opens: (days, instruments), NaN where there is none.
        closes: The same for the closes.
    """
    real = np.zeros(opens.shape, dtype=bool)
    for first in range(0, opens.shape[1], 64):  # Blocks keep the temporary arrays small.
        block = slice(first, first + 64)
        with np.errstate(divide="ignore", invalid="ignore"):
            real[1:, block] = _real_after_first(np.log(opens[:, block]), np.log(closes[:, block]))
    return real


def _real_after_first(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    gap, rest = opens[1:] - closes[:-1], closes[1:] - opens[1:]
    known = np.isfinite(gap + rest)
    count = _sum_before(known, RECENT_BARS)
    usual = _sum_before(np.where(known, np.abs(gap + rest), 0), RECENT_BARS) / count
    fresh = np.abs(gap) > STALE_GAP * usual
    real = fresh & (_sum_before(known & fresh, RECENT_BARS) > count * 2 / 3)
    real &= _sum_before(known & (np.abs(gap) > SMALL_GAP * usual), RECENT_BARS) > count / 3

    # In units of the usual move, and clipped, so that no crash decides the correlation alone.
    gap, rest = (np.where(fresh & known, np.clip(x / usual, -3, 3), 0) for x in (gap, rest))
    terms = (gap * rest, gap**2, rest**2, fresh & known)
    for bars in (LAG_BARS, len(gap)):
        product, gaps, rests, rows = (_sum_before(term, bars) for term in terms)
        real &= (product / np.sqrt(gaps * rests) + rows**-0.5 < LAG_LIMIT) & (rows >= RECENT_BARS)
    return np.asarray(real)


def _sum_before(values: np.ndarray, bars: int) -> np.ndarray:
    """For each row, the sum of the `bars` rows before it."""
    total = np.zeros(values.shape)
    np.cumsum(values[:-1], axis=0, out=total[1:])
    total[bars:] = total[bars:] - total[:-bars]
    return total
