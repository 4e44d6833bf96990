"""Decides which of a price table's columns and rows hold which ticker's bars."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.dates import DATE_LIKE, date_columns
from nextbell.data.readers.names import STATED, columns_for, plain, role_name, role_of, split_ticker
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.prices.rows import FIELDS, PRICES, PriceRows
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
        columns = table.reading.columns or {}
        if table.cells.empty:
            raise table.error("it has no rows below its header. Save or download it again.")
        _check_decoded(table, columns)
        named = _named_columns(table, columns)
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
        column = named.get("ticker")
        column = _ticker_column(table, names, dates, wanted) if column is None else column
        names = {position: name for position, name in names.items() if position != column}
        if column is None and "close" not in named and _is_wide(table, names, wanted):
            return cls(dates, named, {}, None, {n: {p: "close"} for p, n in names.items() if n})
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
        return table.rows(filled) if filled.any() else table, {**self.names, **own}

    def fields(self, table: Table, names: Names, rows: PriceRows) -> dict[str, list[int]]:
        """For each field, the columns among `names` that may hold it, the best first."""
        named = self.named
        unnamed = self.ticker_column is not None and not any(_columns(f, names) for f in _CLOSES)
        if "close" not in named and (table.headless or unnamed):
            own = self.fullest(table).to_numpy()
            named = {**_by_their_numbers(table.rows(own), list(names), rows.take(own)), **named}
        fields = {f: [named[f]] if f in named else _columns(f, names) for f in FIELDS}
        for field, positions in fields.items():
            twins = [p for p in positions[1:] if role_of(names[p]) == role_of(names[positions[0]])]
            if field != "volume" and any(
                not table.cells[p].equals(table.cells[positions[0]]) for p in twins
            ):
                numbers = " and ".join(str(p + 1) for p in [positions[0], *twins][:5])
                raise table.error(
                    f"columns {numbers} could each be the {field}. Choose one with "
                    f"dataset.columns, as in {{{field}: {positions[0] + 1}}}."
                )
        if "close" in named and "adjusted" not in named:
            fields["adjusted"] = []  # The user has said which prices to use.
        if not fields["close"]:
            fields["close"], fields["adjusted"] = fields["adjusted"], []
        free = [p for p, name in names.items() if name and not role_of(name)]
        if not fields["close"] and any(plain(names[p]) in STATED["return"] for p in free):
            raise table.error(
                "it holds returns, not prices. Give prices, such as the cumulative product of "
                "1 + return, or name their column with dataset.columns, as in {close: NAME}."
            )
        if not any(fields.values()) and len(free) == 1:
            fields["close"] = free  # One series under its own name, as from FRED.
        if not fields["close"]:
            raise table.error(_no_close(table))
        return fields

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
        for position in others if repeats > 2 else ():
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
            return table.error(f"{_no_close(table)} If it holds several tickers, set {choice}.")
        return table.error(f"it holds several tickers. Set {choice}.")


def _filled(table: Table, positions: Collection[int]) -> pd.Series:
    cells = table.cells[list(positions)]
    return (cells.notna() & cells.ne("")).any(axis=1)


def _no_close(table: Table) -> str:
    if table.headless:
        return (
            "it has no header row, and its numbers do not tell which column is which. Add a "
            "header, or number the columns with dataset.columns, as in {close: 5}."
        )
    return (
        f"no column of closing prices was found among {listing(table.header)}. Name it with "
        "dataset.columns, as in {close: NAME}, or set dataset.encoding if the names are garbled."
    )


def _check_decoded(table: Table, columns: Mapping[str, str]) -> None:
    """A wrong guess at the encoding garbles names, and would quietly cost columns like the open."""
    foreign = [name for name in table.header if not name.isascii()]
    if table.guessed and foreign and not any(role_of(n) or n in columns.values() for n in foreign):
        raise table.error(f"the names {listing(foreign)} are not recognised.")


def _columns(role: str, names: Names) -> list[int]:
    positions = list(names)
    return [positions[index] for index in columns_for(role, tuple(names.values()))]


def _named_columns(table: Table, columns: Mapping[str, str]) -> dict[str, int]:
    named = {}
    for key, name in columns.items():
        if (role := key if key in STATED else role_name(str(key))) not in _ROLES:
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
    return [dates[0], named["time"]] if named.get("time", dates[0]) != dates[0] else dates


def _tagged(table: Table, names: Names) -> dict[str, dict[int, str]]:
    """Each ticker's columns, where a second header row or names like `AAPL.Close` give them."""
    if table.tickers:
        pairs = {p: (name, table.tickers[p]) for p, name in names.items()}
    else:
        pairs = {p: split_ticker(name) for p, name in names.items()}
        closes = {bool(ticker) for f, ticker in pairs.values() if role_name(f) in _CLOSES}
        if closes != {True}:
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

    if by_name := [p for p in _columns("ticker", names) if holds_labels(p)]:
        return _as_wanted(table, by_name, wanted) if wanted and by_name[1:] else by_name[0]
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
        if not (found := matches(wanted, as_text(table.cells[position].drop_duplicates()))):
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
    titles = [name for name in names.values() if name]
    unknown = [name for name in titles if not role_of(name)]
    closes = _columns("close", names) or _columns("adjusted", names)
    asked = list(matches(wanted, titles).values())
    if table.headless or not closes:
        return not table.headless and (bool(asked) or (len(titles) > 1 and bool(unknown)))
    close = names[closes[0]]
    like_a_ticker = len(titles) > 1 and (
        (len(close) == 1 and close.isascii())
        or (len(close) <= 3 and any(map(_SYMBOL.fullmatch, unknown)) and close.isupper())
    )
    return (like_a_ticker or bool({*asked} & {*unknown})) and not _is_bar(table, names, closes[0])


