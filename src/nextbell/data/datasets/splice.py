"""Joining two copies of one instrument's bars, which may be adjusted for different splits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.market import PRICES

COMPARED = 20  # How many of the last shared bars must agree.
SMALLEST_SPLIT = 0.03  # A log ratio. A stock dividend of 5% is one, and a restated volume is not.


@dataclass(frozen=True)
class Scale:
    """What one copy's prices and volume are multiplied by to match another's."""

    prices: float = 1.0
    volume: float = 1.0

    def applied_to(self, bars: pd.DataFrame) -> pd.DataFrame:
        """`bars` at this scale. Of a user's own columns, only a VWAP is a price."""
        vwaps = [name for name in bars if str(name).casefold() == "vwap"]
        factors = dict.fromkeys([*PRICES, *vwaps], self.prices) | {"volume": self.volume}
        return bars.assign(**{k: bars[k] * f for k, f in factors.items() if k in bars and f != 1})


def scale_between(bars: pd.DataFrame, later: pd.DataFrame) -> Scale | None:
    """The scale that makes `later` match `bars` at their last shared close.

    Returns:
        None if the two share no date, or move differently on the dates that they share.
    """
    shared = bars.index.intersection(later.index)[-COMPARED:]
    ratios = (bars["close"][shared] / later["close"][shared]).to_numpy()
    if not len(shared) or (len(shared) > 1 and np.median(np.abs(np.diff(np.log(ratios)))) > 1e-3):
        return None
    prices = float(ratios[-1])
    if "volume" not in bars or "volume" not in later:
        return Scale(prices)
    # A dividend rescales the prices alone, so the volumes themselves show how much was a split.
    volume = float((bars["volume"][shared] / later["volume"][shared]).median())
    opposed = volume > 0 and np.log(volume) * np.log(prices) < 0
    split = opposed and min(abs(np.log(volume)), abs(np.log(prices))) > SMALLEST_SPLIT
    exactly_opposed = np.isclose(volume * prices, 1, rtol=1e-6) and opposed
    return Scale(prices, volume if split or exactly_opposed else 1.0)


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
