"""Leaves out the rows that a vendor or a user filled in for days without trading.

Such rows are easy to forecast, and one that was interpolated or filled backwards holds the next
bar's prices. Only to find those two kinds, and long stretches at one price, does a rule here read
a later row. Each rule gives a mask, (rows,), of the rows to leave out.
"""

from collections.abc import Callable

import numpy as np

from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.rows import (
    FRIDAY,
    MONDAY,
    PRICES,
    SATURDAY,
    SUNDAY,
    PriceRows,
    following,
    last_where,
    previous,
    rounding,
)


def drop_filled(rows: PriceRows, notes: Notes) -> PriceRows:
    """The rows without those that were interpolated, filled backwards or carried forward."""
    rules = (
        (_before_listing, "Left out {} filled in before the first bar: they hold the future."),
        (_standing_still, "Left out {} at an unchanged price, as after a delisting or in a halt."),
        (_interpolated, "Left out {} interpolated for days without trading: they hold the future."),
        (_filled_backwards, "Left out {} filled in from the next bar: they hold the future."),
    )
    for find, text in rules:
        if len(rows) <= 3 or rows.intraday:
            break
        filled = find(rows)
        if filled.any():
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
    if rows["close"][0] != rows["close"][1]:
        return np.zeros(len(rows), dtype=bool)
    copies = _copies(rows, following)
    leading = np.logical_and.accumulate(copies)
    if not copies[0]:
        return leading
    return leading & _in_long_run(copies, shortest=2)


def _standing_still(rows: PriceRows) -> np.ndarray:
    """In closes without a volume, the repeats of a close that stays for too long to be trading."""
    if "volume" in rows.values:
        return np.zeros(len(rows), dtype=bool)
    return _in_long_run(_copies(rows, previous), shortest=5)


def _in_long_run(same: np.ndarray, shortest: int) -> np.ndarray:
    """Where `same` holds for more rows on end than its rate in the other rows explains."""
    runs = np.cumsum(~same)
    lengths = np.bincount(runs, same)
    changes = (~same).sum()
    # A price that moves in steps, as a cheap stock's or a policy rate does, has many such runs.
    if (lengths >= 5).sum() > max(2, 0.05 * changes) or changes < 5:
        return np.zeros(len(same), dtype=bool)
    in_short_runs = lengths[lengths < 5].sum()
    rate = (in_short_runs + 1) / (in_short_runs + changes + 2)
    expected = changes * rate**lengths  # How many runs of each one's length chance would give.
    unlikely = (lengths >= shortest) & (expected < 1e-2)
    return same & unlikely[runs]


def _carried_forward(rows: PriceRows) -> np.ndarray:
    """Rows that repeat the close before, and show by a second sign that nothing was traded."""
    close = rows["close"]
    unchanged = close == previous(close)
    traded = rows["volume"] > 0
    suspect = unchanged & (~traded | (rows["volume"] == previous(rows["volume"])))
    if not suspect.any():
        return suspect
    others = np.stack([rows["open"], rows["high"], rows["low"]])
    seen = ~np.isnan(others)
    flat = ((others == close) | ~seen).all(axis=0)
    copied = _copies(rows, previous)
    # A week or a month may be dated on a weekend.
    weekend = (rows.weekdays() >= SATURDAY) & (np.median(rows.days_apart()[:60]) < 4)
    has_range = ~(flat & seen.any(axis=0))
    repeated = copied & traded & has_range & _volume_varies(rows["volume"], unchanged)
    # Filling leaves many such rows. A vendor's odd one is kept, and named in the findings.
    repeated &= np.cumsum(repeated) > 0.012 * np.arange(len(rows))
    if rows.intraday:
        days = rows.wall.astype("M8[D]")
        still_all_day = days[last_where(~unchanged)] < days
        return repeated | (weekend & still_all_day & (copied | (flat & ~traded)))
    idle = flat & ~traded & (seen.any(axis=0) | np.logical_or.accumulate(traded))
    untraded_copy = copied & seen.all(axis=0) & ~traded
    return unchanged & (idle | repeated | (copied & weekend) | untraded_copy)


