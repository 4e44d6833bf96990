"""The bars themselves, and their returns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from nextbell.features.indicators import (
    USUAL_VOLUME_BARS,
    Indicator,
    Indicators,
    lagged,
    log_return,
)

RETURN = Indicator("return", "c", log_return)
CLOSE = Indicator("close", "c", lambda close: close, "price")
VOLUME = Indicator("volume", "v", lambda volume: volume, "volume")


def volatility(close: np.ndarray, bars: int) -> np.ndarray:
    """The standard deviation of the last `bars` log returns, at each close; NaN at the start."""
    return pd.Series(log_return(close)).rolling(bars).std().to_numpy()


class Ohlcv(Indicators):
    """Each bar's open, high, low, close and volume.

    Args:
        levels: Whether to give them as they are. Otherwise the close becomes its log return, the
            other prices are relative to the close, and the volume is the log of its ratio to its
            mean over 20 bars.

    Example:
        >>> nextbell.Ohlcv().transform(nextbell.Market.of(prices, "ACME")).columns.tolist()
        ['open', 'high', 'low', 'return', 'volume']
    """

    @property
    def warmup(self) -> int:
        return 0 if self.levels else USUAL_VOLUME_BARS - 1

    @property
    def memory(self) -> int:
        return self.warmup

    lookback = memory

    def table(self) -> Sequence[Indicator]:
        others = [
            Indicator(name, name[0], lambda x: x, "price") for name in ("open", "high", "low")
        ]
        return [*others, CLOSE if self.levels else RETURN, VOLUME]


class Close(Ohlcv):
    """The close alone.

    Args:
        levels: Whether to give it as it is. Otherwise it becomes its log return.
    """

    @property
    def warmup(self) -> int:
        return 0 if self.levels else 1

    def table(self) -> Sequence[Indicator]:
        return [CLOSE if self.levels else RETURN]


class Returns(Indicators):
    """The latest log returns of the close. `return_lag_0` is that of the row's own bar.

    Args:
        lags: How many returns, and so how many columns.

    Example:
        >>> market = nextbell.Market.of(prices, "ACME")
        >>> nextbell.Returns(lags=2).transform(market).columns.tolist()
        ['return_lag_0', 'return_lag_1']
    """

    levels = False

    def __init__(self, lags: int = 5) -> None:
        self.lags = lags

    @property
    def warmup(self) -> int:
        return self.lags

    @property
    def memory(self) -> int:
        return self.lags

    lookback = memory

    def table(self) -> Sequence[Indicator]:
        return [
            Indicator(f"return_lag_{lag}", "c", partial(_past_return, lag=lag))
            for lag in range(self.lags)
        ]


def _past_return(close: np.ndarray, lag: int) -> np.ndarray:
    return lagged(log_return(close), lag)
