"""Turns one ticker's rows into bars: in order, without impossible values, and adjusted."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.data.readers import notes as checks
from nextbell.data.readers.names import plain
from nextbell.data.readers.notes import Notes, some, when
from nextbell.data.readers.prices import quotes as stated
from nextbell.data.readers.prices.localtime import ascending
from nextbell.data.readers.prices.price_file import PriceFile, PriceReading
from nextbell.data.readers.prices.quotes import checked_by_amount, stated_quotes, with_adjusted_vwap
from nextbell.data.readers.prices.rows import (
    PRICES,
    PriceRows,
    following,
    last_where,
    previous,
    rounding,
)
from nextbell.data.readers.prices.splits import repair_jumps
from nextbell.data.readers.table import Table

# Leaves out the rows that a vendor or a user filled in for days without trading.
#
# Such rows are easy to forecast, and one that was interpolated or filled backwards holds the next
# bar's prices. Only to find those two kinds, and long stretches at one price, does a rule here read
# a later row.
#


MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6


def drop_filled(rows: PriceRows, notes: Notes) -> PriceRows:
    """The rows without those that were interpolated, filled backwards or carried forward."""
    for find, text in (
        (_before_listing, "Left out {} filled in before the first bar: they hold the future."),
        (_standing_still, "Left out {} at an unchanged price, as after a delisting or in a halt."),
        (_interpolated, "Left out {} interpolated for days without trading: they hold the future."),
        (_filled_backwards, "Left out {} filled in from the next bar: they hold the future."),
    ):
        if len(rows) > 3 and not rows.intraday and (filled := find(rows)).any():
            notes.about(rows.wall[filled], text, warn=True)
            rows = rows.take(~filled)
    filled = _carried_forward(rows)
    text = "Left out {} that only repeat the bar before, as on a weekend or a holiday."
    notes.changed(rows, filled, text)
    return rows.take(~filled) if filled.any() else rows


def _copies(rows: PriceRows, neighbour: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Rows with the prices of their neighbour, and no trading of their own."""
    same = ~(rows["volume"] > 0) | (rows["volume"] == neighbour(rows["volume"]))
    for name in rows.values.keys() & PRICES:
        same &= (rows[name] == neighbour(rows[name])) | np.isnan(rows[name])
    return same


def _before_listing(rows: PriceRows) -> np.ndarray:
    """The copies of a stock's first real bar that stand before it."""
    copies = _copies(rows, following)
    leading = np.logical_and.accumulate(copies)
    return leading & _in_long_run(copies, shortest=2) if copies[0] else leading


def _standing_still(rows: PriceRows) -> np.ndarray:
    """In closes without a volume, the repeats of a close that stays for too long to be trading."""
    if "volume" in rows.values:
        return np.zeros(len(rows), dtype=bool)
    return _in_long_run(_copies(rows, previous), shortest=5)


def _in_long_run(same: np.ndarray, shortest: int) -> np.ndarray:
    """Where `same` holds for more rows on end than its rate in the other rows explains."""
    runs = np.cumsum(~same)
    lengths = np.bincount(runs, same)
    long, moves = lengths >= shortest, (~same).sum()
    rate = (lengths[lengths < 5].sum() + 1) / (lengths[lengths < 5].sum() + moves + 2)
    # A price that moves in steps, as a cheap stock's or a policy rate does, has many such runs.
    if (lengths >= 5).sum() > max(2, 0.05 * moves) or moves < 5:
        return np.zeros(len(same), dtype=bool)
    return same & (long & (moves * rate**lengths < 1e-2))[runs]


def _carried_forward(rows: PriceRows) -> np.ndarray:
    close, volume = rows["close"], rows["volume"]
    unchanged, traded = close == previous(close), volume > 0
    if not unchanged.any():
        return unchanged
    others = np.stack([rows["open"], rows["high"], rows["low"]])
    seen = ~np.isnan(others)
    flat = ((others == close) | ~seen).all(axis=0)
    # A week or a month may be dated on a weekend.
    weekend = (rows.weekdays() >= SATURDAY) & (np.median(rows.days_apart()[:60]) < 4)
    copied = _copies(rows, previous)
    # An unchanged close is ordinary, and so is one round lot after another at one price. It takes
    # a second sign to make a row a filler, such as a volume that repeats where it seldom does.
    varied = ~unchanged & (volume != previous(volume))
    volume_varies = np.cumsum(varied) > 0.5 * np.cumsum(~unchanged)
    repeated = copied & traded & volume_varies & ~(flat & seen.any(axis=0))
    # Filling leaves many such rows. A vendor's odd one is kept, and named in the findings.
    repeated &= np.cumsum(repeated) > 0.012 * np.arange(len(rows))
    if rows.intraday:
        days = rows.wall.astype("M8[D]")
        still_all_day = days[last_where(~unchanged)] < days
        return repeated | (weekend & still_all_day & (copied | (flat & ~traded)))
    idle = flat & ~traded & (seen.any(axis=0) | np.logical_or.accumulate(traded))
    return unchanged & (idle | repeated | (copied & (weekend | (seen.all(axis=0) & ~traded))))


