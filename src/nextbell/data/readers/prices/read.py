"""Reads one ticker's prices, or many tickers', from a file, a folder or a DataFrame.

Both take the same steps: `Layout.of`, `dated_rows`, `read_values` and `clean`. For one ticker the
other tickers' rows are dropped first, so that they cannot block it, and a bad row is refused. For
many, the table is parsed once, and a bad row is left out.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.notes import MANY, Notes
from nextbell.data.readers.parquet import Needed, is_partitioned
from nextbell.data.readers.prices import qlib
from nextbell.data.readers.prices.blocks import blocks_of
from nextbell.data.readers.prices.cleaning import clean
from nextbell.data.readers.prices.folders import Folder
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.prices.price_file import AllPrices, PriceFile, PriceReading
from nextbell.data.readers.prices.rows import PriceRows
from nextbell.data.readers.prices.values import dated_rows, read_values
from nextbell.data.readers.table import Table, distinct_texts
from nextbell.data.tickers import label, matches

Prices: TypeAlias = Path | str | pd.DataFrame


def read_prices(source: Prices, *, ticker: str | None = None, **options: Any) -> PriceFile:
    """Read one ticker's bars from a DataFrame, or from a text, Excel, Parquet or JSON file.

    Args:
        source: The file, which may be compressed; or a DataFrame with its dates in the index or in
            a column.
        ticker: Which ticker to read, if it holds several.
        options: The fields of `PriceReading`.

    Raises:
        UserError: If the file is broken or could be read in two ways. The message names the
            setting that helps.

    Example:
        >>> german = pd.DataFrame({"Datum": ["28.12.2023", "29.12.2023"], "Kurs": ["1,5", "1,6"]})
        >>> read_prices(german).bars["close"].tolist()
        [1.5, 1.6]
    """
    reading = PriceReading(**options)
    return prices_in(open_table(source, reading), reading, ticker)


def read_all_prices(
    source: Prices,
    *,
    tickers: Collection[str] | None = None,
    ignored: Collection[Path] = (),
    **options: Any,
) -> AllPrices:
    """Read many tickers' bars.

    Args:
        source: A file or a DataFrame with a long or a wide table, a folder of files, or a Qlib
            data folder.
        tickers: Which to read. None reads all.
        ignored: Files in the folder that hold no prices.
        options: The fields of `PriceReading`.
    """
    reading = PriceReading(**options, skip_bad_rows=True)
    if isinstance(source, Path | str):
        path = Path(source).expanduser()
        if path.is_dir() and not is_partitioned(path):
            if qlib.is_qlib_folder(path):
                return _in_qlib_folder(path, tickers, reading)
            return _in_folder(Folder.at(path, reading, ignored), str(source), tickers, reading)
    needed = Needed(tickers, reading.start, reading.end)
    table = open_table(source, reading, needed=None if reading.columns else needed)
    prices = all_prices_in(table, tickers, reading)
    return replace(prices, unread=(*prices.unread, *needed.passed_over))


def tickers_in(table: Table) -> list[str]:
    """The tickers that a table names. One instrument's prices give one or none."""
    return list(blocks_of(table)) or Layout.of(table).tickers(table)


def prices_in(table: Table, reading: PriceReading, ticker: str | None = None) -> PriceFile:
    """The bars of `ticker`, or of the only one, in a table that is already open."""
    blocks = blocks_of(table)
    if blocks:
        chosen = list(blocks)
        if ticker is not None:
            chosen = list(matches([ticker], blocks).values())
        if len(chosen) != 1:
            raise table.error(
                f"it holds several tickers. Set dataset.ticker to one of {listing(blocks)}."
            )
        table = blocks[chosen[0]]
        ticker = None
    notes = Notes()
    layout = Layout.of(table, [] if ticker is None else [ticker])
    table, names = layout.choose(table, ticker)
    table, rows = dated_rows(table, layout, reading, notes)
    layout.require_one_series(table)
    rows = read_values(table, layout, rows, names, notes)
    named = ticker or next(iter(layout.tickers(table)), None)
    return replace(clean(rows, table, notes, reading), ticker=named)


