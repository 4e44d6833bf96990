"""What a stage has to show, as data."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

Kind = Literal[
    "lines", "band", "curve", "panels", "points", "bubbles", "bars", "boxes", "heatmap", "table"
]


@dataclass(frozen=True)
class Diagnostic:
    """A table and the way to draw it. The name of the table's index labels its axis.

    Attributes:
        title: The caption.
        kind: `lines` draws a line a column, over the index. `band` does too, and shades between the
            columns `lower` and `upper`. `curve` draws on the unit square, with its column `chance`
            dotted. `panels` gives each column a small plot, and `points` a series of markers.
            `bubbles` plots the first column against the index, sized by the second. `bars` draws a
            group of bars a row, and `boxes` a box a row from the columns min, q1, median, q3 and
            max. `heatmap` and `table` show the cells as they stand.
        table: The numbers.
        unit: What the values measure.
        note: A sentence or two under the caption.
        at_least: A range that the value axis always covers, so that it does not magnify noise.

    Example:
        >>> weights = pd.DataFrame({"weight": [0.7, 0.3]}, index=["trend", "cycle"])
        >>> nextbell.Diagnostic("My model's weights", "bars", weights, unit="share").kind
        'bars'
    """

    title: str
    kind: Kind
    table: pd.DataFrame
    unit: str = ""
    note: str = ""
    at_least: tuple[float, float] | None = None
