"""Numbers and warnings as they are written in every format."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

UNDEFINED = "–"
NOT_CHECKED = "Not checked for look-ahead"


def column(values: Iterable[object], tiny: bool = True) -> list[str]:
    """Cells of one column. Its fractions get the same number of decimals, so that they line up.

    With `tiny`, a number that would round to zero keeps its digits.
    """
    cells = list(values)
    top = max((abs(v) for v in cells if isinstance(v, float) and math.isfinite(v)), default=0)
    decimals = min(4, max(0, 3 - math.floor(math.log10(0.999 * top)))) if top else 0

    def write(value: object) -> str:
        if value is None or value is pd.NaT or value != value:
            return UNDEFINED
        if isinstance(value, pd.Timestamp):
            return day(value)
        if not isinstance(value, float):
            return str(value)
        fixed = 1e-3 <= top < 1e9 and not (tiny and 0 < abs(value) < 10**-decimals / 2)
        return f"{value:,.{decimals}f}" if fixed else f"{value:.3g}"

    return [write(value) for value in cells]


def p_value(value: float) -> str:
    if math.isnan(value):
        return UNDEFINED
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def day(moment: pd.Timestamp) -> str:
    return f"{moment:%Y-%m-%d}" if moment == moment.normalize() else f"{moment:%Y-%m-%d %H:%M}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def mark(lookahead: Sequence[str], checked: bool = True) -> str:
    """The short warning for a title or a figure; empty if none is due."""
    if lookahead:
        return f"LOOK-AHEAD ({', '.join(lookahead)})"
    return "" if checked else NOT_CHECKED
