"""Reads what someone holds: a row for each ticker, with its shares."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.quoting import listing, quoted
from nextbell.readers.formats import open_table
from nextbell.readers.names import columns_for, plain
from nextbell.readers.numbers import read_numbers
from nextbell.readers.table import Reading, Table

# Of two columns that fit, the one named earlier here wins.
SHARES = """shares, quantity, qty, qty quantity, position, units, number of shares, shares held,
    holding, holdings, held, stück, stückzahl, anzahl, quantité, 股票余额, 证券数量, 持仓数量,
    持股数量, 股份余额, 当前持仓, 持仓, 数量, 保有数量"""
MONEY = (
    "market value, mkt val market value, current value, value, amount, balance, wert, 市值, 金额"
)
CASH = re.compile(
    r"(usd|eur|gbp|cny|rmb|jpy)?cash(balance|(and)?cash(investments|equivalents))?|现金|资金余额|可用资金"
)
TOTAL = re.compile(r"(account|grand)?total|sum|summe|合计|总计")


def read_holdings(
    source: Path | str | pd.DataFrame, **options: Any
) -> tuple[dict[str, float], float | None]:
    """Each ticker's shares, summed over its rows; and the amount in a row named cash, if any.

    `options` are those of a `Reading`.
    """
    reading = Reading("--holdings-", **options)
    table = open_table(source, reading, [*SHARES.split(","), *MONEY.split(",")])
    tickers, shares = columns_for("ticker", table.header), _named(table, SHARES)
    if not tickers or not shares:
        raise table.error(
            f"holdings need the columns ticker and shares, and it has {listing(table.header)}. A "
            "row with the ticker CASH gives the cash."
        )
    for position in columns_for("date", table.header) + _named(table, "strategy"):
        if table.header[position] in ("date", "strategy") and table.text(position).nunique() > 1:
            raise table.error(f"it has more than one {table.header[position]}. Keep one's rows.")
    names = table.text(tickers[0])
    kinds = names.map(plain)
    is_cash, is_total = (kinds.map(word.fullmatch).notna() for word in (CASH, TOTAL))
    counts = read_numbers(table.rows(~is_total), shares[0], counts=True).values.reindex(names.index)
    # A line that has no other cell is a note, such as a broker writes below the table.
    alone = sum(table.text(p) != "" for p in range(len(table.header))) < 2
    stocks = ~(is_cash | is_total | (alone & (names.str.contains(" ") | (names == ""))))
    stocks &= (names != "") | counts.notna()
    if len(bad := names.index[stocks & (counts.isna() | (names == ""))]):
        raise table.error(
            f"row {bad[0]} needs a ticker and a number of shares, and has {quoted(names[bad[0]])} "
            f"and {quoted(table.text(shares[0])[bad[0]])}."
        )
    cash = counts[is_cash]
    for position in _named(table, MONEY)[:1] if cash.isna().any() else ():
        cash = cash.fillna(read_numbers(table, position).values)
    if cash.isna().any():
        raise table.error(f"row {cash.index[cash.isna()][0]} is cash, and has no amount.")
    held = counts[stocks].groupby(names[stocks], sort=False).sum()
    return dict(held[held != 0].items()), float(cash.sum()) if len(cash) else None


def _named(table: Table, names: str) -> list[int]:
    header = [plain(name) for name in table.header]
    return [header.index(name) for name in map(plain, names.split(",")) if name in header]
