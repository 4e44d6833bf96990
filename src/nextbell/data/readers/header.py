"""Finds a table's header among the titles, notes and summaries that may stand above it."""

import re
from typing import Any, NamedTuple

import pandas as pd

from nextbell.data.readers import limits
from nextbell.data.readers.names import plain, role_name, split_ticker
from nextbell.data.readers.stamps import DATE_LIKE
from nextbell.data.readers.table import Reading, Table, as_text

_VALUE = re.compile(r"[-+]?\d[\d\s.,:/T+-]*Z?")
_TICKER_ROWS = ("ticker", "symbols")


class Header(NamedTuple):
    """How much a row is like a header. Of two rows, the greater is the likelier.

    Attributes:
        dated: Whether it has known names, and either names the dates or stands above some.
        known: How many different columns it names.
        wordy: Whether it holds no numbers.
        width: How many of its cells are filled.
    """

    dated: bool = False
    known: int = 0
    wordy: bool = False
    width: int = 0

    @property
    def named(self) -> bool:
        """Whether the row is a header at all, and not the first row of values."""
        return bool(self.known or self.wordy)


def find_header(rows: list[list[str]], names: set[str]) -> tuple[Header, int]:
    """The row most like a header, and its position. `names` are further `plain` ones to know."""
    best, position, data = Header(), 0, 0
    has_date = [any(len(c) < 40 and re.fullmatch(DATE_LIKE, c) for c in row[:30]) for row in rows]
    for index, row in enumerate(rows):
        filled = [cell.strip() for cell in row if cell.strip()]
        # yfinance writes a row of tickers above or below its row of names.
        firsts = [cell for near in rows[max(0, index - 1) : index + 2] for cell in near[:1]]
        if len(row) < 2 or not filled or (row[0] == "Ticker" and "Price" in firsts):
            continue
        words = {cell for cell in filled if len(cell) < 80 and not _VALUE.fullmatch(cell)}
        roles = {role_name(split_ticker(word)[0]) for word in words} - {""}
        known = len(roles) + len(names & {plain(word) for word in words})
        above_dates = any(has_date[index + 1 : index + 4])
        # pandas writes no name above its dates, and tickers may be numbers.
        codes = not index and not row[0] and above_dates and all(map(str.isdecimal, filled))
        values = not codes and any(_VALUE.fullmatch(cell) for cell in filled)
        dated = (
            known > 0 and not has_date[index] and (above_dates or bool(roles & {"date", "time"}))
        )
        score = Header(dated, known, not values, len(filled))
        # A post that says "close" does not make its row a header.
        if score > best and not (values and best.known and best.wordy and known < 3):
            best, position = score, index
        data = data + 1 if values else 0
        if best.dated and best.known > 1 and best.wordy and data > 3:
            break
    return best, position


def below_header(
    grid: pd.DataFrame, above: list[str], named: bool, name: str, reading: Reading
) -> Table:
    """The table in `grid`, whose first row is the header if it is `named`.

    `above` is the row before `grid`, which may hold each column's ticker.
    """
    if not named:
        return Table(name, tuple(str(p + 1) for p in grid.columns), grid, reading)
    header, *second = (as_text(row).str.strip().tolist() for _, row in grid.iloc[:2].iterrows())
    beside = [row for row in (*second, above) if row and plain(row[0]) in _TICKER_ROWS]
    tickers = ["", *beside[0][1:], *[""] * len(header)][: len(header)] if beside else []
    closes = sum(role_name(title) == "close" for title in header)
    if not beside and 1 < closes == sum(bool(cell.strip()) for cell in above[: len(header)]):
        # A spreadsheet names each ticker once, above the first of its columns.
        names = [cell.strip() for cell in [*above, *[""] * len(header)][: len(header)]]
        tickers = pd.Series(names).replace("", None).ffill().fillna("").tolist()
    return Table(name, tuple(header), grid.iloc[1:], reading, tuple(tickers))


def numbered(rows: dict[int, list[Any]], name: str, reading: Reading) -> Table:
    """Rows of any length, by their numbers, as a table whose header is yet to be found."""
    width = max(map(len, rows.values()), default=0)
    limits.check_limit(name, width * len(rows), limits.MAX_ROWS, "cells")
    padded = [[*row, *[""] * (width - len(row))] for row in rows.values()]
    grid = pd.DataFrame(padded, index=list(rows), dtype=object)
    return below_header(grid, [], False, name, reading)


def joined(rows: list[list[str]]) -> tuple[str, ...]:
    """Each row that is not empty as one line."""
    lines = (" ".join(" ".join(row).split()) for row in rows)
    return tuple(line for line in lines if line)
