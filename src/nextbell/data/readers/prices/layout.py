"""Decides which of a price table's columns and rows hold which ticker's bars.

A *long* table has a column of tickers, and a *wide* one has columns for each ticker.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.dates import date_columns
from nextbell.data.readers.names import STATED, columns_for, plain, role_name, role_of, split_ticker
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.prices.rows import FIELDS
from nextbell.data.readers.table import Table, as_text, labels
from nextbell.data.tickers import matches

_ROLES = ("date", "time", "ticker", *FIELDS, *STATED)
_SYMBOL = re.compile(r"[a-z]|[A-Z0-9^]{1,6}([.=-][A-Z]{1,4})?")
_CLOSES = ("close", "adjusted")
Names = Mapping[int, str]  # Columns' names, by position.


@dataclass(frozen=True)
class Layout:
    """What a price table's columns are.

    Attributes:
        dates: The position of the dates, and of the times of day if they stand apart.
        named: The positions of the columns that the user named, by role.
        names: The other columns that every ticker shares.
        ticker_column: In a long table, the position of the tickers.
        by_ticker: In a wide table, each ticker's own columns, under their fields' names.
    """

    dates: list[int]
    named: Mapping[str, int]
    names: Names
    ticker_column: int | None
    by_ticker: Mapping[str, Names]

    @classmethod
    def of(cls, table: Table, wanted: Collection[str] = ()) -> Self:
        """Find the layout, given the tickers that are `wanted`, if any."""
        if table.cells.empty:
            raise table.error("it has no rows below its header. Save or download it again.")
        _check_decoded(table)
        named = _named_columns(table)
        dates = _stamp_columns(table, named)
        taken = {*dates, *named.values()}
        names = {p: name for p, name in enumerate(table.header) if p not in taken}
        names |= {named[role]: STATED[role][0] for role in STATED.keys() & named.keys()}

        if "close" in named:
            names = _beside_named_close(table, names, named["close"])
        elif by_ticker := _tagged(table, names):
            tagged = {position for own in by_ticker.values() for position in own}
            shared = {p: name for p, name in names.items() if p not in tagged}
            return cls(dates, named, shared, None, by_ticker)

        if "ticker" in named:
            column: int | None = named["ticker"]
        else:
            column = _ticker_column(table, names, dates, wanted)
        names = {position: name for position, name in names.items() if position != column}
        if column is None and "close" not in named and _is_wide(table, names, wanted):
            by_ticker = {name: {position: "close"} for position, name in names.items() if name}
            return cls(dates, named, {}, None, by_ticker)
        return cls(dates, named, names, column, {})

    def tickers(self, table: Table) -> list[str]:
        """The tickers that the table names. Notes and repeated headers have no date."""
        if self.ticker_column is None:
            return list(self.by_ticker)
        firsts = table.rows(~table.cells[self.ticker_column].duplicated())
        dated = firsts.text(self.dates[0]).str.contains("[0-9]")
        return labels(firsts.text(self.ticker_column)[dated])

    def choose(self, table: Table, ticker: str | None) -> tuple[Table, Names]:
        """One ticker's rows, and the names of its columns."""
        if self.ticker_column is not None and ticker is not None:
            return table.where(self.ticker_column, ticker, "ticker"), self.names
        known = self.tickers(table)
        chosen = known if ticker is None else list(matches([ticker], known).values())
        if known and len(chosen) != 1:
            raise self._which(table, known, ticker)
        own = self.by_ticker[chosen[0]] if self.by_ticker else {}
        filled = _filled(table, own)
        if filled.any():
            table = table.rows(filled)
        return table, {**self.names, **own}

    def fullest(self, table: Table) -> pd.Series:
        """Which rows are those of the ticker that has the most."""
        if self.ticker_column is not None:
            tickers = table.cells[self.ticker_column]
            return tickers == tickers.value_counts().index[0]
        filled = [_filled(table, own) for own in list(self.by_ticker.values())[:20]]
        return max(filled, key=pd.Series.sum, default=pd.Series(True, table.cells.index))

    def require_one_series(self, table: Table) -> None:
        """Refuse a long table in which another column tells apart a ticker's rows of one date."""
        others = [p for p, name in self.names.items() if role_name(name) in ("", "ticker")]
        if self.ticker_column is None or not others:
            return
        keys = [*self.dates, self.ticker_column]
        shared = table.cells[table.cells.duplicated(keys, keep=False)].drop_duplicates()
        repeats = shared.duplicated(keys).sum()
        if repeats <= 2:
            return
        for position in others:
            kinds = as_text(shared[position]).value_counts().index
            few = len(kinds) < repeats and not kinds.str.fullmatch(r"-?\d*[.,]\d+").any()
            if few and shared.duplicated([*keys, position]).sum() < 0.1 * repeats:
                name = table.header[position] or position + 1
                raise table.error(
                    f"{quoted(shared[self.ticker_column].iloc[0])} has several rows a date, which "
                    f"differ in column {table.title(position)} ({listing(kinds, 6)}). Choose with "
                    f"dataset.where, as in {{{name}: {kinds[0]}}}."
                )

    def _which(self, table: Table, known: list[str], ticker: str | None) -> UserError:
        choice = f"dataset.ticker to one of {listing(known)}"
        if ticker is not None:
            return table.error(f"it has no ticker {quoted(ticker)}. Set {choice}.")
        if self.by_ticker and set(known) <= set(table.header):
            return table.error(f"{no_close(table)} If it holds several tickers, set {choice}.")
        return table.error(f"it holds several tickers. Set {choice}.")


