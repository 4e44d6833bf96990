"""Lists of members by date. A *spell* is a row of `ticker`, `start` and `end`, both inclusive."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pandas as pd

from nextbell.core.quoting import listing, quoted
from nextbell.readers.formats import read_table
from nextbell.readers.names import EVENTS, columns_for, plain
from nextbell.readers.spells import STILL, days_in
from nextbell.readers.table import Reading, Table


def read_members(path: Path, reading: Reading) -> pd.DataFrame:
    """The spells in a text, Excel or Parquet file. An end of NaT means still a member."""
    table = read_table(path.expanduser(), reading, EVENTS)
    ticker, start, end = _columns(table)
    tickers, starts, ends = table.text(ticker), table.text(start), table.text(end)
    # A row without dates is a note below the table, unless it could name a ticker.
    named = tickers.str.fullmatch(r"\S*\w\S*") & ~tickers.str.fullmatch(r"(?i)totals?:?")
    listed = named | (starts + ends).str.contains("[0-9]")
    tickers, starts, ends = tickers[listed], starts[listed], ends[listed]
    if tickers.empty:
        raise table.error("it lists no members. Give a row of ticker, start and end for each.")
    if (tickers == "").any():
        raise table.error(f"row {(tickers == '').idxmax()} has dates but no ticker. Fill it in.")
    ends = ends[~ends.str.fullmatch(STILL)]
    days = days_in(table, pd.concat([starts, ends]))
    spells = pd.DataFrame(
        {"ticker": tickers, "start": days.iloc[: len(starts)], "end": days.iloc[len(starts) :]}
    )
    if (backward := spells["end"] < spells["start"]).any():
        row = backward.idxmax()
        raise table.error(
            f"{quoted(tickers[row])} leaves on {ends[row]}, before it joins on {starts[row]} (row "
            f"{row}). Correct the row, or set {table.key('date_format')} if the dates are misread."
        )
    return spells.reset_index(drop=True)


def _columns(table: Table) -> tuple[int, int, int]:
    """The positions of the ticker, the start and the end."""
    if table.header == ("1", "2", "3"):
        return 0, 1, 2
    roles = [EVENTS.get(plain(name)) for name in table.header]
    tickers = columns_for("ticker", table.header)
    if not tickers or roles.count("start") != 1 or roles.count("end") != 1:
        raise table.error(
            f"a list of members needs one column each of ticker, start and end, and this has "
            f"{listing(table.header)}. Give a row for each spell in which a stock was a member, "
            "with an empty end if it still is."
        )
    return tickers[0], roles.index("start"), roles.index("end")


def spells_of_lists(lists: Mapping[pd.Timestamp, Collection[str]]) -> pd.DataFrame:
    """Spells from whole lists by date. Each list holds from its date until the next one's."""
    spells: list[tuple[str, pd.Timestamp, pd.Timestamp | None]] = []
    since: dict[str, pd.Timestamp] = {}
    for day in sorted(lists):
        for ticker in since.keys() - lists[day]:
            spells.append((ticker, since.pop(ticker), day - pd.Timedelta(days=1)))
        since = dict.fromkeys(lists[day], day) | since
    return spells_table([*spells, *((ticker, day, None) for ticker, day in since.items())])


def spells_table(rows: Iterable[tuple[str, pd.Timestamp, pd.Timestamp | None]]) -> pd.DataFrame:
    """Rows of ticker, start and end as a table of spells, sorted by ticker."""
    table = pd.DataFrame(sorted(rows, key=lambda row: row[:2]), columns=["ticker", "start", "end"])
    return table.astype({"ticker": "str", "start": "datetime64[ns]", "end": "datetime64[ns]"})


def within(
    spells: pd.DataFrame, start: pd.Timestamp | None, end: pd.Timestamp | None
) -> pd.DataFrame:
    """The spells that overlap the days from `start` to `end`."""
    before = spells["end"] < (start or pd.Timestamp.min)
    return spells[~before & (spells["start"] <= (end or pd.Timestamp.max))]


def drawn(tickers: Iterable[str], count: int, seed: int) -> list[str]:
    """`count` of `tickers` at random: the same ones on any machine, whatever their order."""

    def lot(ticker: str) -> bytes:
        return hashlib.sha256(f"{seed} {ticker}".encode()).digest()

    return sorted(sorted(set(tickers), key=lot)[:count])
