"""Reads a price table's dates and numbers into rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.core.text import day
from nextbell.data.readers.dates import Span, Stamps, read_stamps, time_zone
from nextbell.data.readers.names import STATED, plain, role_name
from nextbell.data.readers.notes import MANY, Notes, some
from nextbell.data.readers.numbers import Numbers, numbers_if_any, read_numbers
from nextbell.data.readers.prices import localtime
from nextbell.data.readers.prices.fields import field_columns
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.prices.price_file import PriceReading
from nextbell.data.readers.prices.rows import FIELDS, PriceRows
from nextbell.data.readers.table import Table, as_text


def dated_rows(
    table: Table, layout: Layout, reading: PriceReading, notes: Notes
) -> tuple[Table, PriceRows]:
    """The table's rows from `reading.start` to `reading.end`, and their local times.

    The `PriceRows` have no values yet: `read_values` adds them.
    """
    span = Span(reading.start, reading.end)
    table, stamps = _with_stamps(table, layout.dates, span, notes)
    rows = _on_local_clock(table, layout, stamps, reading, notes)
    wall = pd.Series(rows.wall)
    inside = ~(span.before(wall) | span.after(wall)).to_numpy()
    if not inside.any():
        bounds = {"dataset.start": span.start, "dataset.end": span.end}
        stated = " and ".join(f"{key}={day(bound)}" for key, bound in bounds.items() if bound)
        raise table.error(
            f"it has no bars within {stated}: its rows run from {wall.min():%Y-%m-%d} to "
            f"{wall.max():%Y-%m-%d}."
        )
    if inside.all():
        return table, rows
    return table.rows(inside), rows.take(inside)


def _with_stamps(table: Table, dates: list[int], span: Span, notes: Notes) -> tuple[Table, Stamps]:
    """The table's rows that have a date in the columns `dates`, and their stamps."""
    stamps = read_stamps(table, dates, span)
    dated = stamps.wall.notna()
    titles = " and ".join(map(table.title, dates))
    if not dated.any():
        raise table.error(
            f"column {titles} holds no dates. Name the one that does with dataset.columns, as in "
            "{date: NAME}, or give their form with dataset.date_format."
        )
    notes.add(_source("date", titles, stamps.how))
    if dated.all():
        return table, stamps
    filled = table.cells[~dated].apply(lambda cells: as_text(cells).str.strip() != "")
    lost = filled.index[filled.any(axis=1)].to_numpy()
    notes.about(lost, "Left out {} without a date.", warn=len(lost) > max(9, MANY * len(dated)))
    return table.rows(dated), Stamps(stamps.wall[dated], stamps.offset[dated])


def _on_local_clock(
    table: Table, layout: Layout, stamps: Stamps, reading: PriceReading, notes: Notes
) -> PriceRows:
    zone = time_zone(reading.timezone, "dataset.calendar")
    intraday = localtime.is_intraday(stamps.wall)
    if intraday:
        # Tickers may be stamped at different times of one day, so one ticker's own rows decide.
        intraday = localtime.is_intraday(stamps.wall[layout.fullest(table)])
    if intraday:
        wall, order = localtime.wall_times(stamps, zone)
        if stamps.offset.notna().any() and zone is None:
            notes.add(
                "Times are on the file's own clock, which may be UTC. Set dataset.calendar to put "
                "them on the exchange's."
            )
    else:
        wall, remark = localtime.local_days(stamps, zone, table)
        order = wall
        if remark:
            notes.add(remark, warn=remark == localtime.ON_THE_EVE and zone is None)
    return PriceRows(wall.index.to_numpy(), wall.to_numpy(), order.to_numpy(), intraday)