def _filled_backwards(rows: PriceRows) -> np.ndarray:
    """Weekends and holidays, in a file whose Sundays are copies of the Monday after."""
    weekdays, close = rows.weekdays(), rows["close"]
    sundays = (weekdays == SUNDAY) & (following(weekdays) == MONDAY)
    copied = _copies(rows, following)
    from_monday = copied & (close != previous(previous(close)))
    if sundays.sum() < 2 or copied[sundays].mean() < 0.9 or from_monday[sundays].mean() < 0.5:
        return np.zeros(len(rows), dtype=bool)
    # A real Friday can equal its Saturday, where each row was filled from the nearest bar.
    holiday = copied & ((weekdays < FRIDAY) | (close == following(following(close))))
    return (weekdays >= SATURDAY) | (holiday & (len(rows.values) > 1))


def _interpolated(rows: PriceRows) -> np.ndarray:
    """Rows on the straight line between their neighbours, where chance does not explain that."""
    close, volume, weekdays = rows["close"], rows["volume"], rows.weekdays()
    days = (rows.wall - rows.wall[0]) / np.timedelta64(1, "D")
    on_line = _on_line(close, days)
    for name in rows.values.keys() & {"open", "high", "low"}:
        on_line &= _on_line(rows[name], days) | np.isnan(rows[name])
    moved = on_line & ~_copies(rows, previous)
    counts = np.bincount(weekdays[1:-1], minlength=7)
    lined, moving = (np.bincount(weekdays, flags, 7) / counts.clip(1) for flags in (on_line, moved))
    shut = (lined > 0.9) & (moving > 0.3) & (np.arange(7) >= FRIDAY)
    if counts[shut].sum() >= 4 and np.median(lined[:SATURDAY]) < 0.5:
        # The first and the last row lack a neighbour, so their day of the week decides.
        edge = np.isnan(previous(close) + following(close))
        holiday = moved & (_on_line(volume, days) | ~(volume > 0))
        return np.where(shut[weekdays], on_line | edge, holiday)
    # With no weekends to go by, a holiday shows only in a volume that is interpolated too.
    holiday = moved & _on_line(volume, days) & (np.abs(volume - previous(volume)) > 100)
    return holiday & (holiday.mean() < 0.15) & (len(rows.values) > 3)


