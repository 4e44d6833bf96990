"""The data in a bundle: bars, quotes, membership, attributes and side data."""

import io
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from nextbell.data.attributes import table_of
from nextbell.data.clock import clock_of
from nextbell.data.market import PRICES, Market, columns_of, frame_of
from nextbell.data.side import Side
from nextbell.data.universe import Universe

BARS = "bars.parquet"
MEMBERS = "members.parquet"
QUOTES = "quotes.parquet"
DESCRIBES = "__describes__"
OHLC = "__open_high_low_close__"  # Side by side, a bar's prices repeat, and pack a third better.


def write(universe: Universe, folder: Path) -> dict[str, Any]:
    """Write the tables into `folder`, and return what bundle.json must say for `read`."""
    about: dict[str, Any] = {
        "market": {"name": universe.name, "calendar": universe.calendar, "issued": universe.issued},
        "warnings": universe.warnings,
        "symbol": next(iter(universe.markets.values())).symbol,
        "quoted_levels": universe.quoted_levels,
        "sides": [
            {"name": name, "max_age": side.max_age.isoformat(), "left_out": side.left_out}
            for name, side in universe.side.items()
        ],
        "attributes": [
            _write_attribute(name, table, folder / f"attribute-{i}.parquet")
            for i, (name, table) in enumerate(universe.attributes.items())
        ],
    }
    for i, side in enumerate(universe.side.values()):
        side.records.assign(**{DESCRIBES: side.describes}).to_parquet(folder / f"side-{i}.parquet")
    quotes = {key: one.quotes for key, one in universe.markets.items() if one.quotes is not None}
    if quotes:
        _write_by_ticker(quotes, folder / QUOTES)
    if universe.single:
        universe.market.bars.to_parquet(folder / BARS)
        return about
    bars = {ticker: market.bars for ticker, market in universe.markets.items()}
    _write_by_ticker(bars, folder / BARS)
    pd.DataFrame(universe.members, universe.dates, universe.tickers).to_parquet(folder / MEMBERS)
    return about | {"columns": {ticker: table.columns.tolist() for ticker, table in bars.items()}}


def read(about: Mapping[str, Any], files: Mapping[str, bytes]) -> Universe:
    """The reverse of `write`, from bundle.json and the content of the other files."""
    quotes = {}
    if QUOTES in files:
        quotes = {
            ticker: frame_of(columns, dates)
            for ticker, (columns, dates) in _read_by_ticker(files[QUOTES]).items()
        }
    universe = _without_quotes(about, files).with_markets(
        lambda market: replace(market, quotes=quotes.get(market.name))
    )
    warnings = tuple(about.get("warnings", ()))
    return replace(universe, warnings=warnings, quoted_levels=about["quoted_levels"])


def _without_quotes(about: Mapping[str, Any], files: Mapping[str, bytes]) -> Universe:
    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(files[name]))

    sides = {
        side["name"]: _side(table(f"side-{i}.parquet"), side)
        for i, side in enumerate(about["sides"])
    }

    def attributes(dates: pd.Index) -> dict[str, pd.DataFrame]:
        return {
            own["name"]: _attribute(table(f"attribute-{i}.parquet"), own["tickers"], dates)
            for i, own in enumerate(about.get("attributes", ()))
        }

    if "columns" not in about:
        bars = table(BARS)
        market = replace(Market.of(bars, **about["market"]), symbol=about.get("symbol"))
        return Universe.of(replace(market, side=sides, attributes=attributes(bars.index)))
    members = table(MEMBERS)
    clock = clock_of(members.index, about["market"]["calendar"], about["market"]["issued"])
    clock = replace(clock, side=sides, attributes=attributes(members.index))
    stored = _read_by_ticker(files[BARS])
    by_ticker = {}
    for ticker in members.columns.tolist():
        names = about["columns"][ticker]
        no_bars = dict.fromkeys(names, np.empty(0)), members.index[:0]
        columns, dates = stored.get(ticker, no_bars)
        by_ticker[ticker] = frame_of({name: columns[name] for name in names}, dates)
    return Universe.on(clock, about["market"]["name"], by_ticker, members.to_numpy())


def _write_by_ticker(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """One table of `ticker`, `date` and all their columns, with each ticker's rows together."""
    parts = [columns_of(table) for table in tables.values()]
    lengths = [len(table) for table in tables.values()]
    codes = np.repeat(np.arange(len(tables), dtype=np.int32), lengths)
    columns = {
        "ticker": pa.DictionaryArray.from_arrays(codes, list(tables)),
        "date": np.concatenate([table.index.values for table in tables.values()]),
    }
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = zip(parts, lengths, strict=True)
        columns[name] = np.concatenate(
            [part[name] if name in part else np.full(length, np.nan) for part, length in pieces]
        )
    if columns.keys() >= set(PRICES):
        prices = np.column_stack([columns.pop(name) for name in PRICES])
        columns[OHLC] = pa.FixedSizeListArray.from_arrays(prices.ravel(), len(PRICES))
    options = {"compression": "zstd", "use_dictionary": ["ticker", "date"]}
    parquet.write_table(pa.table(columns), path, **options)


def _read_by_ticker(content: bytes) -> dict[str, tuple[dict[str, np.ndarray], pd.DatetimeIndex]]:
    """Each ticker's columns and dates in a table of `_write_by_ticker`, if it has a row there."""
    table = parquet.ParquetFile(io.BytesIO(content), read_dictionary=["ticker"]).read()
    tickers = table["ticker"].to_pandas().array
    dates = pd.DatetimeIndex(table["date"].to_numpy(), name="date")
    names = [name for name in table.column_names if name not in ("ticker", "date", OHLC)]
    columns = {name: table[name].to_numpy() for name in names}
    if OHLC in table.column_names:
        prices = np.concatenate([part.flatten().to_numpy() for part in table[OHLC].chunks])
        columns |= dict(zip(PRICES, prices.reshape(-1, len(PRICES)).T, strict=True))
    starts = np.flatnonzero(np.diff(tickers.codes, prepend=-1))
    by_ticker = {}
    for ticker, (start, stop) in zip(tickers[starts], pairwise([*starts, len(dates)]), strict=True):
        own = {name: values[start:stop] for name, values in columns.items()}
        by_ticker[ticker] = own, dates[start:stop]
    return by_ticker


def _side(records: pd.DataFrame, about: Mapping[str, Any]) -> Side:
    describes = pd.DatetimeIndex(records.pop(DESCRIBES)).rename(None)
    return Side(records, describes, pd.Timedelta(about["max_age"]), about.get("left_out", ""))


def _write_attribute(name: str, table: pd.DataFrame, path: Path) -> dict[str, Any]:
    """Ticker by ticker, each value with the number of days for which it holds."""
    values = table.to_numpy().ravel("F")
    same = (values[1:] == values[:-1]) | (pd.isna(values[1:]) & pd.isna(values[:-1]))
    cells = np.flatnonzero(np.r_[True, ~same])
    runs = pd.DataFrame({"value": values[cells], "days": np.diff(cells, append=len(values))})
    runs.to_parquet(path)
    return {"name": name, "tickers": list(table.columns)}


def _attribute(runs: pd.DataFrame, tickers: list[str], dates: pd.Index) -> pd.DataFrame:
    values = runs["value"].to_numpy(na_value=np.nan).repeat(runs["days"])
    return table_of(values.reshape(len(tickers), len(dates)).T, dates, tickers)
