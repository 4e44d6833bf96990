"""Quotes: what was traded on the day, beside the adjusted bars.

An adjusted price gives returns, and its level means nothing. A quoted price gives shares, lots,
limits and wealth. `Universe.quote_ratios` is the one table that leads from the first to the second.

A price file's splits are undone in `readers/prices/adjustment.py` and `splits.py`. Two copies of
one stock's adjusted bars differ by a `Scale`, if a split or a dividend came between them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.market import PRICES, columns_of, frame_of, median

QUOTED_CLOSE = "quoted_close"  # As an attribute, it replaces the quotes of the price file.
FIRST_BARS = 60  # Those that tell whether a vendor has adjusted a stock's volume.
COMPARED = 20  # How many of the last shared bars must agree.
SMALLEST_SPLIT = 0.03  # A log ratio. A stock dividend of 5% is one, and a restated volume is not.
HOW_TO_GIVE = (
    f"Give the closes as they were traded: as a column {QUOTED_CLOSE} of the prices, or in a file "
    f"of dataset.attributes with the columns date, ticker and {QUOTED_CLOSE}."
)


@dataclass(frozen=True)
class Scale:
    """What one copy's prices and volume are multiplied by to match another's."""

    prices: float = 1.0
    volume: float = 1.0

    def applied_to(self, bars: pd.DataFrame) -> pd.DataFrame:
        """`bars` at this scale. Of a user's own columns, only a VWAP is a price."""
        columns = columns_of(bars)
        vwaps = [name for name in columns if str(name).casefold() == "vwap"]
        ratios = dict.fromkeys([*PRICES, *vwaps], self.prices) | {"volume": self.volume}
        for name, ratio in ratios.items():
            if name in columns and ratio != 1:
                columns[name] = columns[name] * ratio
        return frame_of(columns, bars.index)


def scale_between(bars: pd.DataFrame, later: pd.DataFrame) -> Scale | None:
    """The scale that makes `later` match `bars` at their last shared close.

    Returns:
        None if the two share no date, or move differently on the dates that they share.
    """
    ours, theirs = (places[-COMPARED:] for places in shared_rows(bars, later))
    if not len(ours):
        return None
    old = columns_of(bars)
    new = columns_of(later)
    ratios = old["close"][ours] / new["close"][theirs]
    if len(ours) > 1 and median(np.abs(np.diff(np.log(ratios)))) > 1e-3:
        return None
    prices = float(ratios[-1])
    if "volume" not in bars or "volume" not in later:
        return Scale(prices)
    # A dividend rescales the prices alone, so the volumes themselves show how much was a split.
    volume = median(old["volume"][ours] / new["volume"][theirs])
    opposed = volume > 0 and np.log(volume) * np.log(prices) < 0
    split = opposed and min(abs(np.log(volume)), abs(np.log(prices))) > SMALLEST_SPLIT
    exactly_opposed = opposed and abs(volume * prices - 1) <= 1e-6 + 1e-8
    if split or exactly_opposed:
        return Scale(prices, volume)
    return Scale(prices)


def shared_rows(bars: pd.DataFrame, later: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `bars`, and those in `later`, of the dates that both have."""
    ours = bars.index.values
    theirs = later.index.values
    places = ours.searchsorted(theirs)
    inside = np.flatnonzero(places < len(ours))
    shared = inside[ours[places[inside]] == theirs[inside]]
    return places[shared], shared


def extend(bars: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """`bars`, and then those of `later` that follow them, with the scale and columns of `bars`."""
    scale = scale_between(bars, later)
    if scale is None:
        raise UserError(
            f"The newer prices do not continue the ones that end on {bars.index[-1]:%Y-%m-%d}: "
            "they share no dates, or move differently on them. Give a file of the whole history."
        )
    added = later[later.index > bars.index[-1]].reindex(columns=bars.columns)
    return pd.concat([bars, scale.applied_to(added)])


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
        traded = volumes[telling] / ratios[telling]
        return bool(np.allclose(traded, traded.round(), 1e-12))
    lot = np.gcd.reduce(volumes[telling].astype(np.int64)) / ratios[telling[0]]
    return bool(ratios[telling[0]] > 1 and np.isclose(lot, [1, 100], rtol=1e-3).any())


def on_tick(prices: np.ndarray, tick: float = 0.01) -> np.ndarray:
    """Which prices are whole ticks, but for the rounding of single precision."""
    return np.asarray(np.abs(prices - np.round(prices / tick) * tick) <= 1e-6 + 1.2e-7 * prices)
