"""One ticker's prices, from a file as it was saved or from a DataFrame."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.readers.checks import Notes
from nextbell.readers.cleaning import PriceFile, clean
from nextbell.readers.formats import read_table, table_from_frame
from nextbell.readers.layout import Layout
from nextbell.readers.stamps import Span
from nextbell.readers.table import Reading, Table
from nextbell.readers.values import dated_rows, read_values

__all__ = ["PriceFile", "price_table", "prices_from_frame", "read_prices"]


def read_prices(
    path: Path,
    *,
    ticker: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    skip_bad_rows: bool = False,
    repair: bool = True,
) -> PriceFile:
    """Read one ticker's bars from a text, Excel, Parquet or JSON file, which may be compressed.

    Args:
        path: The file.
        ticker: Which ticker to read, if the file holds several.
        date_format: The dates' form, such as `%d/%m/%Y`, if the file leaves it open.
        decimal: The decimal mark, `.` or `,`, if the file leaves it open.
        columns: The file's names or numbers for columns that are not recognised, by role.
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: The text's encoding, if it is not detected.
        timezone: The exchange's, to which stamps with an offset are converted.
        start: The first time to read. Earlier rows cannot block the file.
        end: The last day to read. Later rows cannot block the file.
        skip_bad_rows: Leave out rows with a close at or below zero, and rows that share a date
            but differ, instead of refusing the file.
        repair: Undo changes of unit and certain splits. Turn it off for adjusted prices.

    Raises:
        UserError: If the file is broken or could be read in two ways. The message names the
            setting that helps.

    Example:
        >>> read_prices(Path("prices.csv"), columns={"close": "Kurs"}).bars  # doctest: +SKIP
    """
    table = price_table(path, Reading("dataset.", sheet, encoding, date_format, decimal), columns)
    return _prices(table, ticker, columns, timezone, Span(start, end), skip_bad_rows, repair)


def prices_from_frame(
    frame: pd.DataFrame,
    *,
    ticker: str | None = None,
    timezone: str | None = None,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    skip_bad_rows: bool = False,
    repair: bool = True,
) -> PriceFile:
    """Read a DataFrame whose dates are in its index or in a column, as `read_prices` would."""
    table = table_from_frame(pd.DataFrame(frame), "The DataFrame", Reading("dataset."))
    return _prices(table, ticker, None, timezone, Span(start, end), skip_bad_rows, repair)


def price_table(path: Path, reading: Reading, columns: Mapping[str, str] | None) -> Table:
    """A price file's table, whose header may be known only by the names in `columns`."""
    if not isinstance(columns, Mapping | None):
        raise UserError("dataset.columns maps roles to the file's names, as in {close: Kurs}.")
    return read_table(Path(path).expanduser(), reading, list((columns or {}).values()))


def _prices(
    table: Table,
    ticker: str | None,
    columns: Mapping[str, str] | None,
    timezone: str | None,
    span: Span,
    skip_bad_rows: bool,
    repair: bool,
) -> PriceFile:
    notes = Notes()
    layout = Layout.of(table, columns or {}, ticker)
    table, names = layout.choose(table, ticker)
    table, rows = dated_rows(table, layout.dates, timezone, span, notes)
    rows = read_values(table, rows, layout.fields(table, names, rows), names, notes)
    return clean(rows, table, notes, skip_bad_rows, repair)
