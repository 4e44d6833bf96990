"""Finds a table's header among the titles, notes and summaries that may stand above it."""

import re
from typing import Any, NamedTuple

import pandas as pd

from nextbell.data.readers import table as limits
from nextbell.data.readers.dates import DATE_LIKE
from nextbell.data.readers.names import plain, role_name, split_ticker
from nextbell.data.readers.table import Reading, Table, as_text, check_limit

_VALUE = re.compile(r"[-+]?\d[\d\s.,:/T+-]*Z?")
_TICKER_ROWS = ("ticker", "symbols")


class HeaderScore(NamedTuple):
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


def find_header(rows: list[list[str]], names: set[str]) -> tuple[HeaderScore, int]:
    """The score and the position of the row that is most like a header.

    Args:
        rows: A file's first rows, as text.
        names: Further `plain` names of columns to know, beside those of prices and dates.
    """
    best = HeaderScore()
    position = 0
    rows_of_values = 0  # On end, up to this row.
    has_date = [_has_date(row) for row in rows]
    for index, row in enumerate(rows):
        if len(row) < 2 or not any(map(str.strip, row)) or _is_row_of_tickers(rows, index):
            continue
        score = _score(rows, index, has_date, names)
        if _outranks(score, best):
            best = score
            position = index
        rows_of_values = 0 if score.wordy else rows_of_values + 1
        if _is_convincing(best) and rows_of_values > 3:
            break
    return best, position


def _has_date(row: list[str]) -> bool:
    return any(len(cell) < 40 and re.fullmatch(DATE_LIKE, cell) for cell in row[:30])


def _is_row_of_tickers(rows: list[list[str]], index: int) -> bool:
    """yfinance writes a row of tickers above or below its row of names."""
    neighbours = rows[max(0, index - 1) : index + 2]
    return rows[index][0] == "Ticker" and any(row[:1] == ["Price"] for row in neighbours)


def _score(rows: list[list[str]], index: int, has_date: list[bool], names: set[str]) -> HeaderScore:
    row = rows[index]
    filled = [cell.strip() for cell in row if cell.strip()]
    words = {cell for cell in filled if len(cell) < 80 and not _VALUE.fullmatch(cell)}
    roles = {role_name(split_ticker(word)[0]) for word in words} - {""}
    known = len(roles) + len(names & {plain(word) for word in words})

    above_dates = any(has_date[index + 1 : index + 4])
    names_dates = bool(roles & {"date", "time"})
    dated = known > 0 and not has_date[index] and (above_dates or names_dates)

    # pandas writes no name above its dates, and tickers may be numbers.
    numeric_tickers = index == 0 and not row[0] and above_dates and all(map(str.isdecimal, filled))
    wordy = numeric_tickers or not any(_VALUE.fullmatch(cell) for cell in filled)
    return HeaderScore(dated, known, wordy, width=len(filled))


def _outranks(score: HeaderScore, best: HeaderScore) -> bool:
    """A row of values needs three names to beat a header: a post may well say "close"."""
    if best.known and best.wordy and not score.wordy and score.known < 3:
        return False
    return score > best


def _is_convincing(score: HeaderScore) -> bool:
    return score.dated and score.known > 1 and score.wordy


def below_header(
    grid: pd.DataFrame, above: list[str], named: bool, name: str, reading: Reading
) -> Table:
    """The table in a grid of cells.

    Args:
        grid: The rows from the header on, under columns numbered from 0.
        above: The row before them, which may hold each column's ticker.
        named: Whether the first row is a header. If not, the columns are numbered from 1.
        name: What messages call the file.
        reading: The user's options.
    """
    if not named:
        return Table(name, tuple(str(p + 1) for p in grid.columns), grid, reading)
    header, *below = (as_text(row).str.strip().tolist() for _, row in grid.iloc[:2].iterrows())
    tickers = _tickers_beside(header, above, below)
    return Table(name, tuple(header), grid.iloc[1:], reading, tuple(tickers))


def _tickers_beside(header: list[str], above: list[str], below: list[list[str]]) -> list[str]:
    """Each column's ticker, from the row above or below the header. Empty if neither has them."""
    width = len(header)
    for row in (*below, above):
        if row and plain(row[0]) in _TICKER_ROWS:
            return _padded(["", *row[1:]], width)
    titles = [cell.strip() for cell in _padded(above, width)]
    closes = sum(role_name(title) == "close" for title in header)
    if closes > 1 and closes == sum(map(bool, titles)):
        # A spreadsheet names each ticker once, above the first of its columns.
        return pd.Series(titles).replace("", None).ffill().fillna("").tolist()
    return []


def _padded(row: list[Any], width: int) -> list[Any]:
    """`row`, cut or filled with empty cells to `width`."""
    return row[:width] + [""] * (width - len(row))


def without_header(rows: dict[int, list[Any]], name: str, reading: Reading) -> Table:
    """Rows of any length, by their numbers in the file, as a table with numbered columns."""
    width = max(map(len, rows.values()), default=0)
    check_limit(name, width * len(rows), limits.MAX_ROWS, "cells")
    padded = [_padded(row, width) for row in rows.values()]
    grid = pd.DataFrame(padded, index=list(rows), dtype=object)
    return below_header(grid, [], False, name, reading)


def as_preamble(rows: list[list[str]]) -> tuple[str, ...]:
    """The rows above a header as `Table.preamble` has them: a line for each that is not empty."""
    lines = (" ".join(" ".join(row).split()) for row in rows)
    return tuple(line for line in lines if line)