def _beside_named_close(table: Table, names: dict[int, str], close: int) -> dict[int, str]:
    """`names`, less those that are other tickers when the close is one ticker's column."""
    if table.headless or not _SYMBOL.fullmatch(table.header[close]) or _is_bar(table, names, close):
        return names
    if plain(table.header[close]) in ("close", "price", "last"):
        return names
    return {p: name for p, name in names.items() if not (len(name) < 5 and _SYMBOL.fullmatch(name))}


def _is_bar(table: Table, names: Names, close: int) -> bool:
    """Whether there are a high and a low that closely bracket this close."""
    highs, lows = _columns("high", names), _columns("low", names)
    if not highs or not lows:
        return False
    high, low, middle = (read_numbers(table, p).values for p in (highs[0], lows[0], close))
    bracketed = (low <= middle) & (middle <= high) & (high < 1.25 * low)
    return bool(bracketed.sum() > 0.7 * middle.count())


def _by_their_numbers(table: Table, positions: list[int], rows: PriceRows) -> dict[str, int]:
    """The fields of a table without known names, if just one order of its columns makes bars.

    The open and the close lie between the high and the low, and the open is nearer to the close
    before than the close is to the open before.
    """
    latest = np.argsort(rows.order, kind="stable")[-500:]
    sample = replace(table, cells=table.cells.iloc[latest])
    numbers = {p: read_numbers(sample, p).values for p in positions[:12]}
    columns = pd.DataFrame({p: column for p, column in numbers.items() if (column > 0).any()})
    for first in range(columns.shape[1] - 3):
        for order in permutations(columns.columns[first : first + 4]):
            opens, high, low, close = (columns[position] for position in order)
            inside = opens.between(low, high) & close.between(low, high)
            gap, reverse = (
                (a - b.shift()).abs().mean() for a, b in ((opens, close), (close, opens))
            )
            if len(inside) >= 5 and inside.mean() >= 0.9 and gap < 0.6 * reverse:
                fields = dict(zip(PRICES, order, strict=True))
                for position in columns.columns[first + 4 : first + 6]:
                    ratio = (columns[position] / close).pct_change(fill_method=None).abs().median()
                    fields.setdefault("adjusted" if ratio < 0.002 else "volume", position)
                return fields
    return {}


def blocks_of(table: Table) -> dict[str, Table]:
    """Each ticker's columns as a table of its own; nothing if the tickers share their dates.

    Where `dataset.columns` names the close, it is that column's block alone.
    """
    # The second block begins early, and a wide table has thousands of columns.
    if sum(_is_dated(table, p) for p in table.cells.columns[:12]) < 2:
        return {}
    starts = [position for position in table.cells if _is_dated(table, position)]
    spans = [range(a, b) for a, b in pairwise([*starts, len(table.header)])]
    # pandas numbers a name that it meets again: Date.1, Date.2.
    names = [re.sub(r"\.\d+$|^Unnamed: \d+$", "", name) for name in table.header]
    blocks = {}
    for span in spans if min(map(len, spans)) > 1 else ():
        fields = [split_ticker(names[p]) for p in span[1:]]
        titles = [names[p] for p in span if names[p] and not role_name(names[p])]
        ticker = (table.tickers[span[1]] if table.tickers else "") or fields[0][1]
        ticker = ticker or ("" if table.headless else next(iter(titles), ""))
        header = ["close" if f in ("", ticker) and not i else f for i, (f, _) in enumerate(fields)]
        cells = table.cells[list(span)].set_axis(range(len(span)), axis="columns")
        own = replace(table, header=("date", *header), cells=cells, tickers=())
        blocks[span] = ticker or f"column {span[1] + 1}", own
    dates = {plain(names[span[0]].replace(t, "")) for span, (t, _) in blocks.items()}
    if len(dates) > 1 and not table.headless:  # Such as a date and an ex-dividend date.
        return {}
    columns = dict(table.reading.columns or {})
    if "close" in columns:
        places = {role: table.find(name, f"columns.{role}") for role, name in columns.items()}
        for span, (ticker, own) in blocks.items():
            if places["close"] in span:
                named = {role: str(p - span[0] + 1) for role, p in places.items() if p in span}
                return {ticker: replace(own, reading=replace(own.reading, columns=named))}
    return dict(blocks.values())


def _is_dated(table: Table, position: int) -> bool:
    cells = as_text(table.cells[position].iloc[:9]).str.strip()
    cells = cells[cells.str.contains("[0-9]")]
    if role_name(re.sub(r"\.\d+$", "", table.header[position])) == "date":
        return bool(cells.str.len().min() > 4)
    return bool(len(cells) and (cells.str.fullmatch(DATE_LIKE) & ~cells.str.isdecimal()).all())