def all_prices_in(table: Table, wanted: Collection[str] | None, reading: PriceReading) -> AllPrices:
    """The bars of the `wanted` tickers, or of all, in a table that is already open."""
    reading = replace(reading, skip_bad_rows=True)
    blocks = blocks_of(table)
    if blocks:
        prices = _one_by_one([(key, blocks[key]) for key in _among(blocks, wanted)], reading)
        others = blocks.keys() - {*prices.files, *prices.left_out}
        return replace(prices, unread=tuple(sorted(others)))
    notes = Notes()
    layout = Layout.of(table, wanted or ())
    if layout.ticker_column is None and not layout.by_ticker:
        raise table.error(
            "it has neither a column of tickers nor a column for each ticker. Name the column "
            "of tickers with dataset.columns, as in {ticker: NAME}."
        )
    table, rows = dated_rows(table, layout, reading, notes)
    positions: dict[str, np.ndarray] = {}  # Of each ticker's rows in a long table.
    if layout.ticker_column is not None:
        layout.require_one_series(table)
        rows = read_values(table, layout, rows, layout.names, notes)
        positions = dict(_positions_by_ticker(table.cells[layout.ticker_column], notes))

    present = positions or layout.by_ticker
    files = {}
    left_out = {}
    for ticker in _among(present, wanted):
        own_notes = Notes()
        try:
            if positions:
                own = _without_empty_fields(rows.take(positions[ticker]))
            else:
                names = {**layout.names, **layout.by_ticker[ticker]}
                own = read_values(table, layout, rows, names, own_notes)
            files[ticker] = clean(_while_listed(own), table, own_notes, reading)
        except UserError as error:
            left_out[ticker] = table.reason(error)
    unread = tuple(ticker for ticker in present if ticker not in files and ticker not in left_out)
    return AllPrices(files, left_out, tuple(notes.findings), unread, tuple(notes.warnings))


def _among(present: Collection[str], wanted: Collection[str] | None) -> list[str]:
    """Those of `present` that are `wanted`, in their order. None wants all."""
    if wanted is None:
        return list(present)
    chosen = set(matches(wanted, present).values())
    return [ticker for ticker in present if ticker in chosen]


def _in_folder(
    folder: Folder, name: str, wanted: Collection[str] | None, reading: PriceReading
) -> AllPrices:
    joined = folder.joined()
    if joined:
        return all_prices_in(joined, wanted, reading)
    prices = _one_by_one(folder.by_ticker(wanted), reading)
    if not prices.files:
        causes = (f" {ticker}: {reason}" for ticker, reason in prices.left_out.items())
        raise UserError(
            f"{name} is read as a file for each ticker, named after it, and none of those "
            f"wanted is usable. It holds {listing(path.name for path in folder.paths)}. For one "
            f"table of all tickers, set dataset.path to that file.{next(causes, '')}"
        )
    if not wanted:
        return prices
    read = matches(folder.names, [*prices.files, *prices.left_out])
    return replace(prices, unread=tuple(ticker for ticker in folder.names if ticker not in read))


def _in_qlib_folder(
    folder: Path, wanted: Collection[str] | None, reading: PriceReading
) -> AllPrices:
    present = qlib.qlib_tickers(folder)
    chosen = _among(present, wanted)
    unread = tuple(sorted(present.keys() - chosen))
    volumes = "adjusted" if qlib.has_adjusted_volumes(present.values()) else "traded"
    reading = replace(reading, adjusted=True, qlib_volumes=volumes)
    files = {}
    left_out: dict[str, str] = {}
    places = {ticker: present[ticker] for ticker in chosen}
    for stock in qlib.qlib_stocks(folder, places, reading, left_out):
        try:
            rows = _while_listed(_without_empty_fields(stock.rows))
            files[stock.ticker] = clean(rows, stock.table, Notes(), reading)
        except UserError as error:
            left_out[stock.ticker] = stock.table.reason(error)
    lists = listing(qlib.qlib_lists(folder)) or "none"
    finding = f"A Qlib data folder. Its lists, for dataset.members: {lists}."
    return AllPrices(files, left_out, (finding,), unread)


def _one_by_one(
    tables: Iterable[tuple[str, Table | UserError]], reading: PriceReading
) -> AllPrices:
    """The bars of tickers that each have a table of their own, or a reason for having none."""
    files = {}
    left_out = {}
    for ticker, table in tables:
        if isinstance(table, UserError):
            left_out[ticker] = str(table)
            continue
        try:
            files[ticker] = prices_in(table, reading)
        except UserError as error:
            left_out[ticker] = str(error)
    return AllPrices(files, left_out)


def _positions_by_ticker(cells: pd.Series, notes: Notes) -> Iterator[tuple[str, np.ndarray]]:
    """Each ticker in its first spelling, and the positions of its rows."""
    codes, spellings = distinct_texts(cells)
    merged, _ = pd.factorize(spellings.map(label))
    codes = merged[codes]
    positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for ticker, own in zip(spellings.groupby(merged).first(), positions, strict=True):
        if ticker:
            yield ticker, own
        else:
            many = len(own) > MANY * len(cells)
            notes.about(cells.index[own].to_numpy(), "Left out {} without a ticker.", many)


def _without_empty_fields(rows: PriceRows) -> PriceRows:
    """Without the fields that only other tickers of the table have."""
    filled = {
        name: column
        for name, column in rows.values.items()
        if name == "close" or (np.abs(column) > 0).any()
    }
    return replace(rows, values=filled)


def _while_listed(rows: PriceRows) -> PriceRows:
    """A table of many stocks has empty cells wherever one of them was not listed."""
    if rows.stated("delisting"):  # Its row may have no prices.
        return rows
    listed = np.any([~np.isnan(column) for column in rows.values.values()], axis=0)
    if listed.all():
        return rows
    return rows.take(np.asarray(listed))
