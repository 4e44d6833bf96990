"""What the naive baselines of several targets are made from."""

import numpy as np
import pandas as pd

from nextbell.data.market import Market


def log_returns(market: Market) -> pd.Series:
    """Each bar's log return. NaN on the first bar, and on either side of a day without a bar."""
    return np.log(market.close).diff()


def recent_volatility(market: Market) -> np.ndarray:
    """The standard deviation of a bar's return, from the last 5, 20 and 100 bars alike."""
    squares = log_returns(market) ** 2
    squares.iloc[:1] = 0
    recent = sum(squares.rolling(bars, min_periods=1).mean() for bars in (5, 20, 100)) / 3
    # After a suspension the last estimate stands, until the stock has traded again.
    return np.sqrt(np.maximum(pd.Series(recent).ffill().fillna(0.02**2).to_numpy(), 1e-12))
