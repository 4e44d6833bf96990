"""Alpha158, the price and volume features of Qlib's benchmarks (Yang et al., 2020)."""

from nextbell.features.formulas.feature_set import FixedFormulas

WINDOWS = (5, 10, 20, 30, 60)
TINY = "1e-12"  # Added to a divisor that may be zero, so that nothing over nothing is zero.

_BODY = "($close - $open)"
_RANGE = f"($high - $low + {TINY})"
_UPPER = "($high - Greater($open, $close))"  # The upper wick.
_LOWER = "(Less($open, $close) - $low)"
_SHIFT = "(2 * $close - $high - $low)"
_GROWTH = "$close / Ref($close, 1)"
_WEIGHTED_MOVE = f"Abs({_GROWTH} - 1) * $volume"
_ROSE = "Mean(Delta($close, 1) > 0, N)"
_FELL = "Mean(Delta($close, 1) < 0, N)"


def _gains(prefix: str, field: str) -> dict[str, str]:
    """The shares of rises and of falls in a window's whole movement, as in the RSI."""
    up = f"Sum(Greater(Delta({field}, 1), 0), N)"
    down = f"Sum(Greater(-Delta({field}, 1), 0), N)"
    parts = {"P": up, "N": down, "D": f"({up} - {down})"}
    return {prefix + name: f"{part} / ({up} + {down} + {TINY})" for name, part in parts.items()}


OF_A_BAR = {
    "KMID": f"{_BODY} / $open",
    "KLEN": "($high - $low) / $open",
    "KMID2": f"{_BODY} / {_RANGE}",
    "KUP": f"{_UPPER} / $open",
    "KUP2": f"{_UPPER} / {_RANGE}",
    "KLOW": f"{_LOWER} / $open",
    "KLOW2": f"{_LOWER} / {_RANGE}",
    "KSFT": f"{_SHIFT} / $open",
    "KSFT2": f"{_SHIFT} / {_RANGE}",
    "OPEN0": "$open / $close",
    "HIGH0": "$high / $close",
    "LOW0": "$low / $close",
    "VWAP0": "Fill($vwap, ($high + $low + $close) / 3) / $close",
}
# N stands for each of the windows.
OF_A_WINDOW = {
    "ROC": "Ref($close, N) / $close",
    "MA": "Mean($close, N) / $close",
    "STD": "Std($close, N) / $close",
    "BETA": "Slope($close, N) / $close",
    "RSQR": "Rsquare($close, N)",
    "RESI": "Resi($close, N) / $close",
    "MAX": "Max($high, N) / $close",
    "MIN": "Min($low, N) / $close",
    "QTLU": "Quantile($close, N, 0.8) / $close",
    "QTLD": "Quantile($close, N, 0.2) / $close",
    "RANK": "Rank($close, N)",
    "RSV": f"($close - Min($low, N)) / (Max($high, N) - Min($low, N) + {TINY})",
    "IMAX": "IdxMax($high, N) / N",
    "IMIN": "IdxMin($low, N) / N",
    "IMXD": "(IdxMax($high, N) - IdxMin($low, N)) / N",
    "CORR": "Corr($close, Log($volume + 1), N)",
    "CORD": f"Corr({_GROWTH}, Log($volume / Ref($volume, 1) + 1), N)",
    "CNTP": _ROSE,
    "CNTN": _FELL,
    "CNTD": f"{_ROSE} - {_FELL}",
    **_gains("SUM", "$close"),
    "VMA": f"Mean($volume, N) / ($volume + {TINY})",
    "VSTD": f"Std($volume, N) / ($volume + {TINY})",
    "WVMA": f"Std({_WEIGHTED_MOVE}, N) / (Mean({_WEIGHTED_MOVE}, N) + {TINY})",
    **_gains("VSUM", "$volume"),
}
EXPRESSIONS = OF_A_BAR | {
    f"{name}{window}": text.replace("N", str(window))
    for name, text in OF_A_WINDOW.items()
    for window in WINDOWS
}


class Alpha158(FixedFormulas):
    """13 features of a bar's shape, and 29 of each of the last 5, 10, 20, 30 and 60 bars.

    The columns have Qlib's names and order, and none depends on the price's unit. Where there is no
    VWAP, `VWAP0` takes the mean of high, low and close in its place.

    On eight CSI 300 stocks, 142 of the other 157 agree with pyqlib 0.9.7 to 1e-6 on windows without
    a suspension, and all to 3e-4.
    """

    expressions = EXPRESSIONS