def _filled(table: Table, positions: Collection[int]) -> pd.Series:
    cells = table.cells[list(positions)]
    return (cells.notna() & cells.ne("")).any(axis=1)


def no_close(table: Table) -> str:
    """The message for a table in which no column of closes was found."""
    if table.headless:
        return (
            "it has no header row, and its numbers do not tell which column is which. Add a "
            "header, or number the columns with dataset.columns, as in {close: 5}."
        )
    return (
        f"no column of closing prices was found among {listing(table.header)}. Name it with "
        "dataset.columns, as in {close: NAME}, or set dataset.encoding if the names are garbled."
    )


def columns_among(role: str, names: Names) -> list[int]:
    """Positions of those of the columns `names` that can play `role`, the best first."""
    positions = list(names)
    return [positions[index] for index in columns_for(role, tuple(names.values()))]


def _check_decoded(table: Table) -> None:
    """A wrong guess at the encoding garbles names, and would quietly cost columns like the open."""
    foreign = [name for name in table.header if not name.isascii()]
    named = table.reading.named_columns.values()
    if table.guessed and foreign and not any(role_of(name) or name in named for name in foreign):
        raise table.error(f"the names {listing(foreign)} are not recognised.")


def _named_columns(table: Table) -> dict[str, int]:
    """The position of each column that the user named, by its role."""
    named = {}
    for key, name in table.reading.named_columns.items():
        role = key if key in STATED else role_name(str(key))
        if role not in _ROLES:
            raise table.error(
                f"dataset.columns has the key {quoted(key)}. Its keys are {', '.join(_ROLES)}, "
                "and its values are the file's names, as in {close: Kurs}."
            )
        named[role] = table.find(name, f"columns.{role}")
    return named


def _stamp_columns(table: Table, named: Mapping[str, int]) -> list[int]:
    if "date" in named:
        return [named[role] for role in ("date", "time") if role in named]
    dates = date_columns(table, "dataset.columns, as in {date: NAME}")
    if "time" in named and named["time"] != dates[0]:
        return [dates[0], named["time"]]
    return dates


def _tagged(table: Table, names: Names) -> dict[str, dict[int, str]]:
    """Each ticker's columns, where a second header row or names like `AAPL.Close` give them."""
    if table.tickers:
        pairs = {p: (name, table.tickers[p]) for p, name in names.items()}
    else:
        pairs = {p: split_ticker(name) for p, name in names.items()}
        closes = [ticker for field, ticker in pairs.values() if role_name(field) in _CLOSES]
        if not closes or not all(closes):
            return {}
    by_ticker: dict[str, dict[int, str]] = {}
    for position, (name, ticker) in pairs.items():
        if ticker:
            by_ticker.setdefault(ticker, {})[position] = name
    return by_ticker


