"""The data in a bundle: bars, quotes, membership, attributes and side data."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextbell.data.attributes import table_of
from nextbell.data.clock import clock_of
from nextbell.data.market import Market
from nextbell.data.side import Side
from nextbell.data.universe import Universe

BARS = "bars.parquet"
MEMBERS = "members.parquet"
QUOTES = "quotes.parquet"
DESCRIBES = "__describes__"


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
        pd.concat(quotes, names=["ticker", "date"]).to_parquet(folder / QUOTES)
    if universe.single:
        universe.market.bars.to_parquet(folder / BARS)
        return about
    bars = {ticker: market.bars for ticker, market in universe.markets.items()}
    pd.concat(bars, names=["ticker", "date"]).to_parquet(folder / BARS)
    pd.DataFrame(universe.members, universe.dates, universe.tickers).to_parquet(folder / MEMBERS)
    return about | {"columns": {ticker: list(table.columns) for ticker, table in bars.items()}}


def read(about: Mapping[str, Any], files: Mapping[str, bytes]) -> Universe:
    """The reverse of `write`, from bundle.json and the content of the other files."""
    quotes = {}
    if QUOTES in files:
        by_ticker = pd.read_parquet(io.BytesIO(files[QUOTES])).groupby(level="ticker")
        quotes = {ticker: table.droplevel("ticker") for ticker, table in by_ticker}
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

    bars = table(BARS)
    if "columns" not in about:
        market = replace(Market.of(bars, **about["market"]), symbol=about.get("symbol"))
        return Universe.of(replace(market, side=sides, attributes=attributes(bars.index)))
    members = table(MEMBERS)
    clock = clock_of(members.index, about["market"]["calendar"], about["market"]["issued"])
    clock = replace(clock, side=sides, attributes=attributes(members.index))
    rows = bars.groupby(level="ticker").indices
    bars = bars.droplevel("ticker")
    by_ticker = {
        ticker: bars.iloc[rows.get(ticker, [])][about["columns"][ticker]]
        for ticker in members.columns
    }
    return Universe.on(clock, about["market"]["name"], by_ticker, members.to_numpy())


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
