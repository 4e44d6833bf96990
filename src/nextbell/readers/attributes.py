"""Reads a file of attributes: a row holds a ticker, a date, and values that are known from then."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.quoting import listing, quoted
from nextbell.data.attributes import EVERYONE
from nextbell.readers.formats import open_table
from nextbell.readers.names import EVENTS, columns_for, event_columns, plain
from nextbell.readers.spells import ends_in
from nextbell.readers.stamps import DAY, Stamps, read_stamps
from nextbell.readers.table import Reading, Table, as_text
from nextbell.readers.values import own_numbers

# Columns that hold codes, although those are written as numbers.
_CLASS = re.compile(
    r".*(code|sector|industry|group|class|行业|代码)(id|\d)?|(gics|sic|naics|icb).{0,3}|hsiccd|gind"
)
_MISSING = r"(?i)|[-–—]+|null|none|nan|#?n/a|<na>"


@dataclass(frozen=True)
class Records:
    """A file's rows, as arrays with an entry for each.

    Attributes:
        tickers: Whose row it is; `EVERYONE` in a file without tickers.
        known: When its values became known. A bare date means by that day's close.
        ends: The last day on which they hold; NaT if they do until the ticker's next row.
        values: Each attribute's floats, or its classes as a `pd.Categorical`.
    """

    tickers: pd.Categorical
    known: Stamps
    ends: np.ndarray
    values: dict[str, np.ndarray | pd.Categorical]


def read_attributes(source: Path | pd.DataFrame, reading: Reading) -> Records:
    """The records of a text, Excel or Parquet file. Of two for one date, the later one counts."""
    table = open_table(source, reading, EVENTS)
    announced, starts, ends, periods = (
        event_columns(role, table.header) for role in ("announced", "start", "end", "period")
    )
    dates, tickers = (columns_for(role, table.header) for role in ("date", "ticker"))
    dates = [position for position in dates if position not in periods]
    if not (dated := announced or starts or dates):
        raise table.error(
            f"no column among {listing(table.header)} says when its values became known. Add one "
            "named date, start or announced. Today's values must not stand for the past."
        )
    if periods:  # A year's report often comes out on the same day as the next quarter's.
        order = read_stamps(table, periods[:1]).wall.argsort(kind="stable").to_numpy()
        table = replace(table, cells=table.cells.iloc[order])
    stamps = read_stamps(table, dated[:1])
    table = table.rows(has_date := stamps.wall.notna())
    if table.cells.empty:
        raise table.error(f"column {table.title(dated[0])} holds no dates. Check the file.")
    wall = stamps.wall.where(stamps.timed | (not announced), stamps.wall + DAY)
    taken = {*announced, *starts, *dates, *ends, *periods, *tickers}
    names = {p: name for p, name in enumerate(table.header) if name and p not in taken}
    if len(set(names.values())) < len(names):
        twice = next(name for name in names.values() if table.header.count(name) > 1)
        raise table.error(f"it has two columns named {quoted(twice)}. Rename one.")
    values = {name: own for p, name in names.items() if (own := _values(table, p)) is not None}
    if not values:
        raise table.error("it has no column of values beside its tickers and dates.")
    whose = table.cells[tickers[0]] if tickers else pd.Series(EVERYONE, table.cells.index)
    owners = _as_classes(whose)
    if tickers and EVERYONE in owners.categories:
        row = whose.index[np.asarray(owners == EVERYONE)][0]
        raise table.error(f"row {row} has a date but no ticker. Fill it in.")
    # In a file of reports, an `end date` is that of the period described.
    last = ends_in(table, ends[0]) if ends and not announced else wall[has_date].where(~has_date)
    known = Stamps(wall[has_date], stamps.offset[has_date])
    return Records(owners, known, last.to_numpy(), values)


def _values(table: Table, position: int) -> np.ndarray | pd.Categorical | None:
    cells = table.cells[position]
    if cells.dtype.kind in "Mm":
        return None
    if not _CLASS.fullmatch(plain(table.header[position])) and (
        numbers := own_numbers(table, position)
    ):
        return numbers.values.to_numpy(np.float32 if cells.dtype == np.float32 else float)
    classes = _as_classes(cells)
    classes = classes.remove_categories(
        [c for c in classes.categories if re.fullmatch(_MISSING, c)]
    )
    return classes if len(classes.categories) else None


def _as_classes(cells: pd.Series) -> pd.Categorical:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    merged, names = pd.factorize(as_text(pd.Series(distinct)).str.strip())
    return pd.Categorical.from_codes(merged[codes], names)
