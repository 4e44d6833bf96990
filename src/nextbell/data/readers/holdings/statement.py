"""Cuts a broker's statement into its tables, each with its title and its header."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.data.readers.formats import read_table, table_from_frame
from nextbell.data.readers.holdings.words import (
    ACTIVITY,
    CONTRACTS,
    NAMES,
    SETTABLE,
    STOCKS,
    columns_by_role,
    currency_in,
    is_column_name,
    is_number,
    unit_in,
)
from nextbell.data.readers.names import plain
from nextbell.data.readers.numbers import proven_marks, read_numbers
from nextbell.data.readers.table import Reading, Table

_ACCOUNT = re.compile(r"(?i)account|\bira\b|individual|joint|brokerage|depot|账[户号]|[.x*]\d{3}")
_BLANK = re.compile(r"[\W_]*|N/A|n/a|None|null|nan|NaN")


@dataclass(frozen=True)
class Row:
    """One row of a statement.

    Attributes:
        number: Its number in the file.
        cells: Its cells as text, one for each of the file's columns.
    """

    number: int
    cells: tuple[str, ...]

    @property
    def filled(self) -> list[str]:
        """The cells that hold something other than a dash."""
        return [cell for cell in self.cells if not _BLANK.fullmatch(cell)]

    @property
    def text(self) -> str:
        """The row on one line."""
        return " ".join(self.filled)

    @property
    def number_positions(self) -> list[int]:
        """The positions of the cells that hold an amount or a date."""
        return [position for position, cell in enumerate(self.cells) if is_number(cell)]

    def cell(self, positions: list[int]) -> str:
        """The cell at the first of `positions`; empty if there is none, or only a dash."""
        if not positions or _BLANK.fullmatch(self.cells[positions[0]]):
            return ""
        return self.cells[positions[0]]


@dataclass(eq=False)
class Section:
    """Rows that stand under one header and one title.

    Attributes:
        title: What the file calls them, or the empty string.
        header: Their header. Its number is 0 for rows that stand above any header.
        columns: For each role of `words.NAMES`, the positions of its columns, the best first.
        rows: The rows that are not empty.
    """

    title: str
    header: Row
    columns: dict[str, list[int]]
    rows: list[Row] = field(default_factory=list)

    @property
    def has_shares(self) -> bool:
        """Whether it has a column of tickers and one of shares."""
        return bool(self.columns["ticker"] and (self.columns["shares"] or self.columns["free"]))

    @property
    def has_numbers(self) -> bool:
        """Whether any of its rows is more than a note."""
        return any(is_number(cell) for row in self.rows for cell in row.filled)

    @property
    def is_account(self) -> bool:
        """Whether the title is the name of an account."""
        return bool(_ACCOUNT.search(self.title))

    def rows_with_shares(self) -> list[Row]:
        """The rows that have a number in the best column of shares."""
        return [row for row in self.rows if is_number(row.cell(self.columns["shares"]))]

    def account_of(self, row: Row) -> str:
        """The account that the row or the title names; empty for none, or for all together."""
        name = row.cell(self.columns["account"])
        if not name and self.is_account:
            name = self.title
        if re.search(r"(?i)\b(all|total|combined|consolidated)\b|全部|合计", name):
            return ""
        return name

    def currency_of(self, row: Row) -> str:
        """The code in the row's column of currencies, or else in any cell; empty for none."""
        if not self.columns["currency"]:
            cells = (cell for p, cell in enumerate(row.cells) if p not in self.columns["ticker"])
            codes = (currency_in(cell) for cell in cells if len(cell) <= 3 or is_number(cell))
            return next(filter(None, codes), "")
        cell = row.cell(self.columns["currency"])
        code = currency_in(cell)
        if not code and re.fullmatch("[A-Z]{3}", cell):
            return cell
        return code

    def sides_of(self, row: Row) -> list[str]:
        """The row's `plain` cells that could say whether it is long, short, bought or sold."""
        return [plain(row.cells[p]) for p in self.columns["side"] + self.columns["type"]]


