"""Quotes: what was traded on the day, beside the adjusted bars.

An adjusted price gives returns, and its level means nothing. A quoted price gives shares, lots,
limits and wealth. `Universe.quote_ratios` is the one table that leads from the first to the second.
"""

import numpy as np
import pandas as pd

QUOTED_CLOSE = "quoted_close"  # As an attribute, it replaces the quotes of the price file.
FIRST_BARS = 60  # Those that tell whether a vendor has adjusted a stock's volume.
HOW_TO_GIVE = (
    f"Give the closes as they were traded: as a column {QUOTED_CLOSE} of the prices, or in a file "
    f"of dataset.attributes with the columns date, ticker and {QUOTED_CLOSE}."
)


def quotes_like(bars: pd.DataFrame, known: np.ndarray | bool = True) -> pd.DataFrame:
    """The `Market.quotes` of bars that are taken as they are. `known` says where they are right."""
    return bars.filter(["close", "volume"]).assign(known=known)


def is_volume_adjusted(volumes: np.ndarray, ratios: np.ndarray) -> bool:
    """Whether a vendor has rescaled one stock's volumes against its prices.

    Shares are traded in whole numbers. Adjusted volumes are fractions or, after a split by a whole
    ratio, all multiples of it.

    Args:
        volumes: (bars,), as the vendor gives them.
        ratios: (bars,), the quoted prices over the adjusted ones.
    """
    telling = np.flatnonzero((volumes > 0) & (np.abs(ratios - 1) > 1e-6))[:FIRST_BARS]
    if not len(telling):
        return False
    hundredths = 100 * volumes[telling]  # A volume in lots has two decimals.
    if (np.abs(hundredths - hundredths.round()) > 1e-3).mean() > 0.5:
        return True
    if (volumes[telling] % 1 != 0).any():
        return bool(
            np.allclose(traded := volumes[telling] / ratios[telling], traded.round(), 1e-12)
        )
    lot = np.gcd.reduce(volumes[telling].astype(np.int64)) / ratios[telling[0]]
    return bool(ratios[telling[0]] > 1 and np.isclose(lot, [1, 100], rtol=1e-3).any())


def on_tick(prices: np.ndarray, tick: float = 0.01) -> np.ndarray:
    """Which prices are whole ticks, but for the rounding of single precision."""
    return np.asarray(np.abs(prices - np.round(prices / tick) * tick) <= 1e-6 + 1.2e-7 * prices)