def read_values(
    table: Table, layout: Layout, rows: PriceRows, names: Mapping[int, str], notes: Notes
) -> PriceRows:
    """`rows` with each field from the first of its columns that holds anything.

    `names` are the columns to read, by position. Those that no field takes become own columns, if
    they are numbers.
    """
    fields = field_columns(table, layout, names, rows)
    values = {}
    spare = dict(names)
    for field, positions in fields.items():
        for position in positions:
            spare.pop(position, None)
            column = _read_field(table, position, field, notes)
            if column is not None:
                values[field] = column
                break
    if "close" not in values:
        raise table.error(
            f"column {table.title(fields['close'][0])} holds no prices. Name the column that does "
            "with dataset.columns, as in {close: NAME}."
        )
    close = fields["close"][0]
    is_adjusted = "adjusted" in map(role_name, (table.header[close], names.get(close, "")))
    if is_adjusted:
        values = _without_unadjusted(values, notes)
    own = _own_columns(table, spare, notes)
    return replace(rows, values=values, own=own, adjusted=is_adjusted or "adjusted" in values)


def _read_field(table: Table, position: int, field: str, notes: Notes) -> np.ndarray | None:
    """A column's numbers as the values of `field`; None if it is empty or all zero."""
    numbers = read_numbers(table, position, counts=field == "volume")
    title = table.title(position)
    if numbers.mostly_text:
        bad = numbers.unreadable
        raise table.error(
            f"column {title} holds text that is not a number in {some(bad.index)}, such "
            f"as {quoted(bad.iloc[0])}. Correct it, or name the column that holds the "
            f"{field} with dataset.columns."
        )
    values = numbers.values.to_numpy()
    if not (np.abs(values) > 0).any():
        notes.add(f"Column {title} is left out: it is empty or all zero.")
        return None
    notes.add(_source(field, title, numbers.how))
    _note_unreadable(numbers, title, notes)
    return values


def _without_unadjusted(values: dict[str, np.ndarray], notes: Notes) -> dict[str, np.ndarray]:
    """Leave out an open, a high and a low whose range does not hold the adjusted close."""
    others = [name for name in ("open", "high", "low") if name in values]
    if not others:
        return values
    closes = values["close"]
    prices = np.stack([values[name] for name in others])
    inside = (np.fmin.reduce(prices) <= closes) & (closes <= np.fmax.reduce(prices))
    if inside[~np.isnan(closes)].mean() < 0.95:
        notes.add(f"Left out {', '.join(others)}: not adjusted as the close is.", warn=True)
        return {name: column for name, column in values.items() if name not in others}
    return values


def _own_columns(table: Table, names: Mapping[int, str], notes: Notes) -> dict[str, np.ndarray]:
    """Those of the columns `names` that have a name and hold numbers."""
    own: dict[str, np.ndarray] = {}
    unused = []
    for position, name in names.items():
        # Vendors write letters for the returns that they lack.
        lettered = plain(name) in (*STATED["return"], *STATED["delisting"])
        read = read_numbers if lettered else numbers_if_any
        try:
            numbers = read(table, position)
        except UserError as error:
            notes.add(f"A column is not used: {table.reason(error)}")
            continue
        if numbers is not None and name:
            label = f"{name}_{position + 1}" if name in own or name in FIELDS else name
            own[label] = numbers.values.to_numpy()
            _note_unreadable(numbers, table.title(position), notes)
        elif name or (numbers is not None and position > 0):  # The first may number the rows.
            unused.append(name or f"column {position + 1}")
    if own:
        notes.add(f"Own columns, which features=columns can use: {listing(own, 30)}.")
    if unused:
        notes.add(f"Not used, for want of numbers or of a name: {listing(unused, 30)}.")
    return own


def _note_unreadable(numbers: Numbers, title: str, notes: Notes) -> None:
    bad = numbers.unreadable
    if len(bad):
        notes.add(
            f"Column {title} is not a number in {some(bad.index)}, such as "
            f"{quoted(bad.iloc[0])}: treated as missing."
        )


def _source(field: str, title: str, how: str) -> str:
    return f"{field}: column {title}, {how}." if how else f"{field}: column {title}."
