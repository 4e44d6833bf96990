"""Collects what is noticed while a file is read, and names its rows in a message."""

import numpy as np
import pandas as pd

from nextbell.core.text import count, day
from nextbell.data.readers.prices.rows import PriceRows

MANY = 0.05  # The share of the rows beyond which a change to them gets a warning.


class Notes:
    """What was noticed while reading. Each of the `warnings` is among the `findings` too."""

    def __init__(self) -> None:
        self.findings: list[str] = []
        self.warnings: list[str] = []

    def add(self, text: str, warn: bool = False) -> None:
        """Add a finding. With `warn`, it is one that bears on a result."""
        self.findings.append(text)
        if warn:
            self.warnings.append(text)

    def about(self, places: np.ndarray, text: str, warn: bool = False) -> None:
        """Add `text` if there are any `places`, dates or row numbers, with them in place of {}."""
        if len(places):
            self.add(text.replace("{}", some(places), 1), warn)

    def changed(self, rows: PriceRows, which: np.ndarray, text: str) -> None:
        """As `about`, for those of `rows` that are changed or left out. Many get a warning."""
        changed = int(np.count_nonzero(which))
        if changed:
            self.about(rows.wall[which], text, warn=changed > max(2, MANY * len(rows)))


def some(places: pd.Index | np.ndarray) -> str:
    """A count of rows with the first dates or numbers, as in `2 rows (row 4, row 9)`."""
    if places.dtype.kind == "M":
        shown = [day(pd.Timestamp(place)) for place in places[:3]]
    else:
        shown = [f"row {place}" for place in places[:3]]
    if len(places) > 3:
        shown.append("...")
    return f"{count(len(places), 'row')} ({', '.join(shown)})"
