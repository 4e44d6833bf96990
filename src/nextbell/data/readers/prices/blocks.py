"""Cuts a table whose tickers stand side by side, each with its own dates, into a table each."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from nextbell.data.readers.dates import DATE_LIKE
from nextbell.data.readers.names import plain, role_name, split_ticker
from nextbell.data.readers.table import Table, as_text


class _Block(NamedTuple):
    """A ticker's columns: their `positions` in the whole table, and as a `table` of their own."""

    ticker: str
    positions: range
    table: Table


def blocks_of(table: Table) -> dict[str, Table]:
    """Each ticker's columns as a table of its own; nothing if the tickers share their dates.

    Where `dataset.columns` names the close, it is that column's block alone.
    """
    # The second block begins early, and a wide table has thousands of columns.
    if sum(_is_dated(table, p) for p in table.cells.columns[:12]) < 2:
        return {}
    starts = [position for position in table.cells if _is_dated(table, position)]
    spans = [range(start, stop) for start, stop in pairwise([*starts, len(table.header)])]
    if min(map(len, spans)) < 2:
        spans = []
    # pandas numbers a name that it meets again: Date.1, Date.2.
    names = [re.sub(r"\.\d+$|^Unnamed: \d+$", "", name) for name in table.header]
    blocks = [_block(table, names, span) for span in spans]
    date_names = {plain(names[block.positions[0]].replace(block.ticker, "")) for block in blocks}
    if len(date_names) > 1 and not table.headless:  # Such as a date and an ex-dividend date.
        return {}
    if "close" in table.reading.named_columns and (named := _of_named_close(table, blocks)):
        return named
    return {block.ticker: block.table for block in blocks}


def _block(table: Table, names: list[str], span: range) -> _Block:
    """The columns at `span`, of which the first holds the dates."""
    ticker = _ticker_of(table, names, span)
    fields = [split_ticker(names[position])[0] for position in span[1:]]
    if fields[0] in ("", ticker):
        fields[0] = "close"
    cells = table.cells[list(span)].set_axis(range(len(span)), axis="columns")
    own = replace(table, header=("date", *fields), cells=cells, tickers=())
    return _Block(ticker or f"column {span[1] + 1}", span, own)


def _ticker_of(table: Table, names: list[str], span: range) -> str:
    """A block's ticker: from a second header row, a name like `AAPL.Close`, or an unknown name."""
    if table.tickers and table.tickers[span[1]]:
        return table.tickers[span[1]]
    _, ticker = split_ticker(names[span[1]])
    if ticker or table.headless:
        return ticker
    return next((names[p] for p in span if names[p] and not role_name(names[p])), "")


def _of_named_close(table: Table, blocks: list[_Block]) -> dict[str, Table]:
    """The block that has the user's close, with the user's `columns` renumbered for it."""
    columns = table.reading.named_columns
    places = {role: table.find(name, f"columns.{role}") for role, name in columns.items()}
    for ticker, span, own in blocks:
        if places["close"] in span:
            named = {role: str(p - span[0] + 1) for role, p in places.items() if p in span}
            return {ticker: replace(own, reading=replace(own.reading, columns=named))}
    return {}


def _is_dated(table: Table, position: int) -> bool:
    cells = as_text(table.cells[position].iloc[:9]).str.strip()
    cells = cells[cells.str.contains("[0-9]")]
    if role_name(re.sub(r"\.\d+$", "", table.header[position])) == "date":
        return bool(cells.str.len().min() > 4)
    return bool(len(cells) and (cells.str.fullmatch(DATE_LIKE) & ~cells.str.isdecimal()).all())
