"""One ticker's prices, from a file as it was saved or from a DataFrame."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from nextbell.core.quoting import listing
from nextbell.data.readers.checks import Notes
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.prices.blocks import blocks_of
from nextbell.data.readers.prices.cleaning import PriceFile, PriceReading, clean
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.prices.values import dated_rows, read_values
from nextbell.data.readers.table import Table
from nextbell.data.tickers import matches

__all__ = ["PriceFile", "PriceReading", "Prices", "prices_in", "read_prices"]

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
