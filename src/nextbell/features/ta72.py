"""The 72 technical indicators of the factor library, one column each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import talib

from nextbell.features.indicators import Indicator, Indicators, averaged, log_return, ta
from nextbell.features.prices import RETURN, VOLUME, volatility

MOMENTUM = {"1w": 5, "2w": 10, "3w": 15, "1m": 21, "2m": 42, "3m": 63, "6m": 126}


def _illiquidity(close: np.ndarray, volume: np.ndarray) -> np.ndarray:
    """Amihud's price impact, against its own quarter so that it does not trend with volume."""
    impact = pd.Series(np.abs(log_return(close)) / volume)
    return (impact.rolling(21).mean() / impact.rolling(63).mean()).to_numpy()


def _rolling(close: np.ndarray, statistic: str) -> np.ndarray:
    windows = pd.Series(log_return(close)).rolling(63)
    return windows.agg(statistic).to_numpy()


def _outer_bands(close: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    upper, _, lower = ta("BBANDS").compute(close)
    return upper, lower


TA72 = (
    RETURN,
    *(
        Indicator(f"momentum_{name}", "c", partial(log_return, bars=n))
        for name, n in MOMENTUM.items()
    ),
    *(ta("SMA", unit="price", period=n) for n in (5, 10, 20, 60, 120)),
    *(ta("EMA", unit="price", period=n) for n in (5, 12, 26, 60)),
    *(
        ta(name, unit="price", period=20)
        for name in ("WMA", "DEMA", "TEMA", "KAMA", "TRIMA", "TSF")
    ),
    *(ta(name, unit="price", period=n) for name in ("MAX", "MIN") for n in (20, 120)),
    *(ta("RSI", period=n) for n in (6, 14, 28)),
    *(ta(name, "hlc", period=n) for name in ("CCI", "WILLR", "ADX", "NATR") for n in (14, 28)),
    *(ta(name, "hlc") for name in ("PLUS_DI", "MINUS_DI", "ULTOSC")),
    *(Indicator(f"volatility_{n}", "c", partial(volatility, bars=n)) for n in (5, 21, 63, 126)),
    *(
        Indicator(f"{name}_63", "c", partial(_rolling, statistic=name))
        for name in ("skew", "max", "min")
    ),
    ta("MACD", unit="points", outputs=("", "signal", "histogram")),
    Indicator("bollinger", "c", _outer_bands, "price", ("upper", "lower")),
    ta("STOCH", "hlc", outputs=("k", "d")),
    ta("STOCHRSI", outputs=("k", "d")),
    ta("AROON", "hl", outputs=("down", "up")),
    ta("PPO"),
    ta("TRIX", period=15),
    ta("LINEARREG_SLOPE", unit="points", period=20),
    ta("SAR", "hl", "price"),
    ta("BOP", "ohlc"),
    ta("TRANGE", "hlc", "points"),
    ta("MFI", "hlcv"),
    ta("AD", "hlcv", "total"),
    ta("ADOSC", "hlcv", "flow"),
    ta("OBV", "cv", "total"),
    VOLUME,
    Indicator("volume_5", "v", partial(talib.SMA, timeperiod=5), "volume"),
    Indicator("illiquidity", "cv", _illiquidity),
)


@dataclass(eq=False, repr=False)
class Ta72(Indicators):
    """Momentum, trend, volatility, oscillator and volume indicators.

    Args:
        levels: Whether to give values as they are, and not relative to the close.
        oscillators: The averages of `ppo`: `simple` or `exponential`.
    """

    levels: bool = False
    oscillators: str = "simple"

    @property
    def warmup(self) -> int:
        return 126

    def table(self) -> Sequence[Indicator]:
        ppo = ta("PPO", options=averaged(self.oscillators))
        return [ppo if indicator.name == ppo.name else indicator for indicator in TA72]
