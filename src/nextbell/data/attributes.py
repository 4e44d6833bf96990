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
    """An attribute with a column for each of `tickers`."""
    if list(table.columns) == [EVERYONE]:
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
        before, after = (_on(for_tickers(own, columns), dates, columns) for own in (old, new))
        if name not in DAILY and dates[-1] > old.index[-1]:
            before = before.iloc[
                np.minimum(np.arange(len(dates)), (dates <= old.index[-1]).sum() - 1)
            ]
        joined = np.isin(columns, old.columns) | (list(old.columns) == [EVERYONE])
        renewed = dates.isin(new.index)[:, None] & ((dates >= old.index[-1])[:, None] | ~joined)
        days = np.flatnonzero(renewed.any(axis=1))
        values, later = before.to_numpy(), after.to_numpy()[days]
        values = values.astype(np.result_type(values, later))
        # A source that covers only some tickers says nothing of the others.
        covered = after.notna().any().to_numpy()
        values[days] = np.where(renewed[days] & covered, later, values[days])
        tables[name] = table_of(values, dates, columns)
    return tables


def _on(table: pd.DataFrame, dates: pd.Index, tickers: Sequence[str]) -> pd.DataFrame:
    if list(table.columns) == list(tickers) and table.index.equals(dates):
        return table
    rows, columns = table.index.get_indexer(dates), table.columns.get_indexer(list(tickers))
    padded = np.pad(table.to_numpy(), (0, 1), constant_values=np.nan)  # Position -1 is unknown.
    return table_of(padded[np.ix_(rows, columns)], dates, tickers)