def _on_line(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Where a value lies between its neighbours, by rows or by days, to within its rounding."""
    before, rise = previous(values), following(values) - previous(values)
    by_days = (days - previous(days)) / (following(days) - previous(days))
    misses = (np.abs(before + share * rise - values) for share in (0.5, by_days))
    return np.minimum(*misses) <= rounding(values)


def clean(rows: PriceRows, table: Table, notes: Notes, reading: PriceReading) -> PriceFile:
    """Make bars of one ticker's rows."""
    rows = _oldest_first(rows, notes)
    delisting = stated.delisting(rows)
    rows = _with_a_close(_signs_settled(rows, table, notes), table, notes, reading.skip_bad_rows)
    rows = _once_each(rows, table, notes, reading.skip_bad_rows)
    if not len(rows):
        raise table.error("no row has a usable close. Check the file and its columns.")
    rows = _blank_impossible(drop_filled(_merge_live_row(rows, notes), notes), notes)
    if "adjusted" in rows.values:
        rows = _from_first_adjusted(rows, table, notes)
    checks.note_gaps(rows, notes)
    checks.note_stale_opens(rows, notes)
    checks.note_ranges(rows, notes)
    written, rows = rows, _adjust(rows, notes)
    rows = _keep_stale_opens(_with_real_moves(rows, notes, reading), written)
    rows = with_adjusted_vwap(rows, written)
    quotes = stated_quotes(rows, written, reading.qlib_volumes, notes)
    quotes = checked_by_amount(quotes, rows, table.header, reading.volume_unit, notes)
    rows = rows.with_values(volume=rows["volume"] * quotes.volume_unit)
    if delisting:
        rows = stated.with_last_price(rows, *delisting, notes)
        written = stated.with_last_price(written, *delisting, Notes())

    index = ascending(rows.wall)
    moved = rows.wall[index.to_numpy() != rows.wall]
    notes.about(moved, "Clocks went back: {} are stamped just after the bar before.")
    bars = pd.DataFrame({**rows.values, **rows.own}, index)
    plain_close = pd.Series(written["close"], index, name="close")
    findings, warnings = tuple(notes.findings), tuple(notes.warnings)
    return PriceFile(bars, findings, plain_close, warnings, quotes.table(bars), table.saved)


def _with_real_moves(rows: PriceRows, notes: Notes, reading: PriceReading) -> PriceRows:
    """Without splits and changes of unit: as the user or the file says, and else as they seem."""
    if reading.adjusted:
        return repair_jumps(replace(rows, adjusted=True), notes, splits=False, units=False)
    if rows.adjusted or reading.splits_adjusted:
        return repair_jumps(rows, notes, splits=False, units=True)
    factored = stated.by_factor(rows, notes)
    if returned := stated.by_returns(factored or rows, rows["close"], notes):
        return repair_jumps(returned, notes, splits=False, units=False)
    return repair_jumps(factored or rows, notes, splits=not factored, units=True)


def _signs_settled(rows: PriceRows, table: Table, notes: Notes) -> PriceRows:
    """Negative closes mark midpoints of bid and ask, if their sizes continue the prices."""
    if not (negative := rows["close"] < 0).any():
        return rows
    close = rows["close"][np.abs(rows["close"]) > 0]
    moves, turns = np.abs(np.diff(np.log(np.abs(close)))), np.diff(close < 0)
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


def _oldest_first(rows: PriceRows, notes: Notes) -> PriceRows:
    steps = rows.days_apart()
    if (steps >= 0).all():
        return rows
    was = "newest first" if (steps <= 0).all() else "out of order"
    notes.add(f"Rows were {was}, and are now oldest first.")
    return rows.take(np.argsort(rows.order, kind="stable"))


def _with_a_close(rows: PriceRows, table: Table, notes: Notes, skip_bad_rows: bool) -> PriceRows:
    """Leave out rows without a close and halted days, and refuse a close at or below zero."""
    missing = np.isnan(rows["close"])
    notes.changed(rows, missing, "Left out {} without a close.")
    halted = ~missing & (len(rows.values) > 1)
    for column in rows.values.values():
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
    rows = rows.take(~unusable)
    for name in rows.values.keys() - {"close", "adjusted", "volume"}:
        rows.values[name] = np.where(rows[name] <= 0, np.nan, rows[name])
    return rows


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
            f"{when(pd.Timestamp(rows.wall[at]))} but hold different values. Remove the wrong "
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
    week = "W-SAT" if rows.weekdays()[-2] == SUNDAY else "W-SUN"
    period = week if np.median(gaps) < 25 else "M" if np.median(gaps) < 80 else "Q"
    periods = pd.DatetimeIndex(rows.wall[-len(gaps) - 2 :]).to_period(period)
    if periods[-1] != periods[-2] or not periods[:-1].is_unique:
        return rows
    merged = rows.take(np.arange(len(rows) - 1))
    combine: dict[str, np.ufunc] = {"high": np.fmax, "low": np.fmin, "volume": np.add}
    for name in merged.values.keys() - {"open"}:
        both = rows[name][-2:]
        merged[name][-1] = combine[name](*both) if name in combine else both[-1]
    live, bar = (when(pd.Timestamp(day)) for day in rows.wall[[-1, -2]])
    notes.add(f"The last row, of {live}, is a live quote within the bar of {bar}, and joins it.")
    return merged


def _blank_impossible(rows: PriceRows, notes: Notes) -> PriceRows:
    """Cells that cannot be right become NaN."""
    for name, column in rows.values.items():
        notes.about(rows.wall[np.isnan(column)], f"No usable {name} in {{}}.")
    idle, crossed = rows["volume"] <= 0, rows["high"] < rows["low"]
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


def _adjust(rows: PriceRows, notes: Notes) -> PriceRows:
    """Scale each bar's prices by its adjusted close over its close."""
    if "adjusted" not in rows.values:
        return rows
    adjusted = rows["adjusted"]
    factor = (adjusted / rows["close"])[last_where(~np.isnan(adjusted))]
    if (factor != 1).any():
        notes.add(
            "Open, high, low and close are scaled by the adjusted close over the close. "
            "Volume is as in the file."
        )
    scaled = {name: rows[name] * factor for name in PRICES}
    scaled["close"] = np.where(np.isnan(adjusted), scaled["close"], adjusted)
    kept = {name: column for name, column in rows.values.items() if name != "adjusted"}
    return replace(rows, values=kept).with_values(**scaled)


def _keep_stale_opens(rows: PriceRows, written: PriceRows) -> PriceRows:
    """An open that copied the close before still does. Else it would pass for a traded price."""
    stale = written.stale_opens()
    opens = np.where(stale, previous(rows["close"]), rows["open"])
    inside = stale & (written["low"] <= written["open"]) & (written["open"] <= written["high"])
    return rows.with_values(
        open=opens,
        high=np.where(inside, np.maximum(rows["high"], opens), rows["high"]),
        low=np.where(inside, np.minimum(rows["low"], opens), rows["low"]),
    )
