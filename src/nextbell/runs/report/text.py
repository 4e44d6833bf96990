"""Numbers and warnings as they are written in every format."""

import math
import re
from collections.abc import Iterable, Sequence

import pandas as pd

UNDEFINED = "–"
NOT_CHECKED = "Not checked for look-ahead"
TOLD = 0.9  # The share of a column's different numbers that must look different.


def column(values: Iterable[object], tiny: bool = True) -> list[str]:
    """Cells of one column. Its fractions get the same number of decimals, so that they line up.

    With `tiny`, a number that would round to zero keeps its digits.
    """
    cells = list(values)
    numbers = [cell for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    top = max(map(abs, numbers), default=0)
    decimals = min(4, max(0, 3 - math.floor(math.log10(0.999 * top)))) if top else 0
    fixed, general = telling(numbers, decimals, "f"), telling(numbers, 3, "g")

    def write(value: object) -> str:
        if value is None or value is pd.NaT or value != value:
            return UNDEFINED
        if isinstance(value, pd.Timestamp):
            return day(value)
        if not isinstance(value, float):
            return str(value)
        plain = 1e-3 <= top < 1e9 and not (tiny and value and not float(format(value, fixed)))
        return format(value, f"z,{fixed}" if plain else f"z{general}")

    return [write(value) for value in cells]


def telling(values: Iterable[float], precision: int, kind: str) -> str:
    """A format such as `.3f`, with up to three more digits if they tell most of `values` apart."""
    numbers = [value for value in values if math.isfinite(value)]
    formats = [f".{precision + more}{kind}" for more in range(4)]
    counts = [len({format(value, f"z{spec}") for value in numbers}) for spec in formats]
    return next(
        spec for spec, count in zip(formats, counts, strict=True) if count >= TOLD * counts[-1]
    )


def p_value(value: float) -> str:
    """A p-value with three decimals, or `<0.001`."""
    if math.isnan(value):
        return UNDEFINED
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def day(moment: pd.Timestamp) -> str:
    """A date, with its time unless that is midnight."""
    return f"{moment:%Y-%m-%d}" if moment == moment.normalize() else f"{moment:%Y-%m-%d %H:%M}"


def count(number: int, noun: str) -> str:
    """A number with its noun, such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def mark(lookahead: Sequence[str], checked: bool = True) -> str:
    """The short warning for a title or a figure; empty if none is due."""
    if lookahead:
        return f"LOOK-AHEAD ({', '.join(lookahead)})"
    return "" if checked else NOT_CHECKED


def csv(table: pd.DataFrame) -> str:
    """`table` without its index, in which a spreadsheet finds no formula to run."""
    inert = table.map(_inert).rename(columns=_inert)
    return str(inert.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    cell = re.sub(r"[\x00-\x1f]", " ", cell)
    formula = re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"-([\d.]+(e[+-]?\d+)?)?", cell)
    return f"'{cell}" if formula else cell
