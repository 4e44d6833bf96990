"""Reads a price table's dates and numbers into rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.dates import Span, Stamps, read_stamps, time_zone
from nextbell.data.readers.names import STATED, plain, role_name
from nextbell.data.readers.notes import MANY, Notes, some, when
from nextbell.data.readers.numbers import Numbers, read_numbers
from nextbell.data.readers.prices import localtime
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.prices.price_file import PriceReading
from nextbell.data.readers.prices.rows import FIELDS, PriceRows
from nextbell.data.readers.table import Table, as_text


def dated_rows(
    table: Table, layout: Layout, reading: PriceReading, notes: Notes
) -> tuple[Table, PriceRows]:
    """The table's rows that are dated within `span`, and their local times."""
    dates, span = layout.dates, Span(reading.start, reading.end)
    stamps = read_stamps(table, dates, span)
    dated = stamps.wall.notna()
    titles = " and ".join(map(table.title, dates))
    if not dated.any():
        raise table.error(
            f"column {titles} holds no dates. Name the one that does with dataset.columns, as in "
            "{date: NAME}, or give their form with dataset.date_format."
        )
    notes.add(_source("date", titles, stamps.how))
    if not dated.all():
        filled = table.cells[~dated].apply(lambda cells: as_text(cells).str.strip() != "")
        lost = filled.index[filled.any(axis=1)].to_numpy()
        notes.about(lost, "Left out {} without a date.", len(lost) > max(9, MANY * len(dated)))
        table, stamps = table.rows(dated), Stamps(stamps.wall[dated], stamps.offset[dated])

    zone = time_zone(reading.timezone, "dataset.calendar")
    # Tickers may be stamped at different times of one day, so one ticker's own rows decide.
    if intraday := localtime.is_intraday(stamps.wall) and localtime.is_intraday(
        stamps.wall[layout.fullest(table)]
    ):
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
    inside = ~(span.before(wall) | span.after(wall)).to_numpy()
    if not inside.any():
        bounds = {"dataset.start": span.start, "dataset.end": span.end}
        stated = " and ".join(f"{key}={when(day)}" for key, day in bounds.items() if day)
        raise table.error(
            f"it has no bars within {stated}: its rows run from {wall.min():%Y-%m-%d} to "
            f"{wall.max():%Y-%m-%d}."
        )
    rows = PriceRows(wall.index.to_numpy(), wall.to_numpy(), order.to_numpy(), intraday)
    return table.rows(inside), rows if inside.all() else rows.take(inside)


def read_values(
    table: Table,
    rows: PriceRows,
    fields: dict[str, list[int]],
    names: Mapping[int, str],
    notes: Notes,
) -> PriceRows:
    """`rows` with each field from the first of its columns that holds anything.

    Those of the columns in `names` that no field takes become own columns, if they are numbers.
    """
    values, spare = {}, dict(names)
    for field, positions in fields.items():
        for position in positions:
            spare.pop(position, None)
            numbers = read_numbers(table, position, counts=field == "volume")
            title, bad = table.title(position), numbers.unreadable
            if _mostly_text(numbers):
                raise table.error(
                    f"column {title} holds text that is not a number in {some(bad.index)}, such "
                    f"as {quoted(bad.iloc[0])}. Correct it, or name the column that holds the "
                    f"{field} with dataset.columns."
                )
            if not (np.abs(numbers.values.to_numpy()) > 0).any():
                notes.add(f"Column {title} is left out: it is empty or all zero.")
                continue
            values[field] = numbers.values.to_numpy()
            notes.add(_source(field, title, numbers.how))
            _note_unreadable(numbers, title, notes)
            break
    if "close" not in values:
        raise table.error(
            f"column {table.title(fields['close'][0])} holds no prices. Name the column that does "
            "with dataset.columns, as in {close: NAME}."
        )
    others = [name for name in ("open", "high", "low") if name in values]
    close = fields["close"][0]
    is_adjusted = "adjusted" in map(role_name, (table.header[close], names.get(close, "")))
    if others and is_adjusted:
        closes, prices = values["close"], np.stack([values[name] for name in others])
        inside = (np.fmin.reduce(prices) <= closes) & (closes <= np.fmax.reduce(prices))
        if inside[~np.isnan(closes)].mean() < 0.95:
            notes.add(f"Left out {', '.join(others)}: not adjusted as the close is.", warn=True)
            values = {name: column for name, column in values.items() if name not in others}
    own = _own_columns(table, spare, notes)
    return replace(rows, values=values, own=own, adjusted=is_adjusted or "adjusted" in values)


def _own_columns(table: Table, names: Mapping[int, str], notes: Notes) -> dict[str, np.ndarray]:
    own: dict[str, np.ndarray] = {}
    unused = []
    for position, name in names.items():
        try:
            # Vendors write letters for the returns that they lack.
            lettered = plain(name) in (*STATED["return"], *STATED["delisting"])
            numbers = (read_numbers if lettered else own_numbers)(table, position)
        except UserError as error:
            notes.add(f"A column is not used: {str(error).removeprefix(table.name + ': ')}")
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


def own_numbers(table: Table, position: int) -> Numbers | None:
    """A column's numbers, with true as 1 and false as 0. None if it holds something else."""
    cells = table.cells[position]
    if cells.dtype.kind in "Mmc":
        return None
    if not pd.api.types.is_numeric_dtype(cells):
        filled = cells[cells.notna() & cells.astype("str").ne("")]
        first = as_text(filled.iloc[:200]).str.strip().str.lower()
        if len(first) and first.isin(["true", "false"]).all():
            truth = table.text(position).str.lower().map({"true": 1.0, "false": 0.0})
            return Numbers(truth.astype(float), first.iloc[:0])
        # A long column of prose is slow to parse, and its start tells enough.
        if len(first) == 200 and first.str.fullmatch(r"(?s)[^0-9]{5,}|.{40,}").mean() > 0.5:
            return None
    numbers = read_numbers(table, position)
    return None if _mostly_text(numbers) or not numbers.values.count() else numbers


def _mostly_text(numbers: Numbers) -> bool:
    return len(numbers.unreadable) > max(2, 0.2 * numbers.values.count())


def _note_unreadable(numbers: Numbers, title: str, notes: Notes) -> None:
    if len(bad := numbers.unreadable):
        notes.add(
            f"Column {title} is not a number in {some(bad.index)}, such as "
            f"{quoted(bad.iloc[0])}: treated as missing."
        )


def _source(field: str, title: str, how: str) -> str:
    return f"{field}: column {title}, {how}." if how else f"{field}: column {title}."
