"""Reads a table from text whose cells are parted by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.data.readers import table as limits
from nextbell.data.readers.header import (
    HeaderScore,
    as_preamble,
    below_header,
    find_header,
    without_header,
)
from nextbell.data.readers.table import Reading, Table, check_limit


class _Head(NamedTuple):
    """A text's first lines as `rows`, split at `separator`. Row `start` is the likeliest header."""

    separator: str
    rows: list[list[str]]
    score: HeaderScore
    start: int


def read_delimited(text: str, name: str, reading: Reading, names: set[str]) -> Table:
    """The table in `text`. Its separator is the one that gives the likeliest header.

    Args:
        text: The whole file.
        name: What messages call it.
        reading: The user's options.
        names: Further `plain` names of columns to know the header by.
    """
    lines = _first_lines(text)
    separator, rows, score, start = _best_split(lines, names)
    is_html = text.lstrip()[:9].lower().startswith(("<!doctype", "<html"))
    if len(rows[start]) < 2 or is_html:
        raise UserError(
            f"{name} holds no table: it starts with {quoted(text[:200].strip())}. It needs a "
            "column of dates and one of values, under a row that names them."
        )
    if score.named:
        width = len(rows[start])
    else:
        start = next(index for index, row in enumerate(rows) if len(row) > 1)
        width = max(map(len, rows))
    check_limit(name, width, limits.MAX_COLUMNS, "columns")

    offset = sum(len(line) + 1 for line in lines[:start])
    grid = _parse(text, offset, start, separator, width, name)
    above = rows[start - 1] if start else []
    table = below_header(grid, above, score.named, name, reading)
    unquoted = text.find('"', offset + len(lines[start])) < 0
    bare_commas = separator == "," and unquoted
    return replace(table, bare_commas=bare_commas, preamble=as_preamble(rows[:start]))


def read_lines(text: str, name: str, reading: Reading, names: set[str]) -> Table:
    """Every row of `text` under numbered columns, however many cells each row has."""
    check_limit(name, text.count("\n"), limits.MAX_STATEMENT_ROWS, "rows")
    lines = _first_lines(text)
    separator, _, _, start = _best_split(lines, names)
    if separator == " ":
        # Where columns are aligned, a single space is part of a name.
        gap = r"\s{2,}" if "  " in lines[start].strip() else r"\s+"
        rows = [re.split(gap, line.strip()) for line in text.split("\n")]
        return without_header(dict(enumerate(rows, 1)), name, reading)
    _check_quotes(text, separator, name, 0)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    records = {}
    try:
        for record in reader:
            records[reader.line_num] = record
    except csv.Error as error:
        raise UserError(f"{name}: row {reader.line_num} cannot be read ({error}).") from error
    return replace(without_header(records, name, reading), bare_commas=separator == ",")


def _first_lines(text: str) -> list[str]:
    return text[:2_000_000].split("\n", limits.HEAD_ROWS)[: limits.HEAD_ROWS]


def _best_split(lines: list[str], names: set[str]) -> _Head:
    """The lines by the separator that gives the likeliest header. Spaces are the last resort."""
    heads = [_split(lines, separator, names) for separator in ",;\t|"]
    if not any(head.score.known for head in heads):
        spaced = _split(lines, " ", names)
        if spaced.score.known > 1 or not any(head.score.width for head in heads):
            return spaced
    return max(heads, key=lambda head: (head.score.known, head.score.width))


def _split(lines: list[str], separator: str, names: set[str]) -> _Head:
    short = (line[:100_000].strip(" ") for line in lines)  # The csv module limits a field.
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in short]
    return _Head(separator, rows, *find_header(rows, names))


def _parse(
    text: str, offset: int, start: int, separator: str, width: int, name: str
) -> pd.DataFrame:
    """(rows, width): the cells from line `start` on, which begins at the character `offset`."""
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
    spilt = (grid[width] + grid[width + 1]).str.strip() != ""
    if spilt.any():
        raise _ragged(name, int(spilt.idxmax()), separator)
    return grid.iloc[:, :width]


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
