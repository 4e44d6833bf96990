"""Membership intervals: rows of `ticker`, `start` and `end`, with both days included.

An end of NaT means that the interval still lasts.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from nextbell.core.errors import quoted
from nextbell.data.readers.periods import read_latest
from nextbell.data.readers.table import Table

# How the end of an interval that still lasts is written: a blank, a word, the year 9999, or the
# last day that pandas or Excel can hold.
STILL = (
    r"(?i)[-–—.]*|#?n/?a|<na>|na[nt]|null|none|present|current|now|today|active|ongoing"
    r"|(.*\D)?[2-9]999(\D.*|1231)?|2262-04-11.*|2958465"
)


def intervals_table(rows: Iterable[tuple[str, pd.Timestamp, pd.Timestamp | None]]) -> pd.DataFrame:
    """Rows of ticker, start and end as a table of intervals, sorted by ticker and start."""
    table = pd.DataFrame(sorted(rows, key=lambda row: row[:2]), columns=["ticker", "start", "end"])
    return table.astype({"ticker": "str", "start": "datetime64[ns]", "end": "datetime64[ns]"})


def intervals_of_lists(lists: Mapping[pd.Timestamp, Collection[str]]) -> pd.DataFrame:
    """Intervals from whole lists by date. Each list holds from its date until the next one's."""
    ended = []
    since: dict[str, pd.Timestamp] = {}  # When each present member joined.
    for day in sorted(lists):
        for ticker in since.keys() - lists[day]:
            ended.append((ticker, since.pop(ticker), day - pd.Timedelta(days=1)))
        since = dict.fromkeys(lists[day], day) | since
    lasting = [(ticker, start, None) for ticker, start in since.items()]
    return intervals_table([*ended, *lasting])


def within(
    intervals: pd.DataFrame, start: pd.Timestamp | None, end: pd.Timestamp | None
) -> pd.DataFrame:
    """The intervals that overlap the days from `start` to `end`. None sets no limit."""
    ended_before = intervals["end"] < (start or pd.Timestamp.min)
    begun = intervals["start"] <= (end or pd.Timestamp.max)
    return intervals[begun & ~ended_before]


def ends_in(table: Table, position: int) -> pd.Series:
    """A column of last days, with NaT for an interval that still lasts."""
    ends = table.text(position)
    return days_in(table, ends[~ends.str.fullmatch(STILL)]).reindex(ends.index)


def days_in(table: Table, cells: pd.Series) -> pd.Series:
    """Cells as days, with a month or a year as its last one.

    Give starts and ends together, so that any settles the order of day and month for all.
    """
    distinct = cells[cells.str.contains("[0-9]")].drop_duplicates()
    days = pd.Series(pd.NaT, cells.index, "datetime64[ns]")
    if len(distinct):
        column = replace(table, header=("date",), cells=distinct.to_frame(0))
        stamps, _ = read_latest(column, 0)
        days = cells.map(stamps.wall.set_axis(distinct)).dt.normalize()
    undated = cells[days.isna()]
    if len(undated):
        raise table.error(
            f"{quoted(undated.iloc[0])} in row {undated.index[0]} is not a date. Every "
            "interval needs its start, and an end that is empty if it still lasts."
        )
    return days