def _ticker_column(
    table: Table, names: Names, dates: list[int], wanted: Collection[str]
) -> int | None:
    """The column that is named as one of tickers, or else one that tells repeated dates apart."""

    def holds_labels(position: int) -> bool:
        cells = as_text(table.cells[position].iloc[:50])
        return cells.str.fullmatch(r"-?[0-9]*[.,:][0-9.,:]+").mean() < 0.5

    by_name = [p for p in columns_among("ticker", names) if holds_labels(p)]
    if wanted and len(by_name) > 1:
        return _as_wanted(table, by_name, wanted)
    if by_name:
        return by_name[0]
    unknown = [p for p, name in names.items() if not role_of(name)]
    if not unknown or table.cells.duplicated(dates).sum() < max(2, 0.1 * len(table.cells)):
        return None
    rows = table.cells[table.text(dates[0]) != ""]
    repeats = rows.duplicated(dates).sum()
    for position in filter(holds_labels, unknown):
        few = rows[position].astype("str").nunique() <= len(rows) / 2
        if few and rows.duplicated([*dates, position]).sum() < 0.1 * repeats:
            return position
    return None


def _as_wanted(table: Table, columns: list[int], wanted: Collection[str]) -> int:
    """Of several columns that name the instruments, the first that has any of `wanted`."""
    for position in columns:
        found = matches(wanted, as_text(table.cells[position].drop_duplicates()))
        if not found:
            continue
        pairs = table.cells[list({position, columns[0]})].drop_duplicates().apply(as_text)
        own = pairs[position][pairs[position].isin(found.values())]
        if own.duplicated().any():
            raise table.error(
                f"{quoted(own[own.duplicated()].iloc[0])} stands for several of column "
                f"{table.title(columns[0])}. Name the stocks by that column, or set "
                f"dataset.columns to {{ticker: {position + 1}}} if they are one."
            )
        return position
    return columns[0]


def _is_wide(table: Table, names: Names, wanted: Collection[str]) -> bool:
    """Whether each column is a ticker. Tickers such as C, O, V and LOW read like fields."""
    if table.headless:
        return False
    titles = [name for name in names.values() if name]
    unknown = [name for name in titles if not role_of(name)]
    closes = columns_among("close", names) or columns_among("adjusted", names)
    asked = list(matches(wanted, titles).values())
    if not closes:
        return bool(asked) or (len(titles) > 1 and bool(unknown))
    close = names[closes[0]]
    one_letter = len(close) == 1 and close.isascii()
    among_symbols = len(close) <= 3 and close.isupper() and any(map(_SYMBOL.fullmatch, unknown))
    like_a_ticker = len(titles) > 1 and (one_letter or among_symbols)
    asked_for_other = any(name in unknown for name in asked)
    return (like_a_ticker or asked_for_other) and not _is_bar(table, names, closes[0])


def _beside_named_close(table: Table, names: dict[int, str], close: int) -> dict[int, str]:
    """`names`, less those that are other tickers when the close is one ticker's column."""
    if table.headless or not _SYMBOL.fullmatch(table.header[close]) or _is_bar(table, names, close):
        return names
    if plain(table.header[close]) in ("close", "price", "last"):
        return names
    return {p: name for p, name in names.items() if not (len(name) < 5 and _SYMBOL.fullmatch(name))}


def _is_bar(table: Table, names: Names, close: int) -> bool:
    """Whether there are a high and a low that closely bracket this close."""
    highs = columns_among("high", names)
    lows = columns_among("low", names)
    if not highs or not lows:
        return False
    high, low, middle = (read_numbers(table, p).values for p in (highs[0], lows[0], close))
    bracketed = (low <= middle) & (middle <= high) & (high < 1.25 * low)
    return bool(bracketed.sum() > 0.7 * middle.count())
