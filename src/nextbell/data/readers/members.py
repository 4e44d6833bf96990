"""Reads who was a member when: from spells, from whole lists by date, or from a log of changes."""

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
    event_columns,
    plain,
    role_name,
    translations,
)
from nextbell.data.readers.periods import read_latest, with_title_date
from nextbell.data.readers.prices.values import own_numbers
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
Lists = dict[pd.Timestamp, set[str]]


def read_members(path: Path, reading: Reading) -> pd.DataFrame:
    """The spells in a text, Excel or Parquet file. An end of NaT means still a member."""
    table = open_table(path, reading, [*EVENTS, "tickers", "add", "remove"])
    if table.cells.empty:
        raise table.error("it lists no members. Give a row of ticker, start and end for each.")
    columns = _columns(table)
    if "ticker" in columns and not {"date", "start"} & columns.keys():
        table = with_title_date(table) or table
        columns = _columns(table)
    # A fund's list has its cash and its futures too.
    for position in _named(table, "class"):
        stocks = table.text(position).str.contains("(?i)equit|stock")
        table = table.rows(stocks) if stocks.any() else table
    if {"ticker", "start", "end"} <= columns.keys():
        return _spells(table, columns["ticker"], columns["start"], columns["end"])
    dates = [p for p, name in enumerate(table.header) if re.fullmatch(DATE_LIKE, name)]
    if len(dates) > 1 and "date" not in columns:  # A column for each date.
        cells = table.cells.set_axis(table.text(columns.get("ticker", 0)))[dates].T
        header = ("date", *cells.columns)
        cells.insert(0, "", [table.header[p] for p in dates], allow_duplicates=True)
        cells = cells.set_axis(range(len(header)), axis="columns")
        table, columns = replace(table, header=header, cells=cells), {"date": 0}
    date = columns.get("date", columns.get("start"))
    if date is None:
        date = date_columns(table, f"{table.key('columns')}, as in {{date: NAME}}")[0]
    days = read_latest(table, date)[0].wall.dt.normalize()
    table, days = table.rows(days.notna()), days.dropna()
    changes = _changes(table, columns)
    if not changes and "ticker" in columns and "date" not in (table.reading.columns or {}):
        _refuse_unread_ends(table, {date, columns["ticker"]}, date, days)
    lists = _replayed(table, days, *changes) if changes else _lists(table, columns, date, days)
    if not any(lists.values()):
        raise table.error(
            f"no members were found in {listing(table.header)}. Give a row of ticker, start and "
            f"end for each, or name the columns with {table.key('columns')}."
        )
    return intervals_of_lists(lists)


def lists_members(table: Table) -> bool:
    """Whether a table is one of members rather than of prices: it has no numbers but weights."""
    if {"close", "adjusted"} & {*map(role_name, table.header), *(table.reading.columns or ())}:
        return False
    head = replace(table, cells=table.cells.iloc[:200])
    for position, name in enumerate(table.header):
        cells = head.text(position)
        if re.fullmatch(_NAMES["weight"], plain(name)):
            return True
        if (
            cells.str.fullmatch(r"-?[\d,.]*\d[.,]\d+").any()
            and not cells.str.match(DATE_LIKE).any()
        ):
            return False
    named = [EVENTS.get(plain(name)) or role_name(name) for name in table.header]
    listed = any(re.fullmatch(_NAMES["ticker"], plain(name)) for name in table.header)
    headless = table.header == ("1", "2", "3") and table.text(1).str.match(DATE_LIKE).any()
    changes = any(re.fullmatch(_NAMES["removed"], plain(name)) for name in table.header)
    return bool({"ticker", "start"} & {*named} or listed or headless or changes)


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
    return [
        position
        for position, title in enumerate(table.header)
        if any(re.fullmatch(_NAMES[role], plain(name)) for name in translations(title))
    ]


