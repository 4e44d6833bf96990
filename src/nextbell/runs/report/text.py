"""Numbers, marks and tables as text, the same in every format."""

import math
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from nextbell.core.text import day, escape_cell

UNDEFINED = "–"
NOT_CHECKED = "Not checked for look-ahead"
TOLD_APART = 0.9  # The share of a column's different numbers that must look different.


def column(values: Iterable[object], tiny: bool = True) -> list[str]:
    """Cells of one column. Its fractions get the same number of decimals, so that they line up.

    With `tiny`, a number that would round to zero keeps its digits.

    Example:
        >>> column([0.51234, 0.5])
        ['0.5123', '0.5000']
    """
    cells = list(values)
    numbers = [cell for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    largest = max(map(abs, numbers), default=0)
    decimals = 0
    if largest:
        decimals = min(4, max(0, 3 - math.floor(math.log10(0.999 * largest))))
    fixed = telling(numbers, decimals, "f")
    general = telling(numbers, 3, "g")

    def write(value: object) -> str:
        if value is None or value is pd.NaT or value != value:
            return UNDEFINED
        if isinstance(value, pd.Timestamp):
            return day(value)
        if not isinstance(value, float):
            return str(value)
        rounds_to_zero = value and not float(format(value, fixed))
        if not 1e-3 <= largest < 1e9 or (tiny and rounds_to_zero):
            return format(value, f"z{general}")
        return format(value, f"z,{fixed}")

    return [write(value) for value in cells]


def telling(values: Iterable[float], precision: int, kind: str) -> str:
    """A format such as `.3f`, with up to three more digits if they tell most of `values` apart."""
    numbers = [value for value in values if math.isfinite(value)]
    formats = [f".{precision + more}{kind}" for more in range(4)]
    different = {spec: len({format(value, f"z{spec}") for value in numbers}) for spec in formats}
    return next(spec for spec in formats if different[spec] >= TOLD_APART * different[formats[-1]])


def p_value(value: float) -> str:
    """A p-value with three decimals, or `<0.001`, or a dash for NaN."""
    if math.isnan(value):
        return UNDEFINED
    if value < 0.001:
        return "<0.001"
    return f"{value:.3f}"


def mark(lookahead: Sequence[str], checked: bool = True) -> str:
    """The short warning for a title or a figure; empty if none is due."""
    if lookahead:
        return f"LOOK-AHEAD ({', '.join(lookahead)})"
    if not checked:
        return NOT_CHECKED
    return ""


def csv(table: pd.DataFrame) -> str:
    """`table` without its index, a row a line, in which a spreadsheet finds no formula to run."""
    escaped = table.map(_cell).rename(columns=_cell)
    return str(escaped.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return escape_cell(re.sub(r"[\x00-\x1f]", " ", value))
