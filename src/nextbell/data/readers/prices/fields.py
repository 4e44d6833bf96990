"""Decides which columns hold a ticker's open, high, low, close, adjusted close and volume."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from nextbell.data.readers.names import STATED, plain, role_of
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.prices.layout import Layout, Names, columns_among, no_close
from nextbell.data.readers.prices.rows import FIELDS, PRICES, PriceRows
from nextbell.data.readers.table import Table


def field_columns(
    table: Table, layout: Layout, names: Names, rows: PriceRows
) -> dict[str, list[int]]:
    """For each field, the positions of the columns that may hold it, the best first.

    A column is known by the user's word, or else by its name, or else by its numbers.

    Args:
        table: The table.
        layout: Its layout.
        names: The columns to choose among, by position.
        rows: The times of the table's rows.
    """
    named = layout.named
    has_close = columns_among("close", names) or columns_among("adjusted", names)
    unnamed = table.headless or (layout.ticker_column is not None and not has_close)
    if unnamed and "close" not in named:
        one_ticker = layout.fullest(table).to_numpy()
        found = _by_their_numbers(table.rows(one_ticker), list(names), rows.take(one_ticker))
        named = {**found, **named}
    fields = {field: columns_among(field, names) for field in FIELDS}
    fields |= {field: [named[field]] for field in FIELDS if field in named}
    for field in (*PRICES, "adjusted"):
        _refuse_twins(table, names, field, fields[field])

    if "close" in named and "adjusted" not in named:
        fields["adjusted"] = []  # The user has said which prices to use.
    if not fields["close"]:
        fields["close"] = fields["adjusted"]
        fields["adjusted"] = []
    if not fields["close"]:
        fields["close"] = [_only_series(table, names, has_fields=any(fields.values()))]
    return fields


def _refuse_twins(table: Table, names: Names, field: str, positions: list[int]) -> None:
    """Refuse columns that fit `field` equally well, and differ."""
    if not positions:
        return
    best, *others = positions
    twins = [p for p in others if role_of(names[p]) == role_of(names[best])]
    if any(not table.cells[p].equals(table.cells[best]) for p in twins):
        numbers = " and ".join(str(p + 1) for p in [best, *twins][:5])
        raise table.error(
            f"columns {numbers} could each be the {field}. Choose one with "
            f"dataset.columns, as in {{{field}: {best + 1}}}."
        )


def _only_series(table: Table, names: Names, has_fields: bool) -> int:
    """The close of a table that has just one series under its own name, as from FRED."""
    free = [p for p, name in names.items() if name and not role_of(name)]
    if any(plain(names[p]) in STATED["return"] for p in free):
        raise table.error(
            "it holds returns, not prices. Give prices, such as the cumulative product of "
            "1 + return, or name their column with dataset.columns, as in {close: NAME}."
        )
    if has_fields or len(free) != 1:
        raise table.error(no_close(table))
    return free[0]


def _by_their_numbers(table: Table, positions: list[int], rows: PriceRows) -> dict[str, int]:
    """The fields of a table without known names, by four neighbouring columns that make bars."""
    latest = np.argsort(rows.order, kind="stable")[-500:]
    sample = replace(table, cells=table.cells.iloc[latest])
    numbers = {p: read_numbers(sample, p).values for p in positions[:12]}
    columns = pd.DataFrame({p: column for p, column in numbers.items() if (column > 0).any()})
    for first in range(columns.shape[1] - 3):
        for order in permutations(columns.columns[first : first + 4]):
            if not _are_bars(*(columns[position] for position in order)):
                continue
            fields = dict(zip(PRICES, order, strict=True))
            for position in columns.columns[first + 4 : first + 6]:
                ratios = columns[position] / columns[fields["close"]]
                steady = ratios.pct_change(fill_method=None).abs().median() < 0.002
                fields.setdefault("adjusted" if steady else "volume", position)
            return fields
    return {}


def _are_bars(opens: pd.Series, highs: pd.Series, lows: pd.Series, closes: pd.Series) -> bool:
    """Whether the open and the close lie between the high and the low, and are not swapped."""
    inside = opens.between(lows, highs) & closes.between(lows, highs)
    # The open is nearer to the close before than the close is to the open before.
    gap = (opens - closes.shift()).abs().mean()
    gap_if_swapped = (closes - opens.shift()).abs().mean()
    return len(inside) >= 5 and inside.mean() >= 0.9 and gap < 0.6 * gap_if_swapped
