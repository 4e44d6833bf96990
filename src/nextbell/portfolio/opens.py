"""Which opens are prices that could have been had."""

import numpy as np

RECENT_BARS = 60  # Over which the usual move and the share of stale opens are measured.
# Gaps are measured in usual moves, and a fund's are about 0.5. Of the recent ones, at most a third
# may be stale, and two thirds so small that rounding an adjusted close could have made them.
STALE_GAP, SMALL_GAP = 0.03, 0.15
LAG_BARS = 500
LAG_LIMIT = 0.125  # Between a fund's correlation, about 0, and a lagging index's, about 0.28.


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
