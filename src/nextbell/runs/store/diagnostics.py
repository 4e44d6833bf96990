"""The data behind a run's figures, as plain JSON values."""

import math
from typing import Any

import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.runs.store.documents import from_fields


def plain(diagnostic: Diagnostic) -> dict[str, Any]:
    """A diagnostic's fields, with its table as lists."""
    table = diagnostic.table
    dated = isinstance(table.index, pd.DatetimeIndex)
    cells = table.set_axis(table.index.astype(str) if dated else table.index).to_dict("tight")
    return vars(diagnostic) | {"table": cells, "dated": dated}


def restored(stored: dict[str, Any]) -> Diagnostic:
    """The reverse of `plain`, from what JSON made of it."""
    cells = stored["table"]
    data = [[math.nan if cell is None else cell for cell in row] for row in cells["data"]]
    table = pd.DataFrame.from_dict(cells | {"data": data}, orient="tight")
    if stored["dated"]:
        table.index = pd.to_datetime(table.index, format="ISO8601")
    return from_fields(Diagnostic, stored | {"table": table})
