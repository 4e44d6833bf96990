"""The dates of spells, such as those in which a stock was a member of an index."""

from dataclasses import replace

import pandas as pd

from nextbell.core.quoting import quoted
from nextbell.readers.stamps import read_stamps
from nextbell.readers.table import Table

# How the end of a spell that still lasts is written: a blank, a word, the year 9999, or the last
# day that pandas or Excel can hold.
STILL = (
    r"(?i)[-–—.]*|#?n/?a|<na>|na[nt]|null|none|present|current|now|today|active|ongoing"
    r"|(.*\D)?[2-9]999(\D.*|1231)?|2262-04-11.*|2958465"
)


def ends_in(table: Table, position: int) -> pd.Series:
    """A column of last days, with NaT for a spell that still lasts."""
    ends = table.text(position)
    return days_in(table, ends[~ends.str.fullmatch(STILL)]).reindex(ends.index)


def days_in(table: Table, cells: pd.Series) -> pd.Series:
    """Cells as days. Give starts and ends together, so that any settles the order of all."""
    distinct = cells[cells.str.contains("[0-9]")].drop_duplicates()
    days = pd.Series(pd.NaT, cells.index, "datetime64[ns]")
    if len(distinct):
        column = replace(table, header=("date",), cells=distinct.to_frame(0))
        days = cells.map(read_stamps(column, [0]).wall.set_axis(distinct)).dt.normalize()
    rows, undated = cells.index, days.isna()
    if undated.any():
        raise table.error(
            f"{quoted(cells[undated].iloc[0])} in row {rows[undated][0]} is not a date. Every "
            "spell needs its start, and an end that is empty if it still lasts."
        )
    return days
