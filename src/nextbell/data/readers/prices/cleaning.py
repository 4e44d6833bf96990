"""Turns one ticker's rows into bars: in order, without impossible values, and adjusted."""

import re

import numpy as np
import pandas as pd

from nextbell.core.text import day
from nextbell.data.market import frame_of
from nextbell.data.readers.names import plain
from nextbell.data.readers.notes import Notes, some
from nextbell.data.readers.prices import checks
from nextbell.data.readers.prices.adjustment import adjust, find_delisting, with_delisting
from nextbell.data.readers.prices.filled import drop_filled
from nextbell.data.readers.prices.localtime import ascending
from nextbell.data.readers.prices.price_file import PriceFile, PriceReading
from nextbell.data.readers.prices.quotes import checked_by_amount, stated_quotes
from nextbell.data.readers.prices.rows import PRICES, SUNDAY, PriceRows
from nextbell.data.readers.table import Table


def clean(rows: PriceRows, table: Table, notes: Notes, reading: PriceReading) -> PriceFile:
    """Make bars of one ticker's rows.

    Args:
        rows: As they stand in the file.
        table: The file, for its name and its header.
        notes: What has been noticed so far. More is added to it.
        reading: The user's options.
    """
    rows = _oldest_first(rows, notes)
    delisting = find_delisting(rows)  # Its row may lack a close, and so be left out below.
    written = _usable(rows, table, notes, reading.skip_bad_rows)
    checks.note_gaps(written, notes)
    checks.note_stale_opens(written, notes)
    checks.note_ranges(written, notes)

    rows = adjust(written, notes, reading)
    quotes = stated_quotes(rows, written, reading.qlib_volumes, notes)
    quotes = checked_by_amount(quotes, rows, table.header, reading.volume_unit, notes)
    rows = rows.with_values(volume=rows["volume"] * quotes.volume_unit)
    if delisting:
        rows = with_delisting(rows, delisting, notes)
        written = with_delisting(written, delisting, Notes())

    index = ascending(rows.wall)
    moved = rows.wall[index.values != rows.wall]
    notes.about(moved, "Clocks went back: {} are stamped just after the bar before.")
    bars = frame_of({**rows.values, **rows.own}, index)
    plain_close = bars["close"]
    if not np.array_equal(written["close"], rows["close"]):
        plain_close = pd.Series(written["close"], index, name="close")
    return PriceFile(
        bars,
        findings=tuple(notes.findings),
        plain_close=plain_close,
        warnings=tuple(notes.warnings),
        quotes=quotes.table(bars),
        saved=table.saved,
    )


def _oldest_first(rows: PriceRows, notes: Notes) -> PriceRows:
    steps = rows.days_apart()
    if (steps >= 0).all():
        return rows
    was = "newest first" if (steps <= 0).all() else "out of order"
    notes.add(f"Rows were {was}, and are now oldest first.")
    return rows.take(np.argsort(rows.order, kind="stable"))


def _usable(rows: PriceRows, table: Table, notes: Notes, skip_bad_rows: bool) -> PriceRows:
    """One row for each bar that was traded, with its prices as they are written."""
    rows = _signs_settled(rows, table, notes)
    rows = _with_a_close(rows, table, notes, skip_bad_rows)
    rows = _once_each(rows, table, notes, skip_bad_rows)
    if not len(rows):
        raise table.error("no row has a usable close. Check the file and its columns.")
    rows = _merge_live_row(rows, notes)
    rows = drop_filled(rows, notes)
    rows = _blank_impossible(rows, notes)
    if "adjusted" in rows.values:
        rows = _from_first_adjusted(rows, table, notes)
    return rows


def _signs_settled(rows: PriceRows, table: Table, notes: Notes) -> PriceRows:
    """Negative closes mark midpoints of bid and ask, if their sizes continue the prices."""
    negative = rows["close"] < 0
    if not negative.any():
        return rows
    close = rows["close"][np.abs(rows["close"]) > 0]
    moves = np.abs(np.diff(np.log(np.abs(close))))
    turns = np.diff(close < 0)
    if len(close) > 8 and turns.mean() > 0.25 and np.median(moves) > 0.3:
        raise table.error(
            "its values change sign all the time, so they are returns, not prices. Give prices, "
            "such as the cumulative product of 1 + return."
        )
    by_name = any(re.fullmatch("(dly|mth|alt)?prc", plain(name)) for name in table.header)
    smooth = negative.sum() > 2 and turns.any() and np.median(moves[turns]) < 0.15
    if not (by_name or smooth):
        return rows
    notes.changed(
        rows, negative, "A negative close marks a bid-ask midpoint in {}: read as positive."
    )
    return rows.with_values(**{name: np.abs(rows[name]) for name in PRICES})