def _volume_varies(volume: np.ndarray, unchanged: np.ndarray) -> np.ndarray:
    """Where, so far, the volume has mostly changed when the close did.

    One round lot after another at one price is ordinary. So a repeated volume is a sign of a
    filled row only where volumes seldom repeat.
    """
    varied = ~unchanged & (volume != previous(volume))
    return np.cumsum(varied) > 0.5 * np.cumsum(~unchanged)


def _filled_backwards(rows: PriceRows) -> np.ndarray:
    """Weekends and holidays, in a file whose Sundays are copies of the Monday after."""
    weekdays = rows.weekdays()
    close = rows["close"]
    sundays = (weekdays == SUNDAY) & (following(weekdays) == MONDAY)
    if sundays.sum() < 2:
        return np.zeros(len(rows), dtype=bool)
    copied = _copies(rows, following)
    from_monday = copied & (close != previous(previous(close)))
    if copied[sundays].mean() < 0.9 or from_monday[sundays].mean() < 0.5:
        return np.zeros(len(rows), dtype=bool)
    # A real Friday can equal its Saturday, where each row was filled from the nearest bar.
    holiday = copied & ((weekdays < FRIDAY) | (close == following(following(close))))
    return (weekdays >= SATURDAY) | (holiday & (len(rows.values) > 1))


def _interpolated(rows: PriceRows) -> np.ndarray:
    """Rows on the straight line between their neighbours, where chance does not explain that."""
    close = rows["close"]
    volume = rows["volume"]
    days = np.concatenate([[0], np.cumsum(rows.days_apart())])
    on_line = np.zeros(len(rows), dtype=bool)
    on_line[1:-1] = True
    # Each price is tried only where the others were on the line, which is mostly nowhere.
    for name in [name for name in reversed(PRICES) if name in rows.values]:
        on_line = _on_line(rows[name], days, on_line) | (on_line & np.isnan(rows[name]))
        if not on_line.any():
            return on_line
    moved = on_line & ~_copies(rows, previous)

    # By day of the week. The market is shut on a day whose rows are nearly all on the line.
    weekdays = rows.weekdays()
    counts = np.bincount(weekdays[1:-1], minlength=7)
    share_on_line = np.bincount(weekdays, on_line, 7) / counts.clip(1)
    share_moved = np.bincount(weekdays, moved, 7) / counts.clip(1)
    shut = (share_on_line > 0.9) & (share_moved > 0.3) & (np.arange(7) >= FRIDAY)
    if counts[shut].sum() >= 4 and np.median(share_on_line[:SATURDAY]) < 0.5:
        # The first and the last row lack a neighbour, so their day of the week decides.
        edge = np.isnan(previous(close) + following(close))
        holiday = moved & (_on_line(volume, days, moved) | ~(volume > 0))
        return np.where(shut[weekdays], on_line | edge, holiday)
    # With no weekends to go by, a holiday shows only in a volume that is interpolated too.
    holiday = _on_line(volume, days, moved) & (np.abs(volume - previous(volume)) > 100)
    return holiday & (holiday.mean() < 0.15) & (len(rows.values) > 3)


def _on_line(values: np.ndarray, days: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where a value lies between its neighbours, by rows or by days, to within its rounding.

    Only the rows `among` are tried, which must be neither the first nor the last.
    """
    at = np.flatnonzero(among)
    before = values[at - 1]
    rise = values[at + 1] - before
    elapsed = (days[at] - days[at - 1]) / (days[at + 1] - days[at - 1])
    miss_by_rows = np.abs(before + 0.5 * rise - values[at])
    miss_by_days = np.abs(before + elapsed * rise - values[at])
    on_line = np.zeros(len(values), dtype=bool)
    on_line[at] = np.minimum(miss_by_rows, miss_by_days) <= rounding(values)[at]
    return on_line
