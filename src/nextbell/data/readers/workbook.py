"""Reads a table from an Excel or OpenDocument workbook."""

import io
import zipfile
from dataclasses import replace
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers import table as limits
from nextbell.data.readers.header import (
    HeaderScore,
    as_preamble,
    below_header,
    find_header,
    without_header,
)
from nextbell.data.readers.table import Reading, Table, by_number, check_limit

MAX_CELLS = 50_000_000  # In the rectangle round a sheet's filled cells.


def read_workbook(
    data: bytes, name: str, reading: Reading, names: set[str], whole: bool = False
) -> Table:
    """The table in the sheet that `reading` names, or in the one with the likeliest header.

    With `whole`, it is every row of that sheet, under numbered columns.
    """
    sheets = _load(data, name, reading)
    heads = {
        sheet: [[str(cell) for cell in row] for row in rows[: limits.HEAD_ROWS]]
        for sheet, rows in sheets.items()
    }
    headers = {sheet: find_header(rows, names) for sheet, rows in heads.items()}
    scores = {sheet: score for sheet, (score, _) in headers.items()}
    sheet = _choose_sheet(scores, name, reading, whole)
    if whole:
        return without_header(dict(enumerate(sheets[sheet], 1)), name, reading)

    head = heads[sheet]
    score, start = headers[sheet]
    if not score.named:
        start = 0
    filled = [position for row in head for position, cell in enumerate(row) if cell]
    stray = min(filled) + score.width + 100  # A cell this far to the right is not in the table.
    width = 1 + max(position for position in filled if position < stray)
    rows = {
        number: row[:width]
        for number, row in enumerate(sheets[sheet], 1)
        if number > start and any(cell != "" for cell in row[:width])
    }
    grid = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
    above = head[start - 1] if start else []
    table = below_header(grid, above, score.named, name, reading)
    return replace(table, preamble=as_preamble(head[:start]))


def _choose_sheet(scores: dict[str, HeaderScore], name: str, reading: Reading, whole: bool) -> str:
    """The one sheet whose header knows the most columns."""
    most = max((score.known for score in scores.values()), default=0)
    if whole and most > 1:  # A sheet of trades often has more known columns than the positions'.
        fitting = [sheet for sheet, score in scores.items() if score.known > 1]
    else:
        fitting = [sheet for sheet, score in scores.items() if score.known == most and score.width]
    if not fitting:
        raise UserError(f"{name} holds no table. Save or download it again.")
    if len(fitting) > 1:
        raise UserError(
            f"{name} has several sheets that could be meant. "
            f"Set {reading.prefix}sheet to one of {listing(fitting)}."
        )
    return fitting[0]


def _load(data: bytes, name: str, reading: Reading) -> dict[str, list[list[Any]]]:
    """The rows of each sheet that may be meant."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_limit(name, size, limits.most_unpacked(len(data)), "bytes when unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {}
        for title in _asked_for(book.sheet_names, name, reading):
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


def _asked_for(sheets: list[str], name: str, reading: Reading) -> list[str]:
    """The sheet that `reading` names, or all if it names none."""
    if reading.sheet is None:
        return sheets
    chosen = str(reading.sheet)
    found = [sheet for sheet in sheets if sheet.casefold() == chosen.casefold()]
    if not found:
        found = [sheets[position] for position in by_number(chosen, len(sheets))]
    if found:
        return found
    raise UserError(
        f"{name} has no sheet {quoted(chosen)}. Set {reading.prefix}sheet to a sheet's number "
        f"from 1 or to one of {listing(sheets)}."
    )
