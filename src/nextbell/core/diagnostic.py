"""What a stage has to show, as data."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

Kind = Literal["lines", "panels", "points", "bars", "boxes", "heatmap", "table"]


@dataclass(frozen=True)
class Diagnostic:
    """A table and the way to draw it. The index's name labels its axis; `unit` labels the values.

    lines: a line a column, over the index. panels: the same, a small plot a column.
    points: a marker series a column, over the index. bars: a group of bars a row.
    boxes: a box a row, from the columns min, q1, median, q3 and max.
    heatmap and table: the cells as they stand.
    """

    title: str
    kind: Kind
    table: pd.DataFrame
    unit: str = ""
    note: str = ""
