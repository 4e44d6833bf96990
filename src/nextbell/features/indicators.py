"""Feature sets that are tables of indicators on the bars."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import talib

from nextbell.data.market import Market
from nextbell.features.base import FeatureSet

COLUMNS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}

# How an indicator grows with the index, and so how it is made comparable across years.
Unit = Literal["ratio", "price", "points", "volume", "flow", "total"]


@dataclass(frozen=True)
class Indicator:
    """`compute` takes the columns whose initials are `inputs`, and gives one array or several."""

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
) -> Indicator:
    """A TA-Lib function, at its defaults unless `period` is given."""
    options = {"timeperiod": period} if period else {}
    name = function.lower() + (f"_{period}" if period else "")
    return Indicator(
        name, inputs, lambda *x: getattr(talib, function)(*x, **options), unit, outputs
    )


def lagged(values: np.ndarray, bars: int) -> np.ndarray:
    return pd.Series(values).shift(bars).to_numpy()


def log_return(close: np.ndarray, bars: int = 1) -> np.ndarray:
    return np.log(close / lagged(close, bars))


class Indicators(FeatureSet):
    """Prices are given relative to the close and running totals as changes, unless `levels`.

    A bar that lacks an indicator's input is skipped for that indicator, and costs no other row.
    """

    def __init__(self, levels: bool = False) -> None:
        self.levels = levels

    def table(self) -> Sequence[Indicator]:
        raise NotImplementedError

    @property
    def memory(self) -> int:
        if self.levels and any(one.unit == "total" for one in self.table()):
            return sys.maxsize
        # The slowest exponential average has by then forgotten its start to a millionth or so.
        return 750

    def transform(self, market: Market) -> pd.DataFrame:
        bars = {
            key: market.bars[c].to_numpy(float) for key, c in COLUMNS.items() if c in market.bars
        }
        columns = {}
        for indicator in self.table():
            if not set(indicator.inputs) <= set(bars):
                continue
            whole = np.all([np.isfinite(bars[key]) for key in indicator.inputs], axis=0)
            given = {key: values[whole] for key, values in bars.items()}
            results = [np.empty(0)] * len(indicator.outputs)
            with np.errstate(divide="ignore", invalid="ignore"):
                if whole.any():
                    found = indicator.compute(*(given[key] for key in indicator.inputs))
                    several = found if isinstance(found, tuple) else (found,)
                    results = [self._comparable(one, indicator.unit, given) for one in several]
            for suffix, result in zip(indicator.outputs, results, strict=True):
                column = np.full(len(market), np.nan, dtype=np.float32)
                column[whole] = np.where(np.isfinite(result), result, np.nan)
                columns[f"{indicator.name}_{suffix}".rstrip("_")] = column
        return pd.DataFrame(columns, index=market.bars.index)

    def left_out(self, market: Market) -> list[str]:
        have = {key for key, name in COLUMNS.items() if name in market.bars}
        return [one.name for one in self.table() if not set(one.inputs) <= have]

    def _comparable(
        self, values: np.ndarray, unit: Unit, bars: dict[str, np.ndarray]
    ) -> np.ndarray:
        if self.levels or unit == "ratio":
            return values
        if unit == "price":
            return values / bars["c"] - 1
        if unit == "points":
            return values / bars["c"]
        usual = pd.Series(bars["v"]).rolling(20).mean().to_numpy()
        if unit == "volume":
            return np.log(values / usual)
        return (values - lagged(values, 1) if unit == "total" else values) / usual
