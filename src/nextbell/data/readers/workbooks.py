"""Finds the table in an Excel or OpenDocument workbook."""

import io
import zipfile
from dataclasses import replace
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import listing, quoted
from nextbell.data.readers import limits
from nextbell.data.readers.header import below_header, find_header, joined, numbered
from nextbell.data.readers.limits import check_limit
from nextbell.data.readers.table import Reading, Table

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
