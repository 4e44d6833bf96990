"""The 40 indicators of PLSTM-TAL, at TA-Lib's defaults, with the close and the volume."""

from collections.abc import Sequence

from nextbell.features.indicators import Indicator, Indicators, ta
from nextbell.features.prices import CLOSE, RETURN, VOLUME

TA40 = (
    ta("BBANDS", unit="price", outputs=("upper", "middle", "lower")),
    *(
        ta(name, unit="price")
        for name in ("WMA", "EMA", "DEMA", "KAMA", "SMA", "T3", "TEMA", "TRIMA")
    ),
    ta("MAMA", unit="price", outputs=("", "following")),
    *(ta(name, "hl", "price") for name in ("MIDPRICE", "SAR", "MEDPRICE")),
    *(ta(name, "hlc", "price") for name in ("TYPPRICE", "WCLPRICE")),
    ta("AD", "hlcv", "total"),
    ta("ADOSC", "hlcv", "flow"),
    ta("OBV", "cv", "total"),
    *(
        ta(name, "hlc")
        for name in ("ADX", "ADXR", "CCI", "DX", "MINUS_DI", "PLUS_DI", "ULTOSC", "WILLR")
    ),
    *(ta(name, unit="points") for name in ("APO", "MOM")),
    ta("AROON", "hl", outputs=("down", "up")),
    ta("AROONOSC", "hl"),
    ta("BOP", "ohlc"),
    *(ta(name) for name in ("CMO", "PPO", "ROC", "RSI")),
    ta("MACD", unit="points", outputs=("", "signal", "histogram")),
    ta("MFI", "hlcv"),
    ta("STOCH", "hlc", outputs=("k", "d")),
    ta("STOCHRSI", outputs=("k", "d")),
    RETURN,
)


class Ta40(Indicators):
    @property
    def warmup(self) -> int:
        return 87  # TEMA of 30 bars.

    def table(self) -> Sequence[Indicator]:
        return [*TA40, *([CLOSE] if self.levels else []), VOLUME]
