"""Reads who was a member of an index when, as membership `intervals`.

A file may give the intervals themselves, a whole list for each date, or a log of changes.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import listing, quoted
from nextbell.data.readers.dates import DATE_LIKE, date_columns
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.intervals import STILL, days_in, intervals_of_lists
from nextbell.data.readers.names import (
    EVENTS,
    WEIGHT,
    columns_for,
    columns_matching,
    event_columns,
    plain,
    role_name,
    translations,
)
from nextbell.data.readers.numbers import numbers_if_any
from nextbell.data.readers.periods import read_latest, with_title_date
from nextbell.data.readers.table import Reading, Table
from nextbell.data.tickers import label

ROLES = ("ticker", "start", "end", "date", "added", "removed", "weight")
_NAMES = {
    "ticker": r"(ticker|symbol|stock|code)s|(member|constituent|component)s?(ticker|code)?|成分股",
    "added": r"(add|added|additions?|in|included?|inclusions?|join|joined|joiners|enter|entry)"
    r"(tickers?|symbols?)?|调入|纳入",
    "removed": r"(removed?|removals?|out|deleted?|deletions?|drop|dropped|excluded?|exclusions?"
    r"|leave|left|leavers|exit)(tickers?|symbols?)?|调出|剔除",
    "weight": rf"{WEIGHT.pattern}|(is|in)(member|index|universe)|member(ship)?|flag|included",
    "index": r"index(code|name|id)?|indexcd|universe|gvkeyx|指数(代码|名称)",
    # A file with no other dates lists the members of a whole exchange.
    "start": r"(list(ed|ing)?|ipo)(date|on)?|datelisted|first(trade|trading|price)?(date|day)"
    r"|上市(日期?|时间)",
    "end": r"delist(ed|ing)?(date|on)?|datedelisted|last(trade|trading|price)?(date|day)"
    r"|(退市|终止上市|摘牌)(日期?|时间)",
    "class": r"assetclass",
}
_WHOLE_DAY = rf"(?![\d.]+$)(?:{DATE_LIKE})$|(19|20)\d\d[01]\d[0-3]\d$|\d+\.\d+\.\d+$"
_NO_MEMBERS = "it lists no members. Give a row of ticker, start and end for each."
Lists = dict[pd.Timestamp, set[str]]  # Each date's members.


def read_members(path: Path, reading: Reading) -> pd.DataFrame:
    """The membership intervals in a text, Excel or Parquet file.

    Returns:
        A row of `ticker`, `start` and `end` for each. An end of NaT means still a member.
    """
    table = open_table(path, reading, [*EVENTS, "tickers", "add", "remove"])
    if table.cells.empty:
        raise table.error(_NO_MEMBERS)
    columns = _columns(table)
    if "ticker" in columns and not {"date", "start"} & columns.keys():
        table = with_title_date(table) or table
        columns = _columns(table)
    table = _only_stocks(table)
    if {"ticker", "start", "end"} <= columns.keys():
        return _intervals(table, columns["ticker"], columns["start"], columns["end"])
    dates = [p for p, name in enumerate(table.header) if re.fullmatch(DATE_LIKE, name)]
    if len(dates) > 1 and "date" not in columns:
        table = _with_a_row_for_each_date(table, columns.get("ticker", 0), dates)
        columns = {"date": 0}
    lists = _lists_by_date(table, columns)
    if not any(lists.values()):
        raise table.error(
            f"no members were found in {listing(table.header)}. Give a row of ticker, start and "
            f"end for each, or name the columns with {table.key('columns')}."
        )
    return intervals_of_lists(lists)


def lists_members(table: Table) -> bool:
    """Whether a table is one of members rather than of prices: it has no numbers but weights."""
    header = table.header
    roles = [role_name(name) for name in header]
    if {"close", "adjusted"} & {*roles, *table.reading.named_columns}:
        return False
    head = table.head(200)
    for position, name in enumerate(header):
        if re.fullmatch(_NAMES["weight"], plain(name)):
            return True
        cells = head.text(position)
        has_fractions = cells.str.fullmatch(r"-?[\d,.]*\d[.,]\d+").any()
        if has_fractions and not cells.str.match(DATE_LIKE).any():
            return False
    named = {EVENTS.get(plain(name)) or role for name, role in zip(header, roles, strict=True)}
    listed = columns_matching(_NAMES["ticker"], header)
    changes = columns_matching(_NAMES["removed"], header)
    headless = table.header == ("1", "2", "3") and table.text(1).str.match(DATE_LIKE).any()
    return bool({"ticker", "start"} & named or listed or changes or headless)


def require_one_index(table: Table) -> None:
    """Refuse a table that lists the members or the weights of several indices."""
    for position in _named(table, "index"):
        kinds = [kind for kind in table.text(position).unique() if kind]
        # pandas saves its rows' numbers, dates or tickers under the name `index`.
        labels = plain(table.header[position]) == "index" and len(kinds) > 0.7 * len(table.cells)
        named = columns_for("ticker", table.header) and any(kind[0].isalpha() for kind in kinds)
        if len(kinds) > 1 and (named or not labels):
            raise table.error(
                f"it lists the members of several indices ({listing(kinds, 6)}). Choose with "
                f"{table.key('where')}, as in {{{table.header[position]}: {kinds[0]}}}."
            )


def _named(table: Table, role: str) -> list[int]:
    """Positions of the columns whose name, in either of its languages, fits `_NAMES[role]`."""
    return [
        position
        for position, title in enumerate(table.header)
        if any(re.fullmatch(_NAMES[role], plain(name)) for name in translations(title))
    ]


def _columns(table: Table) -> dict[str, int]:
    """The position of each of `ROLES` that the table has."""
    require_one_index(table)
    if table.header == ("1", "2", "3") and _holds_dates(table, 1):
        return {"ticker": 0, "start": 1, "end": 2}
    found = _candidates(table)
    table.check_roles(ROLES)
    given = table.reading.named_columns
    for role in ("start", "end"):
        if role not in given and len(found[role]) > 1:
            raise table.error(
                f"columns {' and '.join(map(table.title, found[role]))} could each be the {role}. "
                f"Choose one with {table.key('columns')}, as in {{{role}: {found[role][0] + 1}}}."
            )
    columns = {role: positions[0] for role, positions in found.items() if positions}
    return columns | {role: table.find(name, f"columns.{role}") for role, name in given.items()}


def _candidates(table: Table) -> dict[str, list[int]]:
    """For each role, the positions of the columns whose names fit it, the best first."""
    found = {"date": columns_for("date", table.header)}
    # A company's name serves only where no column has its ticker.
    tickers = columns_for("ticker", table.header) + _named(table, "ticker")
    found["ticker"] = sorted(tickers, key=lambda position: plain(table.header[position]) == "name")
    for change, event in (("added", "start"), ("removed", "end")):
        # "Added" may head dates, or the tickers that were added.
        either = _named(table, change)
        positions = list(dict.fromkeys(event_columns(event, table.header) + either))
        if found["ticker"]:
            found[event] = [p for p in positions if p not in either or _holds_dates(table, p)]
        else:
            found[event] = [p for p in positions if p not in either]
            found[change] = [p for p in positions if p in either]
    if not found["date"] and not found["start"] and _named(table, "start"):
        found["start"] = _named(table, "start")
        found["end"] = found["end"] or _named(table, "end")
    found["weight"] = [p for p in _named(table, "weight") if numbers_if_any(table, p)]
    return found


def _holds_dates(table: Table, position: int) -> bool:
    cells = table.text(position).drop_duplicates()
    cells = cells[~cells.str.fullmatch(STILL)]
    return cells.empty or cells.str.fullmatch(rf"{DATE_LIKE}|[2-5]\d{{4}}").mean() > 0.5


def _only_stocks(table: Table) -> Table:
    """A fund's list has its cash and its futures too."""
    for position in _named(table, "class"):
        stocks = table.text(position).str.contains("(?i)equit|stock")
        if stocks.any():
            table = table.rows(stocks)
    return table


