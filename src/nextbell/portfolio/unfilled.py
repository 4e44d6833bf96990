"""What a rebalancing has left undone, told from the holdings and the market alone.

`nextbell predict` is given holdings, and not the orders that led to them. So between rebalancings
an account in lots remembers no orders either. Its policy is asked again, as on the day of the
rebalancing, and only those of its trades are made that a failed fill explains. The others would be
a second rebalancing, which a limit on swaps or on turnover does not allow.
"""

import numpy as np

# Lots, dividends and the room for prices to move leave up to this share of wealth uninvested.
SLACK = 0.05


def resumed(
    wanted: np.ndarray, holdings: np.ndarray, blocked: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Which instruments go on trading towards their wanted weights.

    Those do that were blocked. If the long or the short side is more than `SLACK` from its wanted
    size, as after a cap on the volume, so do as many others as it takes to get there.

    Args:
        wanted: (instruments,), the policy's weights.
        holdings: The same for the positions.
        blocked: Whether a halt or a price limit has barred the trade ever since the rebalancing.
        scores: The rebalancing's; NaN without one.

    Example:
        >>> wanted, holdings = np.array([0.5, 0.5, 0]), np.array([0.1, 0, 0.5])
        >>> resumed(wanted, holdings, np.zeros(3, bool), np.array([2, 3, 1])).tolist()
        [True, False, False]
    """
    chosen = np.zeros(len(wanted), dtype=bool)
    for side in (1, -1):
        sizes = np.maximum(side * holdings, 0)
        wanted_sizes = np.maximum(side * wanted, 0)
        chosen |= _on_one_side(wanted_sizes, sizes, blocked, side * scores)
    return chosen


def _on_one_side(
    wanted: np.ndarray, sizes: np.ndarray, blocked: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """As `resumed`, for sizes that are not negative and scores that favour this side."""
    if not wanted.any():
        return sizes > 0
    changes = wanted - sizes
    chosen = blocked & (changes < 0)
    shortfall = changes[~chosen].sum()

    if shortfall < 0:
        candidates = ~chosen & (changes < 0)
        priority = np.argsort(changes, kind="stable")
    else:
        candidates = changes > 0
        # What was blocked goes first, then what has been begun, and among those the best score.
        priority = np.lexsort((-scores, sizes == 0, ~blocked))
    if abs(shortfall) <= SLACK:
        candidates &= blocked

    # A trade is taken if at least half of it fits into the shortfall.
    queue = priority[candidates[priority]]
    amounts = np.abs(changes[queue])
    chosen[queue[amounts.cumsum() - amounts / 2 < abs(shortfall)]] = True
    return np.asarray(chosen)
