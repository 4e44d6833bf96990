"""Tables that stand side by side, each with its own dates, as spreadsheets' formulas give them."""

import re
from dataclasses import replace
from itertools import pairwise

from nextbell.data.readers.names import plain, role_name, split_ticker
from nextbell.data.readers.stamps import DATE_LIKE
from nextbell.data.readers.table import Table, as_text


def blocks_of(table: Table) -> dict[str, Table]:
    """Each ticker's columns as a table of its own; nothing if the tickers share their dates.

    Where `dataset.columns` names the close, it is that column's block alone.
    """
    # The second block begins early, and a wide table has thousands of columns.
    if sum(_is_dated(table, p) for p in table.cells.columns[:12]) < 2:
        return {}
    starts = [position for position in table.cells if _is_dated(table, position)]
    spans = [range(a, b) for a, b in pairwise([*starts, len(table.header)])]
    # pandas numbers a name that it meets again: Date.1, Date.2.
    names = [re.sub(r"\.\d+$|^Unnamed: \d+$", "", name) for name in table.header]
    blocks = {}
    for span in spans if min(map(len, spans)) > 1 else ():
        fields = [split_ticker(names[p]) for p in span[1:]]
        titles = [names[p] for p in span if names[p] and not role_name(names[p])]
        ticker = (table.tickers[span[1]] if table.tickers else "") or fields[0][1]
        ticker = ticker or ("" if table.headless else next(iter(titles), ""))
        header = ["close" if f in ("", ticker) and not i else f for i, (f, _) in enumerate(fields)]
        cells = table.cells[list(span)].set_axis(range(len(span)), axis="columns")
        own = replace(table, header=("date", *header), cells=cells, tickers=())
        blocks[span] = ticker or f"column {span[1] + 1}", own
    dates = {plain(names[span[0]].replace(t, "")) for span, (t, _) in blocks.items()}
    if len(dates) > 1 and not table.headless:  # Such as a date and an ex-dividend date.
        return {}
    columns = dict(table.reading.columns or {})
    if "close" in columns:
        places = {role: table.find(name, f"columns.{role}") for role, name in columns.items()}
        for span, (ticker, own) in blocks.items():
            if places["close"] in span:
                named = {role: str(p - span[0] + 1) for role, p in places.items() if p in span}
                return {ticker: replace(own, reading=replace(own.reading, columns=named))}
    return dict(blocks.values())


def _is_dated(table: Table, position: int) -> bool:
    cells = as_text(table.cells[position].iloc[:9]).str.strip()
    cells = cells[cells.str.contains("[0-9]")]
    if role_name(re.sub(r"\.\d+$", "", table.header[position])) == "date":
        return bool(cells.str.len().min() > 4)
    return bool(len(cells) and (cells.str.fullmatch(DATE_LIKE) & ~cells.str.isdecimal()).all())