def _intervals(table: Table, ticker: int, start: int, end: int) -> pd.DataFrame:
    """The intervals of a table that has a row for each, in the columns at these positions."""
    tickers = table.text(ticker)
    starts = table.text(start)
    ends = table.text(end)
    # A row without dates is a note below the table, unless it could name a ticker.
    named = tickers.str.fullmatch(r"\S*\w\S*") & ~tickers.str.fullmatch(r"(?i)totals?:?")
    listed = named | (starts + ends).str.contains("[0-9]")
    tickers = tickers[listed]
    starts = starts[listed]
    ends = ends[listed]
    if tickers.empty:
        raise table.error(_NO_MEMBERS)
    if (tickers == "").any():
        raise table.error(f"row {(tickers == '').idxmax()} has dates but no ticker. Fill it in.")
    ends = ends[~ends.str.fullmatch(STILL)]
    days = days_in(table, pd.concat([starts, ends]))
    intervals = pd.DataFrame(
        {"ticker": tickers, "start": days.iloc[: len(starts)], "end": days.iloc[len(starts) :]}
    )
    backward = intervals["end"] < intervals["start"]
    if backward.any():
        row = backward.idxmax()
        raise table.error(
            f"{quoted(tickers[row])} leaves on {ends[row]}, before it joins on {starts[row]} (row "
            f"{row}). Correct the row, or set {table.key('date_format')} if the dates are misread."
        )
    return intervals.reset_index(drop=True)


