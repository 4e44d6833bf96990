"""Every ticker of a price table or of a folder, parsed once and cleaned one by one."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.data.readers.formats import open_table, table_from_frame
from nextbell.data.readers.notes import MANY, Notes
from nextbell.data.readers.parquet import Needed, is_partitioned
from nextbell.data.readers.prices import qlib
from nextbell.data.readers.prices.cleaning import clean
from nextbell.data.readers.prices.folders import Folder
from nextbell.data.readers.prices.layout import Layout, blocks_of
from nextbell.data.readers.prices.price_file import AllPrices, PriceFile, PriceReading
from nextbell.data.readers.prices.quotes import stated
from nextbell.data.readers.prices.rows import PriceRows
from nextbell.data.readers.prices.values import dated_rows, read_values
from nextbell.data.readers.table import Table, as_text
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
        >>> read_prices(Path("prices.csv"), columns={"close": "Kurs"}).bars  # doctest: +SKIP
    """
    reading = PriceReading(**options)
    return prices_in(open_table(source, reading), reading, ticker)


def prices_in(table: Table, reading: PriceReading, ticker: str | None = None) -> PriceFile:
    """One ticker's bars in a table."""
    if blocks := blocks_of(table):
        chosen = list(blocks if ticker is None else matches([ticker], blocks).values())
        if len(chosen) != 1:
            raise table.error(
                f"it holds several tickers. Set dataset.ticker to one of {listing(blocks)}."
            )
        table, ticker = blocks[chosen[0]], None
    notes, layout = Notes(), Layout.of(table, [] if ticker is None else [ticker])
    table, names = layout.choose(table, ticker)
    table, rows = dated_rows(table, layout, reading, notes)
    layout.require_one_series(table)
    rows = read_values(table, rows, layout.fields(table, names, rows), names, notes)
    named = ticker or next(iter(layout.tickers(table)), None)
    return replace(clean(rows, table, notes, reading), ticker=named)


def read_all_prices(
    source: Prices,
    *,
    tickers: Collection[str] | None = None,
    ignored: Collection[Path] = (),
    **options: Any,
) -> AllPrices:
    """Read `tickers`, or all of them, from a file, a folder of files, Qlib's or a DataFrame.

    `ignored` are files of the folder that hold no prices. The options are those of `PriceReading`.
    """
    reading = PriceReading(**options, skip_bad_rows=True)
    if not isinstance(source, Path | str) or not _is_folder_of_tables(Path(source).expanduser()):
        needed = Needed(tickers, reading.start, reading.end)
        table = open_table(source, reading, needed=None if reading.columns else needed)
        prices = all_prices_in(table, tickers, reading)
        return replace(prices, unread=(*prices.unread, *needed.passed_over))
    if qlib.is_qlib_folder(path := Path(source).expanduser()):
        return _in_qlib_folder(path, tickers, reading)
    folder = Folder.at(path, reading, ignored)
    if joined := folder.joined():
        return all_prices_in(joined, tickers, reading)
    prices = _one_by_one(folder.by_ticker(tickers), reading)
    if not prices.files:
        cause = "".join(f" {key}: {why}" for key, why in [*prices.left_out.items()][:1])
        raise UserError(
            f"{source} is read as a file for each ticker, named after it, and none of those "
            f"wanted is usable. It holds {listing(path.name for path in folder.paths)}. For one "
            f"table of all tickers, set dataset.path to that file.{cause}"
        )
    read = matches(folder.names, [*prices.files, *prices.left_out])
    return replace(prices, unread=tuple(n for n in folder.names if tickers and n not in read))


def _is_folder_of_tables(path: Path) -> bool:
    return path.is_dir() and not is_partitioned(path)


def tickers_in(table: Table) -> list[str]:
    """The tickers that a table names. One instrument's prices give one or none."""
    return list(blocks_of(table)) or Layout.of(table).tickers(table)