class Statement:
    """A file of holdings, which may hold several tables among titles and notes.

    Attributes:
        table: All its rows, under numbered columns.
        sections: Its tables, in the file's order.
        titles: The rows that only name a table.
    """

    def __init__(self, source: Path | str | pd.DataFrame, reading: Reading) -> None:
        self.table = _with_decimal_mark(_opened(source, reading))
        self.sections: list[Section] = []
        self.titles: list[Row] = []
        self._numbers: dict[int, pd.Series] = {}
        self._begin("", Row(0, ("",) * len(self.table.header)))
        for row in _rows(self.table):
            self._add(row)
        self._headers = {row.number: own.header for own in self.sections for row in own.rows}

    def number(self, row: Row, positions: list[int]) -> float | None:
        """The number in the first of the columns at `positions`, times its header's unit."""
        if not any(map(str.isdigit, row.cell(positions))):
            return None
        position = positions[0]
        if position not in self._numbers:
            self._numbers[position] = read_numbers(self.table, position).values
        value = self._numbers[position][row.number]
        if pd.isna(value):
            return None
        return float(value) * unit_in(self._headers[row.number].cell(positions))

    def _begin(self, title: str, header: Row) -> None:
        columns = columns_by_role(header.cells, self.table.reading.named_columns)
        self.sections.append(Section(title, header, columns))

    def _add(self, row: Row) -> None:
        """Begin a table with the row, if it is a header or a title. Else add it to the last."""
        section = self.sections[-1]
        # Some statements begin each row with its table's name and the word Header or Data.
        first, tag = (*row.cells, "")[:2]
        if first and tag == "Header":
            self._begin(first, replace(row, cells=("", "", *row.cells[2:])))
        elif first and first == section.title:
            if tag == "Data":
                tag = ""
            cells = ("", tag, *row.cells[2:])
            section.rows.append(replace(row, cells=cells[: len(row.cells)]))
        elif self._is_header(row):
            self._begin(self._title_above(), row)
        elif len(row.filled) == 1 and _is_subtitle(row.text):
            self.titles.append(row)
            self._begin(row.text, section.header)
        else:
            section.rows.append(row)

    def _is_header(self, row: Row) -> bool:
        if len(row.filled) < 2 or any(map(is_number, row.filled)):
            return False
        given = [str(name) for name in self.table.reading.named_columns.values()]
        if given and all(map(str.isdecimal, given)) and not self.sections[-1].header.number:
            return all(row.cell([int(p) - 1]) for p in given if 0 < int(p) <= len(row.cells))
        names = {plain(name) for name in given}
        return sum(is_column_name(cell, names) for cell in row.filled if len(cell) > 1) > 1

    def _title_above(self) -> str:
        """The title of the table that begins here, which only notes may part from its header."""
        section = self.sections[-1]
        just_titled = self.titles and self.titles[-1].number > section.header.number
        if just_titled and not section.has_numbers:
            return section.title
        if not section.rows or len(section.rows[-1].filled) > 1:
            return ""
        last = section.rows[-1]
        if section.has_shares and re.fullmatch(r"[A-Z0-9.-]+", last.text):
            return ""  # A ticker that lacks its shares.
        self.titles.append(section.rows.pop())
        return last.text


def _opened(source: Path | str | pd.DataFrame, reading: Reading) -> Table:
    given = reading.named_columns
    unknown = [role for role in given if role not in SETTABLE]
    if unknown:
        raise UserError(
            f"{reading.prefix}columns has the role {quoted(unknown[0])}. Its roles are "
            f"{', '.join(SETTABLE)}."
        )
    if isinstance(source, Path | str):
        names = [*NAMES["ticker"], *NAMES["shares"], *NAMES["free"], *given.values()]
        return read_table(Path(source).expanduser(), reading, names, whole=True)
    return table_from_frame(pd.DataFrame(source), "The DataFrame", reading)


def _with_decimal_mark(table: Table) -> Table:
    """With the one decimal mark that any of the file's cells proves."""
    if table.reading.decimal:
        return table
    cells = {c for c in table.cells.to_numpy(object).ravel() if isinstance(c, str) and is_number(c)}
    marks = proven_marks(pd.Series(sorted(cells), dtype="str"))
    if len(marks) != 1:
        return table
    return replace(table, reading=replace(table.reading, decimal=marks.pop()))


def _rows(table: Table) -> list[Row]:
    """The rows that are not empty. A DataFrame's names come first, as a file's do."""
    # A spreadsheet keeps the zeros of a code that is written as the formula ="000001".
    columns = [table.text(p).str.replace(r'^="(.*)"$', r"\1", regex=True) for p in table.cells]
    rows = [Row(n, tuple(cells)) for n, *cells in zip(table.cells.index, *columns, strict=True)]
    if not table.headless:
        rows.insert(0, Row(-1, table.header))
    return [row for row in rows if row.filled]


def _is_subtitle(text: str) -> bool:
    if text.isupper() and len(text) < 6:  # Such as the ticker PUT.
        return False
    return any(words.fullmatch(plain(text)) for words in (ACTIVITY, CONTRACTS, STOCKS))