def _with_a_row_for_each_date(table: Table, ticker: int, dates: list[int]) -> Table:
    """A table with a row for each ticker and a column for each date, turned the other way."""
    cells = table.cells.set_axis(table.text(ticker))[dates].T
    header = ("date", *cells.columns)
    cells.insert(0, "", [table.header[p] for p in dates], allow_duplicates=True)
    cells = cells.set_axis(range(len(header)), axis="columns")
    return replace(table, header=header, cells=cells)


def _lists_by_date(table: Table, columns: dict[str, int]) -> Lists:
    """Each date's members, from whole lists or from a log of changes."""
    date = columns.get("date", columns.get("start"))
    if date is None:
        date = date_columns(table, f"{table.key('columns')}, as in {{date: NAME}}")[0]
    stamps, _ = read_latest(table, date)
    table = table.rows(stamps.wall.notna())
    days = stamps.wall.dropna().dt.normalize()
    changes = _changes(table, columns)
    if changes:
        return _replayed(table, days, *changes)
    declared = "date" in table.reading.named_columns  # The user says that these are whole lists.
    if "ticker" in columns and not declared:
        _refuse_unread_ends(table, {date, columns["ticker"]}, date, days)
    lists = _whole_lists(table, columns, date, days)
    if not declared:
        _refuse_joining_dates(table, lists, date)
    return lists


def _refuse_unread_ends(table: Table, read: set[int], date: int, days: pd.Series) -> None:
    """Refuse an unread column with dates after its rows' `days`, since they could end intervals."""
    for position in (p for p in table.cells if p not in read):
        cells = table.text(position)
        cells = cells[~cells.str.fullmatch(STILL)]
        if cells.empty or not cells.drop_duplicates().str.match(_WHOLE_DAY).all():
            continue
        if (days_in(table, cells) > days[cells.index]).any():
            raise table.error(
                f"column {table.title(position)} has later dates, which could be those on which "
                f"the stocks left. Say so with {table.key('columns')}, as in {{start: {date + 1}, "
                f"end: {position + 1}}}, or that these are whole lists with {{date: {date + 1}}}."
            )


