"""Finds the table in an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import listing, quoted
from nextbell.readers import limits
from nextbell.readers.header import below_header, find_header
from nextbell.readers.limits import check_limit
from nextbell.readers.table import Reading, Table

Sheets = dict[str, Callable[[], Iterable[Sequence[Any]]]]  # Each sheet's rows, when asked for.
_SPARSE = 2_000_000  # The empty cells that a sheet's rectangle may hold and still be loaded whole.


def read_workbook(data: bytes, name: str, reading: Reading, names: set[str]) -> Table:
    """The table in the sheet that `reading` names, or in the one with the likeliest header."""
    from python_calamine import CalamineError

    try:
        sheets = _streamed(data) if _is_sparse(data, name) else _loaded(data)
        heads = {
            sheet: [
                ["" if cell is None else str(cell) for cell in row]
                for row in islice(sheets[sheet](), limits.HEAD_ROWS)
            ]
            for sheet in _sheets(list(sheets), name, reading)
        }
        headers = {sheet: find_header(rows, names) for sheet, rows in heads.items()}
        best = max((header.known for header, _ in headers.values()), default=0)
        fitting = [s for s, (header, _) in headers.items() if header.known == best and header.width]
        if not fitting:
            raise UserError(f"{name} holds no table. Save or download it again.")
        if len(fitting) > 1:
            raise UserError(
                f"{name} has several sheets that could be meant. "
                f"Set {reading.prefix}sheet to one of {listing(fitting)}."
            )
        head, (header, start) = heads[fitting[0]], headers[fitting[0]]
        start = start if header.named else 0
        filled = [p for row in head for p, cell in enumerate(row) if cell]
        width = 1 + max(p for p in filled if p < min(filled) + header.width + 100)  # No stray cell.
        rows = {
            number: row[:width]
            for number, row in enumerate(sheets[fitting[0]](), 1)
            if number > start and any(cell not in ("", None) for cell in row[:width])
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{name} is not a workbook that can be opened ({error}). Save it again without a "
            "password, or rename it to .csv if it is text."
        ) from error
    grid = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
    return below_header(grid, head[start - 1] if start else [], header.named, name, reading)


def _loaded(data: bytes) -> Sheets:
    """Calamine is fast and reads every format, but holds a sheet's whole rectangle in memory."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))

    def rows(sheet: str) -> list[list[Any]]:
        cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
        return cells.to_python(skip_empty_area=False)

    return {sheet: partial(rows, sheet) for sheet in book.sheet_names}


def _streamed(data: bytes) -> Sheets:
    """openpyxl is slow, but pays nothing for the space between a table and a stray cell."""
    from openpyxl import load_workbook

    sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()
    return {sheet.title: partial(sheet.iter_rows, values_only=True) for sheet in sheets}


def _is_sparse(data: bytes, name: str) -> bool:
    """Whether an xlsx sheet has a cell far from the rest. A workbook past the limit is refused."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return False
    most, sparse = limits.most_unpacked(len(data)), False
    lengths: list[int] = []
    uses: Counter[bytes] = Counter()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(name, unpacked, most, "bytes when unpacked")
        for member in archive.namelist():
            if member.lower().endswith("sharedstrings.xml"):
                lengths = [len(s) for s in re.split(rb"<(?:\w+:)?si\b", archive.read(member))[1:]]
            elif re.search(r"worksheets/[^/]+\.xml$", member):
                xml = archive.read(member)
                uses.update(re.findall(rb"""t=["']s["'][^>]*>\s*<[\w:]+>(\d{1,9})<""", xml))
                letters = re.findall(rb""" r=["']([A-Z]{1,3})\d""", xml)
                numbers = re.findall(rb"""row [^>]*?r=["'](\d{1,9})["'][^>]*(?<!/)>""", xml)
                # Read in base 36, a column's letters overstate its number a little.
                width = max((int(column, 36) for column in set(letters)), default=9) - 9
                sparse |= width * max(map(int, numbers), default=0) > _SPARSE + 20 * len(letters)
    # A shared string is stored once, and copied into every cell that uses it.
    text = sum(lengths[int(index)] * n for index, n in uses.items() if int(index) < len(lengths))
    check_limit(name, text, most, "bytes of text in its cells")
    return sparse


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
