"""Every ticker of a long or a wide price table, parsed once and cleaned one by one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.labels import label
from nextbell.readers.checks import Notes
from nextbell.readers.cleaning import PriceFile, clean
from nextbell.readers.formats import table_from_frame
from nextbell.readers.layout import Layout
from nextbell.readers.prices import price_table
from nextbell.readers.rows import Rows
from nextbell.readers.stamps import Span
from nextbell.readers.table import Reading, Table, as_text
from nextbell.readers.values import dated_rows, read_values


@dataclass(frozen=True)
class AllPrices:
    """The tickers of one table, spelt as they are in it.

    A bad row costs only itself, since a stock's late fault must not remove its earlier bars.

    Attributes:
        files: Each ticker's bars and findings. One with no rows in the span is absent.
        left_out: For each ticker without a usable bar, the reason.
        findings: Those that concern the whole table, such as which column is which.
        unread: The table's tickers that were not asked for.
    """

    files: dict[str, PriceFile]
    left_out: dict[str, str]
    findings: tuple[str, ...]
    unread: tuple[str, ...] = ()


def read_all_prices(
    path: Path,
    *,
    tickers: Collection[str] | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    repair: bool = True,
) -> AllPrices:
    """Read a file's `tickers`, or all of them. The other options are those of `read_prices`."""
    table = price_table(path, Reading("dataset.", sheet, encoding, date_format, decimal), columns)
    return _all_prices(table, tickers, columns or {}, timezone, Span(start, end), repair)


def all_prices_from_frame(
    frame: pd.DataFrame,
    *,
    tickers: Collection[str] | None = None,
    timezone: str | None = None,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    repair: bool = True,
) -> AllPrices:
    """Read a DataFrame's `tickers`, or all of them, as `read_all_prices` does a file's."""
    table = table_from_frame(frame, "The DataFrame", Reading("dataset."))
    return _all_prices(table, tickers, {}, timezone, Span(start, end), repair)


def tickers_in_frame(frame: pd.DataFrame) -> list[str]:
    """The tickers that a DataFrame names. One instrument's prices give one or none."""
    table = table_from_frame(pd.DataFrame(frame), "The DataFrame", Reading("dataset."))
    return Layout.of(table, {}).tickers(table)


def _all_prices(
    table: Table,
    tickers: Collection[str] | None,
    columns: Mapping[str, str],
    timezone: str | None,
    span: Span,
    repair: bool,
) -> AllPrices:
    layout, notes = Layout.of(table, columns), Notes()
    if layout.ticker_column is None and not layout.by_ticker:
        raise table.error(
            "it has neither a column of tickers nor a column for each ticker. Name the column "
            "of tickers with dataset.columns, as in {ticker: NAME}."
        )
    table, rows = dated_rows(table, layout.dates, timezone, span, notes)
    wanted = None if tickers is None else {label(ticker) for ticker in tickers}
    files, left_out, unread = {}, {}, []
    parts: dict[str, np.ndarray] = {}
    if layout.ticker_column is not None:
        fields = layout.fields(table, layout.names, rows)
        rows = read_values(table, rows, fields, layout.names, notes)
        parts = dict(_positions_by_ticker(table.cells[layout.ticker_column], notes))
    for ticker in parts or layout.by_ticker:
        if wanted is not None and label(ticker) not in wanted:
            unread.append(ticker)
            continue
        own_notes = Notes()
        try:
            if parts:
                own_rows = _without_empty_fields(rows.take(parts[ticker]))
            else:
                names = {**layout.names, **layout.by_ticker[ticker]}
                fields = layout.fields(table, names, rows)
                own_rows = read_values(table, rows, fields, names, own_notes)
            files[ticker] = clean(own_rows, table, own_notes, skip_bad_rows=True, repair=repair)
        except UserError as error:
            left_out[ticker] = str(error).removeprefix(f"{table.name}: ")
    return AllPrices(files, left_out, tuple(notes.findings), tuple(unread))


def _positions_by_ticker(cells: pd.Series, notes: Notes) -> Iterator[tuple[str, np.ndarray]]:
    """Each ticker in its first spelling, and the positions of its rows."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    spellings = as_text(pd.Series(distinct)).str.strip()
    merged, _ = pd.factorize(spellings.map(label))
    codes = merged[codes]
    positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for ticker, own in zip(spellings.groupby(merged).first(), positions, strict=True):
        if ticker:
            yield ticker, own
        else:
            notes.about(cells.index[own].to_numpy(), "Left out {} without a ticker.")


def _without_empty_fields(rows: Rows) -> Rows:
    filled = {k: v for k, v in rows.values.items() if k == "close" or (np.abs(v) > 0).any()}
    return replace(rows, values=filled)
