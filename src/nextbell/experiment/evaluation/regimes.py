"""What kind of market each date had, judged from the bars up to it alone."""

import numpy as np
import pandas as pd

from nextbell.data.universe import Universe

TREND_BARS, SWING_BARS = 126, 21


def regimes(universe: Universe) -> pd.DataFrame:
    """By date, whether the members' equal-weighted index was `rising`, and whether it was `wild`.

    It is rising if it stands above its level of `TREND_BARS` bars ago. It is wild if its volatility
    over `SWING_BARS` bars is above the median of all such volatilities so far.
    """
    closes = universe.table("close")
    moves = (closes / closes.shift() - 1).where(universe.members).mean(axis="columns")
    moves = np.log1p(moves.fillna(0))
    swings = moves.rolling(SWING_BARS, min_periods=2).std()
    rising = moves.rolling(TREND_BARS, min_periods=1).sum() > 0
    table = pd.DataFrame({"rising": rising, "wild": swings > swings.expanding().median()})
    return table.rename_axis("date")
