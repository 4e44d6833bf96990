"""Finds a table's header among the titles, notes and summaries that may stand above it."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers import table
from nextbell.data.readers import table as limits
from nextbell.data.readers.dates import DATE_LIKE
from nextbell.data.readers.names import plain, role_name, split_ticker
from nextbell.data.readers.table import Reading, Table, as_text, check_limit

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
    table.check_limit(name, width * len(rows), table.MAX_ROWS, "cells")
    padded = [[*row, *[""] * (width - len(row))] for row in rows.values()]
    grid = pd.DataFrame(padded, index=list(rows), dtype=object)
    return below_header(grid, [], False, name, reading)


def joined(rows: list[list[str]]) -> tuple[str, ...]:
    """Each row that is not empty as one line."""
    lines = (" ".join(" ".join(row).split()) for row in rows)
    return tuple(line for line in lines if line)


def _head(text: str) -> list[str]:
    return text[:2_000_000].split("\n", limits.HEAD_ROWS)[: limits.HEAD_ROWS]


def _layout(lines: list[str], names: set[str]) -> tuple[str, list[list[str]], Header, int]:
    """The separator that gives the likeliest header, the rows by it, that header and its place."""

    def split(separator: str) -> list[list[str]]:
        short = (line[:100_000].strip(" ") for line in lines)  # The csv module limits a field.
        return [next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in short]

    heads = {separator: split(separator) for separator in ",;\t|"}
    headers = {separator: find_header(rows, names) for separator, rows in heads.items()}
    if not any(header.known for header, _ in headers.values()):
        spaced = find_header(split(" "), names)
        if spaced[0].known > 1 or not any(header.width for header, _ in headers.values()):
            heads, headers = {" ": split(" ")}, {" ": spaced}
    separator = max(headers, key=lambda mark: (headers[mark][0].known, headers[mark][0].width))
    return separator, heads[separator], *headers[separator]


def read_delimited(text: str, name: str, reading: Reading, names: set[str]) -> Table:
    """The table in `text`. Its separator is the one that gives the likeliest header."""
    lines = _head(text)
    separator, rows, header, start = _layout(lines, names)
    named = header.named
    if len(rows[start]) < 2 or text.lstrip()[:9].lower().startswith(("<!doctype", "<html")):
        raise UserError(
            f"{name} holds no table: it starts with {quoted(text[:200].strip())}. It needs a "
            "column of dates and one of values, under a row that names them."
        )
    if not named:
        start = next(index for index, row in enumerate(rows) if len(row) > 1)
    width = len(rows[start]) if named else max(map(len, rows))
    check_limit(name, width, limits.MAX_COLUMNS, "columns")
    offset = sum(len(line) + 1 for line in lines[:start])
    try:
        grid = pd.read_csv(
            io.BytesIO(text[offset:].encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(width + 2),  # Room for separators that trail a row.
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        ).fillna("")
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+)", str(error)):
            raise _ragged(name, int(line[1]) + start, separator) from error
        raise _unclosed(name, "a cell") from error
    if len(grid) < text.count("\n", offset, -1) + 1:
        _check_quotes(text[offset:], separator, name, start)
    grid.index = pd.RangeIndex(start + 1, start + 1 + len(grid))
    if (spilt := (grid[width] + grid[width + 1]).str.strip() != "").any():
        raise _ragged(name, int(spilt.idxmax()), separator)
    above = rows[start - 1] if start else []
    bare = separator == "," and text.find('"', offset + len(lines[start])) < 0
    table = below_header(grid.iloc[:, :width], above, named, name, reading)
    return replace(table, bare_commas=bare, preamble=joined(rows[:start]))


def read_lines(text: str, name: str, reading: Reading, names: set[str]) -> Table:
    """Every row of `text` under numbered columns, however many cells each row has."""
    check_limit(name, text.count("\n"), limits.MAX_STATEMENT_ROWS, "rows")
    lines = _head(text)
    separator, _, _, start = _layout(lines, names)
    if separator == " ":
        # Where columns are aligned, a single space is part of a name.
        gap = r"\s{2,}" if "  " in lines[start].strip() else r"\s+"
        rows = [re.split(gap, line.strip()) for line in text.split("\n")]
        return numbered(dict(enumerate(rows, 1)), name, reading)
    _check_quotes(text, separator, name, 0)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    records = {}
    try:
        for record in reader:
            records[reader.line_num] = record
    except csv.Error as error:
        raise UserError(f"{name}: row {reader.line_num} cannot be read ({error}).") from error
    return replace(numbered(records, name, reading), bare_commas=separator == ",")


def _check_quotes(body: str, separator: str, name: str, start: int) -> None:
    """pandas lets a stray quote join the rows up to the next one, and so backdates them."""
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first = rows.line_num + 1
        try:
            if next(rows, None) is None:
                return
        except csv.Error as error:
            if rows.line_num > first and "field limit" not in str(error):
                raise _unclosed(name, f"a cell in line {start + first}") from error


def _unclosed(name: str, cell: str) -> UserError:
    return UserError(
        f'{name}: a quote (") opens {cell} and never closes it. Close it, or save the file again.'
    )


def _ragged(name: str, row: int, separator: str) -> UserError:
    return UserError(
        f"{name}: row {row} has more cells than the header has names. Put quotes round any cell "
        f"that holds {separator!r}, or name every column."
    )


MAX_CELLS = 50_000_000  # In the rectangle round a sheet's filled cells.


def read_workbook(
    data: bytes, name: str, reading: Reading, names: set[str], whole: bool = False
) -> Table:
    """The table in the sheet that `reading` names, or in the one with the likeliest header.

    With `whole`, it is every row of that sheet, under numbered columns.
    """
    sheets = _loaded(data, name, reading)
    heads = {
        sheet: [[str(cell) for cell in row] for row in rows[: limits.HEAD_ROWS]]
        for sheet, rows in sheets.items()
    }
    headers = {sheet: find_header(rows, names) for sheet, rows in heads.items()}
    best = max((header.known for header, _ in headers.values()), default=0)
    fitting = [s for s, (header, _) in headers.items() if header.known == best and header.width]
    if whole and best > 1:  # A sheet of trades often has more known columns than the positions'.
        fitting = [sheet for sheet, (header, _) in headers.items() if header.known > 1]
    if not fitting:
        raise UserError(f"{name} holds no table. Save or download it again.")
    if len(fitting) > 1:
        raise UserError(
            f"{name} has several sheets that could be meant. "
            f"Set {reading.prefix}sheet to one of {listing(fitting)}."
        )
    if whole:
        return numbered(dict(enumerate(sheets[fitting[0]], 1)), name, reading)
    head, (header, start) = heads[fitting[0]], headers[fitting[0]]
    start = start if header.named else 0
    filled = [p for row in head for p, cell in enumerate(row) if cell]
    width = 1 + max(p for p in filled if p < min(filled) + header.width + 100)  # No stray cell.
    rows = {
        number: row[:width]
        for number, row in enumerate(sheets[fitting[0]], 1)
        if number > start and any(cell != "" for cell in row[:width])
    }
    grid = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
    table = below_header(grid, head[start - 1] if start else [], header.named, name, reading)
    return replace(table, preamble=joined(head[:start]))


def _loaded(data: bytes, name: str, reading: Reading) -> dict[str, list[list[Any]]]:
    """The rows of each sheet that may be meant."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_limit(name, size, limits.most_unpacked(len(data)), "bytes when unpacked")
        book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
        for title in _sheets(book.sheet_names, name, reading):
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.total_height * sheet.total_width > MAX_CELLS:
                raise CalamineError(f"the sheet {quoted(title)} spans over {MAX_CELLS:,} cells")
            sheets[title] = sheet.to_python(skip_empty_area=False)
        return sheets
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{name} is not a workbook that can be opened ({error}). Save it again without a "
            "password or a stray cell far from the table, or rename it to .csv if it is text."
        ) from error


def _sheets(sheets: list[str], name: str, reading: Reading) -> list[str]:
    if reading.sheet is None:
        return sheets
    chosen = str(reading.sheet)
    if named := [sheet for sheet in sheets if sheet.casefold() == chosen.casefold()]:
        return named
    if chosen.isdecimal() and 1 <= int(chosen) <= len(sheets):
        return [sheets[int(chosen) - 1]]
    raise UserError(
        f"{name} has no sheet {quoted(chosen)}. Set {reading.prefix}sheet to a sheet's number "
        f"from 1 or to one of {listing(sheets)}."
    )