def _with_a_close(rows: PriceRows, table: Table, notes: Notes, skip_bad_rows: bool) -> PriceRows:
    """Leave out rows without a close and halted days, and refuse a close at or below zero."""
    missing = np.isnan(rows["close"])
    notes.changed(rows, missing, "Left out {} without a close.")
    halted = ~missing & (len(rows.values) > 1)
    for column in rows.values.values():
        if halted.any():
            halted &= ~(column > 0) & (("volume" in rows.values) | ~(column < -0.01))
    notes.changed(rows, halted, "Left out {} without a price or a volume, as in a halt.")
    unusable = missing | halted
    for name, title in (("close", "close"), ("adjusted", "adjusted close")):
        wrong = (rows[name] <= 0) & ~unusable
        if wrong.any() and not skip_bad_rows:
            raise table.error(
                f"the {title} is at or below zero in {some(pd.Index(rows.wall[wrong]))}. Returns "
                "need positive prices: correct or remove those rows, or leave them outside "
                "dataset.start and dataset.end."
            )
        notes.changed(rows, wrong, f"Left out {{}} with the {title} at or below zero.")
        unusable |= wrong
    if unusable.any():
        rows = rows.take(~unusable)
    others = rows.values.keys() - {"close", "adjusted", "volume"}
    positive = {name: np.where(rows[name] <= 0, np.nan, rows[name]) for name in others}
    return rows.with_values(**positive)


def _once_each(rows: PriceRows, table: Table, notes: Notes, skip_bad_rows: bool) -> PriceRows:
    """One row for each time. Own columns play no part, since they must not block a file."""
    repeated = np.concatenate([[False], rows.days_apart() == 0])
    if not repeated.any():
        return rows
    values = np.nan_to_num(np.stack(list(rows.values.values())))
    conflict = repeated & (values != np.roll(values, 1, axis=1)).any(axis=0)
    if conflict.any() and not skip_bad_rows:
        at = int(conflict.argmax())
        clocks = " If clocks went back then, set dataset.calendar." if rows.intraday else ""
        raise table.error(
            f"rows {rows.number[at - 1]} and {rows.number[at]} are both dated "
            f"{day(pd.Timestamp(rows.wall[at]))} but hold different values. Remove the wrong "
            f"one.{clocks}"
        )
    disputed = np.isin(rows.order, rows.order[conflict])
    notes.changed(rows, disputed, "Left out {} that share a date but differ.")
    notes.changed(rows, repeated & ~disputed, "Left out {} as duplicates.")
    return rows.take(~repeated & ~disputed)


def _merge_live_row(rows: PriceRows, notes: Notes) -> PriceRows:
    """Join a last row to the weekly or monthly bar that it falls in. Sources append today so."""
    gaps = rows.days_apart()[-13:-1]
    if len(gaps) < 2 or gaps.min() < 3 or np.median(gaps) < 7:
        return rows
    period = _period(np.median(gaps), rows.weekdays()[-2])
    periods = pd.DatetimeIndex(rows.wall[-len(gaps) - 2 :]).to_period(period)
    if periods[-1] != periods[-2] or not periods[:-1].is_unique:
        return rows
    merged = rows.take(np.arange(len(rows) - 1))
    combine: dict[str, np.ufunc] = {"high": np.fmax, "low": np.fmin, "volume": np.add}
    for name in merged.values.keys() - {"open"}:
        both = rows[name][-2:]
        merged[name][-1] = combine[name](*both) if name in combine else both[-1]
    live, bar = (day(pd.Timestamp(time)) for time in rows.wall[[-1, -2]])
    notes.add(f"The last row, of {live}, is a live quote within the bar of {bar}, and joins it.")
    return merged


def _period(days_apart: float, weekday: int) -> str:
    """pandas' name for the week, month or quarter of bars this far apart, dated on `weekday`."""
    if days_apart >= 80:
        return "Q"
    if days_apart >= 25:
        return "M"
    return "W-SAT" if weekday == SUNDAY else "W-SUN"


def _blank_impossible(rows: PriceRows, notes: Notes) -> PriceRows:
    """Cells that cannot be right become NaN."""
    for name, column in rows.values.items():
        notes.about(rows.wall[np.isnan(column)], f"No usable {name} in {{}}.")
    idle = rows["volume"] <= 0
    crossed = rows["high"] < rows["low"]
    notes.changed(rows, idle, "Zero or negative volume in {}: treated as missing.")
    notes.changed(rows, crossed, "High below low in {}: both treated as missing.")
    return rows.with_values(
        volume=np.where(idle, np.nan, rows["volume"]),
        high=np.where(crossed, np.nan, rows["high"]),
        low=np.where(crossed, np.nan, rows["low"]),
    )


def _from_first_adjusted(rows: PriceRows, table: Table, notes: Notes) -> PriceRows:
    begun = np.logical_or.accumulate(~np.isnan(rows["adjusted"]))
    if not begun.any():
        raise table.error(
            "no row has both a close and an adjusted close. Choose one with dataset.columns, "
            "as in {close: NAME}."
        )
    notes.changed(rows, ~begun, "Left out {} before the first adjusted close.")
    return rows.take(begun)