def _columns(table: Table) -> dict[str, int]:
    """The position of each of `ROLES` that the table has."""

    def dated(position: int) -> bool:
        cells = table.text(position).drop_duplicates()
        cells = cells[~cells.str.fullmatch(STILL)]
        return cells.empty or cells.str.fullmatch(rf"{DATE_LIKE}|[2-5]\d{{4}}").mean() > 0.5

    require_one_index(table)
    if table.header == ("1", "2", "3") and dated(1):
        return {"ticker": 0, "start": 1, "end": 2}
    found = {role: _named(table, role) for role in ("added", "removed", "weight")}
    # A company's name serves only where no column has its ticker.
    tickers = columns_for("ticker", table.header) + _named(table, "ticker")
    found["ticker"] = sorted(tickers, key=lambda position: plain(table.header[position]) == "name")
    found["date"] = columns_for("date", table.header)
    for role, event in (("added", "start"), ("removed", "end")):
        # "Added" may head dates, or the tickers that were added.
        either = list(dict.fromkeys(event_columns(event, table.header) + found[role]))
        is_date = {p: p not in found[role] or (bool(found["ticker"]) and dated(p)) for p in either}
        found[event] = [p for p in either if is_date[p]]
        found[role] = [p for p in either if not is_date[p] and not found["ticker"]]
    if not found["date"] and not found["start"] and _named(table, "start"):
        found["start"] = _named(table, "start")
        found["end"] = found["end"] or _named(table, "end")
    found["weight"] = [p for p in found["weight"] if own_numbers(table, p)]
    given = table.reading.columns or {}
    if unknown := [role for role in given if role not in ROLES]:
        raise table.error(
            f"{table.key('columns')} has the key {quoted(unknown[0])}. Its keys are "
            f"{', '.join(ROLES)}."
        )
    for role in {"start", "end"} - given.keys():
        if len(found[role]) > 1:
            raise table.error(
                f"columns {' and '.join(map(table.title, found[role]))} could each be the {role}. "
                f"Choose one with {table.key('columns')}, as in {{{role}: {found[role][0] + 1}}}."
            )
    columns = {role: positions[0] for role, positions in found.items() if positions}
    return columns | {role: table.find(name, f"columns.{role}") for role, name in given.items()}


def _refuse_unread_ends(table: Table, read: set[int], date: int, days: pd.Series) -> None:
    """Refuse an unread column with dates after its rows' `days`, since they could end spells."""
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


def _spells(table: Table, ticker: int, start: int, end: int) -> pd.DataFrame:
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


def _tickers(cell: str) -> set[str]:
    """The tickers in a cell, which may hold a list of them. A Bloomberg ticker has spaces."""
    spaced = len(cell.split()) > 2 and not re.search(r"(?i)[,;|]|equity", cell)
    names = (name.strip(" []{}()'\"") for name in re.split(r"\s+" if spaced else r"[,;|\n]", cell))
    return {name for name in names if not re.fullmatch(r"[-–—]*|nan|None|#?N/A", name)}


def _lists(table: Table, columns: dict[str, int], date: int, days: pd.Series) -> Lists:
    """Each date's whole list: in a cell, in rows, or in columns of tickers or of their weights."""
    lists: Lists = {day: set() for day in days.unique()}
    others = [position for position in table.cells if position != date]
    for position in [columns["ticker"]] if "ticker" in columns else others:
        cells = table.text(position)
        if "weight" in columns and (weights := own_numbers(table, columns["weight"])):
            cells = cells[~(weights.values <= 0)]
        numbers = None if "ticker" in columns else own_numbers(table, position)
        if numbers and not cells.str.fullmatch(r"\d{4,}").any():  # Those would be tickers.
            cells = cells.where(numbers.values > 0, "").mask(
                numbers.values > 0, table.header[position]
            )
        for day, own in cells.groupby(days).unique().items():
            lists[day].update(*map(_tickers, own))
    ordered = [set(map(label, lists[day])) for day in sorted(lists)]
    kept = [len(old & new) / len(old) for old, new in pairwise(ordered) if old]
    if kept and np.median(kept) < 0.3 and "date" not in (table.reading.columns or {}):
        raise table.error(
            f"column {table.title(date)} could be the day on which each stock joined, or that of "
            "a whole list. Add a column `end` and the stocks that have left, name it with "
            f"{table.key('columns')}, as in {{end: NAME}}, or say that these are whole lists with "
            f"{{date: {date + 1}}}."
        )
    return lists


def _changes(table: Table, columns: dict[str, int]) -> tuple[pd.Series, pd.Series] | None:
    """For each row of a log of changes, its cell of added tickers and that of removed ones."""
    if {"added", "removed"} <= columns.keys():
        return table.text(columns["added"]), table.text(columns["removed"])
    for position in table.cells if "ticker" in columns else ():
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
    unknown = []
    for day in sorted(joining):
        unknown += [name for name in leaving[day] if members.pop(label(name), None) is None]
        members |= {label(name): name for name in joining[day]}
        lists[day] = set(members.values())
    if len(unknown) > 0.1 * sum(map(len, leaving.values())):
        raise table.error(
            f"it removes {listing(sorted(unknown), 5)}, which it never added, so it lacks the "
            "first list. Begin it with a row that adds every member of that day."
        )
    return lists