def among(present: Collection[str], wanted: Collection[str] | None) -> list[str]:
    """Those of `present` that are `wanted`, in their order. None wants all."""
    chosen = set(present if wanted is None else matches(wanted, present).values())
    return [ticker for ticker in present if ticker in chosen]


def _in_qlib_folder(
    folder: Path, wanted: Collection[str] | None, reading: PriceReading
) -> AllPrices:
    present = qlib.qlib_tickers(folder)
    chosen = among(present, wanted)
    unread = tuple(sorted(present.keys() - chosen))
    frame, left_out = qlib.read_qlib_prices(folder, chosen)
    if frame.empty:
        return AllPrices({}, left_out, (), unread)
    volumes = "adjusted" if qlib.has_adjusted_volumes(folder) else "traded"
    reading = replace(reading, adjusted=True, qlib_volumes=volumes)
    prices = all_prices_in(table_from_frame(frame, str(folder), reading), None, reading)
    lists = listing(qlib.qlib_lists(folder)) or "none"
    finding = f"A Qlib data folder. Its lists, for dataset.members: {lists}."
    return AllPrices(prices.files, left_out | prices.left_out, (finding,), unread)


def _one_by_one(
    tables: Iterable[tuple[str, Table | UserError]], reading: PriceReading
) -> AllPrices:
    files, left_out = {}, {}
    for ticker, table in tables:
        try:
            if isinstance(table, UserError):
                raise table
            files[ticker] = prices_in(table, reading)
        except UserError as error:
            left_out[ticker] = str(error)
    return AllPrices(files, left_out, ())


def all_prices_in(table: Table, wanted: Collection[str] | None, reading: PriceReading) -> AllPrices:
    """The `wanted` tickers of a table, or all of them."""
    reading = replace(reading, skip_bad_rows=True)
    if blocks := blocks_of(table):
        prices = _one_by_one([(key, blocks[key]) for key in among(blocks, wanted)], reading)
        return replace(
            prices, unread=tuple(sorted(blocks.keys() - {*prices.files, *prices.left_out}))
        )
    layout, notes = Layout.of(table, wanted or ()), Notes()
    if layout.ticker_column is None and not layout.by_ticker:
        raise table.error(
            "it has neither a column of tickers nor a column for each ticker. Name the column "
            "of tickers with dataset.columns, as in {ticker: NAME}."
        )
    table, rows = dated_rows(table, layout, reading, notes)
    files, left_out = {}, {}
    parts: dict[str, np.ndarray] = {}
    if layout.ticker_column is not None:
        layout.require_one_series(table)
        fields = layout.fields(table, layout.names, rows)
        rows = read_values(table, rows, fields, layout.names, notes)
        parts = dict(_positions_by_ticker(table.cells[layout.ticker_column], notes))
    for ticker in among(present := parts or layout.by_ticker, wanted):
        own_notes = Notes()
        try:
            if parts:
                own = _without_empty_fields(rows.take(parts[ticker]))
            else:
                names = {**layout.names, **layout.by_ticker[ticker]}
                own = read_values(table, rows, layout.fields(table, names, rows), names, own_notes)
            # A table of many stocks has empty cells wherever one of them was not listed.
            listed = np.any([~np.isnan(column) for column in own.values.values()], axis=0)
            listed = np.asarray(listed | bool(stated(own, "delisting")))
            files[ticker] = clean(
                own if listed.all() else own.take(listed), table, own_notes, reading
            )
        except UserError as error:
            left_out[ticker] = str(error).removeprefix(f"{table.name}: ")
    unread = tuple(ticker for ticker in present if ticker not in files and ticker not in left_out)
    return AllPrices(files, left_out, tuple(notes.findings), unread, tuple(notes.warnings))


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
            many = len(own) > MANY * len(cells)
            notes.about(cells.index[own].to_numpy(), "Left out {} without a ticker.", many)


def _without_empty_fields(rows: PriceRows) -> PriceRows:
    filled = {k: v for k, v in rows.values.items() if k == "close" or (np.abs(v) > 0).any()}
    return replace(rows, values=filled)
