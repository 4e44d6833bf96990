"""Finds the table in text whose cells are parted by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from dataclasses import replace

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import quoted
from nextbell.data.readers import limits
from nextbell.data.readers.header import Header, below_header, find_header, joined, numbered
from nextbell.data.readers.limits import check_limit
from nextbell.data.readers.table import Reading, Table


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
