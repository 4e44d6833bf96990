"""Feature sets that are tables of indicators on the bars."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from nextbell.core.errors import choose
from nextbell.data.market import Market
from nextbell.features.base import FeatureSet

COLUMNS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}

# How an indicator grows with the price or the volume, and so how it is made comparable over years:
#   ratio: not at all, as the RSI. It stays as it is.
#   price: as a price. It becomes its relative distance from the close.
#   points: as a difference of prices. It is divided by the close.
#   volume: as a volume. It becomes the log of its ratio to the usual volume.
#   flow: as a difference of volumes. It is divided by the usual volume.
#   total: as a running total of volumes. Its change is divided by the usual volume.
Unit = Literal["ratio", "price", "points", "volume", "flow", "total"]
USUAL_VOLUME_BARS = 20

# Every parameter is stated, since TA-Lib's defaults differ between its versions. An average of
# type 0 is a simple one.
PARAMETERS: dict[str, dict[str, float]] = {
    **{name: {"timeperiod": 30} for name in ("WMA", "EMA", "DEMA", "KAMA", "SMA", "TEMA", "TRIMA")},
    **{name: {"timeperiod": 14} for name in ("ADX", "ADXR", "DX", "MINUS_DI", "PLUS_DI", "CCI")},
    **{name: {"timeperiod": 14} for name in ("AROON", "AROONOSC", "CMO", "MFI", "MIDPRICE")},
    **{name: {"timeperiod": 14} for name in ("RSI", "WILLR")},
    **{name: {"timeperiod": 10} for name in ("MOM", "ROC")},
    **{name: {"fastperiod": 12, "slowperiod": 26, "matype": 0} for name in ("APO", "PPO")},
    "ADOSC": {"fastperiod": 3, "slowperiod": 10},
    "BBANDS": {"timeperiod": 20, "nbdevup": 2.0, "nbdevdn": 2.0, "matype": 0},
    "MACD": {"fastperiod": 12, "slowperiod": 26, "signalperiod": 9},
    "MAMA": {"fastlimit": 0.5, "slowlimit": 0.05},
    "SAR": {"acceleration": 0.02, "maximum": 0.2},
    "STOCH": {
        "fastk_period": 5,
        "slowk_period": 3,
        "slowk_matype": 0,
        "slowd_period": 3,
        "slowd_matype": 0,
    },
    "STOCHRSI": {"timeperiod": 14, "fastk_period": 5, "fastd_period": 3, "fastd_matype": 0},
    "T3": {"timeperiod": 5, "vfactor": 0.7},
    "ULTOSC": {"timeperiod1": 7, "timeperiod2": 14, "timeperiod3": 28},
}


@dataclass(frozen=True)
class Indicator:
    """One indicator of the bars, which gives a column or several.

    Attributes:
        name: The start of its columns' names.
        inputs: The initials of the columns that `compute` takes, such as `hlc`.
        compute: Gives an array for each of `outputs`, with a value a bar.
        unit: How its values grow with the price or the volume.
        outputs: The suffix of each of its columns.
    """

    name: str
    inputs: str
    compute: Callable[..., np.ndarray | tuple[np.ndarray, ...]]
    unit: Unit = "ratio"
    outputs: tuple[str, ...] = ("",)


def ta(
    function: str,
    inputs: str = "c",
    unit: Unit = "ratio",
    period: int | None = None,
    outputs: tuple[str, ...] = ("",),
    options: Mapping[str, float] | None = None,
) -> Indicator:
    """A TA-Lib function as an indicator, with the `PARAMETERS` that are stated for it.

    Args:
        function: Its name in TA-Lib.
        inputs: The initials of the columns that it takes.
        unit: How its values grow with the price or the volume.
        period: Another `timeperiod`, which then ends the column's name.
        outputs: The suffix of each of its columns.
        options: Other values for its parameters.
    """
    stated = {**PARAMETERS.get(function, {}), **(options or {})}
    name = function.lower()
    if period:
        name = f"{name}_{period}"
        stated["timeperiod"] = period

    def compute(*columns: np.ndarray) -> np.ndarray:
        import talib  # It is slow to import, and the bars and their returns do not need it.

        return getattr(talib, function)(*columns, **stated)

    return Indicator(name, inputs, compute, unit, outputs)


def averaged(oscillators: str) -> dict[str, float]:
    """The option of APO and PPO that makes their two averages `simple` or `exponential`."""
    return {"matype": choose({"simple": 0, "exponential": 1}, oscillators, "oscillators")}


def lagged(values: np.ndarray, bars: int) -> np.ndarray:
    """Each value of `bars` bars before; NaN at the start."""
    return pd.Series(values).shift(bars).to_numpy()


def log_return(close: np.ndarray, bars: int = 1) -> np.ndarray:
    """(bars,): the log return over the last `bars` bars, at each close; NaN at the start."""
    return np.log(close / lagged(close, bars))


@dataclass(eq=False, repr=False)
class Indicators(FeatureSet):
    """A feature set whose columns come from a `table` of indicators.

    A bar that lacks an indicator's input is skipped for that indicator, and costs no other row.

    Args:
        levels: Whether to give values as they are. Otherwise prices are relative to the close, and
            running totals are changes.
    """

    levels: bool = False

    def table(self) -> Sequence[Indicator]:
        """The indicators, in the order of their columns."""
        raise NotImplementedError

    @property
    def memory(self) -> int:
        if self.levels and any(indicator.unit == "total" for indicator in self.table()):
            return sys.maxsize
        # The slowest exponential average has by then forgotten its start to a millionth or so.
        return 750

    def transform(self, market: Market) -> pd.DataFrame:
        bars = {
            initial: market.bars[name].to_numpy(float)
            for initial, name in COLUMNS.items()
            if name in market.bars
        }
        columns: dict[str, np.ndarray] = {}
        for indicator in self.table():
            if set(indicator.inputs) <= set(bars):
                columns |= self._columns(indicator, bars)
        return pd.DataFrame(columns, index=market.bars.index)

    def left_out(self, market: Market) -> list[str]:
        have = {key for key, name in COLUMNS.items() if name in market.bars}
        return [indicator.name for indicator in self.table() if not set(indicator.inputs) <= have]

    def _columns(self, indicator: Indicator, bars: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """An indicator's float32 columns by name, from the bars that have all of its inputs."""
        complete = np.all([np.isfinite(bars[initial]) for initial in indicator.inputs], axis=0)
        names = [f"{indicator.name}_{suffix}".rstrip("_") for suffix in indicator.outputs]
        columns = {name: np.full(len(complete), np.nan, dtype=np.float32) for name in names}
        if not complete.any():
            return columns

        given = {initial: values[complete] for initial, values in bars.items()}
        with np.errstate(divide="ignore", invalid="ignore"):
            lines = indicator.compute(*(given[initial] for initial in indicator.inputs))
            if not isinstance(lines, tuple):
                lines = (lines,)
            for name, line in zip(names, lines, strict=True):
                values = self._comparable(line, indicator.unit, given)
                columns[name][complete] = np.where(np.isfinite(values), values, np.nan)
        return columns

    def _comparable(
        self, values: np.ndarray, unit: Unit, bars: dict[str, np.ndarray]
    ) -> np.ndarray:
        """`values` without their unit, as `Unit` describes, unless `levels` keeps it."""
        if self.levels or unit == "ratio":
            return values
        if unit == "price":
            return values / bars["c"] - 1
        if unit == "points":
            return values / bars["c"]
        usual_volume = pd.Series(bars["v"]).rolling(USUAL_VOLUME_BARS).mean().to_numpy()
        if unit == "volume":
            return np.log(values / usual_volume)
        if unit == "total":
            return (values - lagged(values, 1)) / usual_volume
        return values / usual_volume