def _whole_lists(table: Table, columns: dict[str, int], date: int, days: pd.Series) -> Lists:
    """Each date's whole list: in a cell, in rows, or in columns of tickers or of their weights."""
    lists: Lists = {day: set() for day in days.unique()}
    if "ticker" in columns:
        positions = [columns["ticker"]]
    else:
        positions = [position for position in table.cells if position != date]
    weights = numbers_if_any(table, columns["weight"]) if "weight" in columns else None
    for position in positions:
        cells = table.text(position)
        if weights:
            cells = cells[~(weights.values <= 0)]
        if "ticker" not in columns:
            cells = _weights_as_tickers(table, position, cells)
        for day, own in cells.groupby(days).unique().items():
            lists[day].update(*map(_tickers, own))
    return lists


def _weights_as_tickers(table: Table, position: int, cells: pd.Series) -> pd.Series:
    """`cells`. If they are one ticker's weights: its name where they are positive, else empty."""
    numbers = numbers_if_any(table, position)
    if not numbers or cells.str.fullmatch(r"\d{4,}").any():  # Those would be tickers.
        return cells
    held = numbers.values > 0
    return cells.where(held, "").mask(held, table.header[position])


def _refuse_joining_dates(table: Table, lists: Lists, date: int) -> None:
    """Refuse lists that keep few members from one date to the next, as whole ones do not."""
    ordered = [set(map(label, lists[day])) for day in sorted(lists)]
    kept = [len(old & new) / len(old) for old, new in pairwise(ordered) if old]
    if kept and np.median(kept) < 0.3:
        raise table.error(
            f"column {table.title(date)} could be the day on which each stock joined, or that of "
            "a whole list. Add a column `end` and the stocks that have left, name it with "
            f"{table.key('columns')}, as in {{end: NAME}}, or say that these are whole lists with "
            f"{{date: {date + 1}}}."
        )


def _tickers(cell: str) -> set[str]:
    """The tickers in a cell, which may hold a list of them. A Bloomberg ticker has spaces."""
    spaced = len(cell.split()) > 2 and not re.search(r"(?i)[,;|]|equity", cell)
    separator = r"\s+" if spaced else r"[,;|\n]"
    names = (name.strip(" []{}()'\"") for name in re.split(separator, cell))
    return {name for name in names if not re.fullmatch(r"[-–—]*|nan|None|#?N/A", name)}


def _changes(table: Table, columns: dict[str, int]) -> tuple[pd.Series, pd.Series] | None:
    """For each row of a log of changes, its cell of added tickers and that of removed ones."""
    if {"added", "removed"} <= columns.keys():
        return table.text(columns["added"]), table.text(columns["removed"])
    if "ticker" not in columns:
        return None
    for position in table.cells:
        words = table.text(position).str.casefold()
        adds = words.str.fullmatch(rf"{_NAMES['added']}|\+")
        removes = words.str.fullmatch(rf"{_NAMES['removed']}|-")
        if adds.any() and (adds | removes).all():
            tickers = table.text(columns["ticker"])
            return tickers.where(adds, ""), tickers.where(removes, "")
    return None


def _replayed(table: Table, days: pd.Series, added: pd.Series, removed: pd.Series) -> Lists:
    """The list after each day's changes. A stock that is removed on a day is no member on it."""
    joining: Lists = defaultdict(set)
    leaving: Lists = defaultdict(set)
    for day, new, old in zip(days, added, removed, strict=True):
        joining[day] |= _tickers(new)
        leaving[day] |= _tickers(old)
    lists: Lists = {}
    members: dict[str, str] = {}
    never_added = []
    for day in sorted(joining):
        for name in leaving[day]:
            if members.pop(label(name), None) is None:
                never_added.append(name)
        members |= {label(name): name for name in joining[day]}
        lists[day] = set(members.values())
    if len(never_added) > 0.1 * sum(map(len, leaving.values())):
        raise table.error(
            f"it removes {listing(sorted(never_added), 5)}, which it never added, so it lacks the "
            "first list. Begin it with a row that adds every member of that day."
        )
    return lists
