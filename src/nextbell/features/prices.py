"""The bars themselves, and their returns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from nextbell.features.indicators import Indicator, Indicators, lagged, log_return

RETURN = Indicator("return", "c", log_return)
CLOSE = Indicator("close", "c", lambda close: close, "price")
VOLUME = Indicator("volume", "v", lambda volume: volume, "volume")


def volatility(close: np.ndarray, bars: int) -> np.ndarray:
    return pd.Series(log_return(close)).rolling(bars).std().to_numpy()


class Ohlcv(Indicators):
    """Open, high, low, close and volume. Unless `levels`, the close stands as its return."""

    @property
    def warmup(self) -> int:
        return 0 if self.levels else 19

    @property
    def memory(self) -> int:
        return self.warmup

    def table(self) -> Sequence[Indicator]:
        others = [
            Indicator(name, name[0], lambda x: x, "price") for name in ("open", "high", "low")
        ]
        return [*others, CLOSE if self.levels else RETURN, VOLUME]


class Close(Ohlcv):
    """The close alone."""

    @property
    def warmup(self) -> int:
        return 0 if self.levels else 1

    def table(self) -> Sequence[Indicator]:
        return [CLOSE if self.levels else RETURN]


class Returns(Indicators):
    """The last `lags` log returns."""

    def __init__(self, lags: int = 5) -> None:
        self.lags = lags

    levels = False

    @property
    def warmup(self) -> int:
        return self.lags

    @property
    def memory(self) -> int:
        return self.lags

    def table(self) -> Sequence[Indicator]:
        return [
            Indicator(f"return_lag_{lag}", "c", partial(_past_return, lag=lag))
            for lag in range(self.lags)
        ]


def _past_return(close: np.ndarray, lag: int) -> np.ndarray:
    return lagged(log_return(close), lag)
