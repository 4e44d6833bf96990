"""Attributes: numbers or classes that instruments have from a known time, such as their sector.

An attribute is a table with a row for each date of the clock, which holds what was known at that
date's close. It has a column for each ticker, or the one column `EVERYONE`. Numbers are floats,
classes are text, and what is unknown is NaN.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

Attributes = Mapping[str, pd.DataFrame]

EVERYONE = ""
# These are a day's own prices, so they are unknown once their source has ended.
DAILY = ("quoted_close", "quoted_vwap", "index_open", "index_high", "index_low", "index_close")
# The attributes that nextbell itself reads.
RESERVED = ("sector", "index_weight", "float_value", "float_shares", "is_st", *DAILY)


def reserved_name(name: str) -> str:
    """The name in `RESERVED` of which `name` is a spelling, as `Sector` is; otherwise itself."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    return next((own for own in RESERVED if own.replace("_", "") == letters), name)


def table_of(values: np.ndarray, dates: pd.Index, tickers: Sequence[str]) -> pd.DataFrame:
    """(dates, tickers) values as one block, which is quick to cut. Text stays Python's."""
    return pd.DataFrame(values, dates, list(tickers), dtype=values.dtype, copy=False)


def for_tickers(table: pd.DataFrame, tickers: Sequence[str]) -> pd.DataFrame:
    """An attribute's table with a column for each of `tickers`; NaN for one that it lacks."""
    if table.columns.tolist() == [EVERYONE]:
        return table_of(np.repeat(table.to_numpy(), len(tickers), axis=1), table.index, tickers)
    return _on(table, table.index, tickers)


def continued(
    known: Attributes, newer: Attributes, dates: pd.DatetimeIndex, tickers: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """The attributes `known` on a longer clock. `newer` gives their last date and the later ones.

    Earlier dates keep their values, as they were tested. Where `newer` is silent the last value
    holds, unless it is a day's price.
    """
    tables = {}
    for name, old in known.items():
        new = newer.get(name, newer.get(reserved_name(name), old.iloc[:0]))
        shared = list(old.columns) == list(new.columns) == [EVERYONE]
        columns = [EVERYONE] if shared else list(tickers)
        tables[name] = table_of(_continued(name, old, new, dates, columns), dates, columns)
    return tables


def _continued(
    name: str, old: pd.DataFrame, new: pd.DataFrame, dates: pd.DatetimeIndex, columns: list[str]
) -> np.ndarray:
    """(dates, columns): one attribute's `old` values, and then its `new` ones."""
    before = _on(for_tickers(old, columns), dates, columns)
    after = _on(for_tickers(new, columns), dates, columns)
    last = old.index[-1]
    if name not in DAILY and dates[-1] > last:
        last_day = (dates <= last).sum() - 1
        before = before.iloc[np.minimum(np.arange(len(dates)), last_day)]
    # A ticker that the run did not have takes the newer values on all dates.
    in_run = pd.Index(columns).isin(old.columns) | (old.columns.tolist() == [EVERYONE])
    renewed = dates.isin(new.index)[:, None] & ((dates >= last)[:, None] | ~in_run)
    days = np.flatnonzero(renewed.any(axis=1))
    later = after.to_numpy()[days]
    values = before.to_numpy()
    values = values.astype(np.result_type(values, later))
    # A source that covers only some tickers says nothing of the others.
    covered = after.notna().any().to_numpy()
    values[days] = np.where(renewed[days] & covered, later, values[days])
    return values


def _on(table: pd.DataFrame, dates: pd.Index, tickers: Sequence[str]) -> pd.DataFrame:
    if table.columns.tolist() == list(tickers) and table.index.equals(dates):
        return table
    rows = table.index.get_indexer(dates)
    columns = table.columns.get_indexer(list(tickers))
    padded = np.pad(table.to_numpy(), (0, 1), constant_values=np.nan)  # Position -1 is unknown.
    return table_of(padded[np.ix_(rows, columns)], dates, tickers)
