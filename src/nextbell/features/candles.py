"""The shape of each bar, and slower summaries of those shapes, for ranking many stocks.

No feature uses the level of a price or of volume. Vendors adjust both for later splits, so a level
would tell the model which stocks are going to split, and those are the ones that rose.
"""

from nextbell.features.formulas.feature_set import FixedFormulas

_OPEN = "Log($open)"
_HIGH = "Log($high)"
_LOW = "Log($low)"
_CLOSE = "Log($close)"
_VOLUME = "Log($volume)"
MOVES = {
    "return": f"Delta({_CLOSE}, 1)",
    "overnight": f"({_OPEN} - Ref({_CLOSE}, 1))",
    "daytime": f"({_CLOSE} - {_OPEN})",
    "range": f"({_HIGH} - {_LOW})",
}
CANDLES = {
    **MOVES,
    "close_below_high": f"{_HIGH} - {_CLOSE}",
    "close_above_low": f"{_CLOSE} - {_LOW}",
    **{f"volume_against_{n}": f"{_VOLUME} - Mean({_VOLUME}, {n})" for n in (20, 120)},
    **{f"close_against_{n}": f"{_CLOSE} - Mean({_CLOSE}, {n})" for n in (5, 20)},
}


def _over(operator: str, series: str, bars: int, least: int) -> str:
    """The operator's value, where the window holds at least so many values."""
    return f"If(Count({series}, {bars}) >= {least}, {operator}({series}, {bars}), 0 / 0)"


def _styles() -> dict[str, str]:
    columns: dict[str, str] = {}
    for bars in (5, 20, 60, 250):
        columns |= {f"mean_{name}_{bars}": _over("Mean", x, bars, 2) for name, x in MOVES.items()}
        columns[f"volatility_{bars}"] = f"Std({MOVES['return']}, {bars})"
        columns[f"below_high_{bars}"] = f"Max({_CLOSE}, {bars}) - {_CLOSE}"
    for bars in (5, 20, 60):
        columns |= {
            f"best_return_{bars}": _over("Max", MOVES["return"], bars, 3),
            f"worst_return_{bars}": _over("Min", MOVES["return"], bars, 3),
            f"overnight_volatility_{bars}": _over("Std", MOVES["overnight"], bars, 3),
            f"activity_{bars}": f"{_over('Mean', _VOLUME, bars, 3)} - Mean({_VOLUME}, 250)",
            f"volume_volatility_{bars}": _over("Std", _VOLUME, bars, 3),
        }
    return columns


class Candles(FixedFormulas):
    """Ten numbers for each bar, for a network that reads a window of them.

    They are the return and its overnight and daytime parts, the two wicks, the range, volume
    against its last 20 and 120 bars, and the close against its means of 5 and 20 bars.

    Args:
        compared: Whether `cross_section` ranks or standardises these numbers within each day.
    """

    expressions = CANDLES
    warmup = 20


class Styles(FixedFormulas):
    """Momentum, reversal, risk and trading activity, over a week, a month, a quarter and a year.

    Overnight and daytime returns are kept apart, since the first tend to continue and the second to
    reverse. A young stock's windows hold the bars that it has.

    Args:
        compared: Whether `cross_section` ranks or standardises these numbers within each day.
    """

    expressions = _styles()
    warmup = 20
