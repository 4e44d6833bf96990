"""The 40 indicators of PLSTM-TAL, with the close and the volume."""

from collections.abc import Sequence
from dataclasses import dataclass

from nextbell.core.errors import UserError
from nextbell.features.indicators import Indicator, Indicators, averaged, ta
from nextbell.features.prices import CLOSE, RETURN, VOLUME


@dataclass(eq=False, repr=False)
class Ta40(Indicators):
    """Averages, bands, oscillators and volume indicators from TA-Lib, and the last return.

    Args:
        levels: Whether to give values as they are, with the close, and not relative to the close.
        bands: The number of bars in the Bollinger bands.
        oscillators: The averages of `apo` and `ppo`: `simple`, or `exponential`, with which `apo`
            equals `macd`.

    Example:
        >>> table = nextbell.Ta40().transform(nextbell.Market.of(prices, "ACME"))
        >>> bool(table["rsi"].dropna().between(0, 100).all())
        True
    """

    levels: bool = False
    bands: int = 20
    oscillators: str = "simple"

    @property
    def warmup(self) -> int:
        return max(87, self.bands - 1)  # TEMA of 30 bars takes 87.

    def table(self) -> Sequence[Indicator]:
        if self.bands < 2:
            raise UserError(f"The Bollinger bands need 2 bars or more, not bands={self.bands}.")
        bands = {"timeperiod": self.bands}
        averages = averaged(self.oscillators)
        indicators = [
            ta("BBANDS", unit="price", outputs=("upper", "middle", "lower"), options=bands),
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
            ta("APO", unit="points", options=averages),
            ta("MOM", unit="points"),
            ta("AROON", "hl", outputs=("down", "up")),
            ta("AROONOSC", "hl"),
            ta("BOP", "ohlc"),
            ta("CMO"),
            ta("PPO", options=averages),
            ta("ROC"),
            ta("RSI"),
            ta("MACD", unit="points", outputs=("", "signal", "histogram")),
            ta("MFI", "hlcv"),
            ta("STOCH", "hlc", outputs=("k", "d")),
            ta("STOCHRSI", outputs=("k", "d")),
            RETURN,
        ]
        if self.levels:
            indicators.append(CLOSE)
        return [*indicators, VOLUME]
