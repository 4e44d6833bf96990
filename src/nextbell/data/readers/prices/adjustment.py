"""Undoes splits, dividends and changes of unit, so that each return is one that a holder had.

What a file states outranks any guess from its prices. `adjust` goes by the first of these that it
has:

1. An adjusted close, or the user's word that the prices are adjusted.
2. A column of adjustment ratios, a column of returns, or both.
3. The jumps in the prices themselves, from which `splits.undo_splits` finds the splits.

With 2 and 3, an event rescales its own bar and the later ones, so no bar depends on a later row.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextbell.core.errors import quoted
from nextbell.data.readers.names import plain
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.price_file import PriceReading
from nextbell.data.readers.prices.rows import PRICES, PriceRows, last_where, previous, rounding
from nextbell.data.readers.prices.splits import undo_splits

NEAR_TOTAL_LOSS = 1e-4  # What is left of a price that is lost whole, since a return needs one.
NOISE = 1e-3  # A ratio of two rounded prices may move this much without an event.


def adjust(written: PriceRows, notes: Notes, reading: PriceReading) -> PriceRows:
    """The rows as they are `written`, with adjusted prices and without a field `adjusted`."""
    rows = _by_adjusted_close(written, notes)
    rows = _without_splits(rows, notes, reading)
    rows = _keep_stale_opens(rows, written)
    return _with_adjusted_vwap(rows, written)


def _by_adjusted_close(rows: PriceRows, notes: Notes) -> PriceRows:
    """Scale each bar's prices by its adjusted close over its close."""
    if "adjusted" not in rows.values:
        return rows
    adjusted = rows["adjusted"]
    ratios = (adjusted / rows["close"])[last_where(~np.isnan(adjusted))]
    if (ratios != 1).any():
        notes.add(
            "Open, high, low and close are scaled by the adjusted close over the close. "
            "Volume is as in the file."
        )
    scaled = {name: rows[name] * ratios for name in PRICES}
    scaled["close"] = np.where(np.isnan(adjusted), scaled["close"], adjusted)
    kept = {name: column for name, column in rows.values.items() if name != "adjusted"}
    return replace(rows, values=kept).with_values(**scaled)


def _without_splits(rows: PriceRows, notes: Notes, reading: PriceReading) -> PriceRows:
    """Without splits and changes of unit: as the user or the file says, and else as they seem."""
    if reading.adjusted:
        return undo_splits(
            replace(rows, adjusted=True), notes, repair_splits=False, repair_units=False
        )
    if rows.adjusted or reading.splits_adjusted:
        return undo_splits(rows, notes, repair_splits=False, repair_units=True)
    by_ratios = _by_ratio_column(rows, notes)
    by_returns = _by_return_column(by_ratios or rows, rows["close"], notes)
    if by_returns:
        return undo_splits(by_returns, notes, repair_splits=False, repair_units=False)
    if by_ratios:
        return undo_splits(by_ratios, notes, repair_splits=False, repair_units=True)
    return undo_splits(rows, notes, repair_splits=True, repair_units=True)


def _by_ratio_column(rows: PriceRows, notes: Notes) -> PriceRows | None:
    """The rows, adjusted by their column of adjustment ratios; None if they have none.

    Vendors give a ratio for each event or a cumulative one, to multiply or to divide by, and some
    have applied it already. The moves on the days on which it changes tell which.
    """
    column = rows.stated("factor")
    if column is None or (column.values < 0).any():
        return None
    name = quoted(column.name)
    steps = _log_steps(column.values)
    if (np.abs(steps) > NOISE).mean() > 0.5:  # It is a signal that goes by such a name.
        notes.add(f"Column {name} changes on most days, so it adjusts nothing.")
        return None
    if not steps.any():
        return rows
    direction = _direction(steps, np.nan_to_num(rows.log_returns()))
    if not direction:
        notes.add(f"The prices are adjusted by column {name} already.")
        return replace(rows, adjusted=True)
    notes.add(f"Prices are adjusted by the ratios in column {name}.")
    return rows.scaled(np.exp(direction * np.cumsum(steps)))


def _log_steps(ratios: np.ndarray) -> np.ndarray:
    """The log of each row's own event, from ratios that are cumulative or one for each event."""
    logs = pd.Series(np.log(np.where(ratios > 0, ratios, np.nan)))
    # A cumulative ratio stays as it is between events, but for the noise of its computation.
    large = logs.abs() > NOISE
    steady = 2 * (large & (logs.diff().abs() < NOISE)).sum() > large.sum()
    repeated = (logs.fillna(0) != 0) & (logs == logs.shift())
    if steady or repeated.any():
        logs = logs.ffill().diff()
    steps = logs.fillna(0).to_numpy(copy=True)
    steps[0] = 0
    steps[np.abs(steps) < 1e-6] = 0  # The rounding of single precision.
    return steps


def _direction(steps: np.ndarray, moves: np.ndarray) -> float:
    """1 if prices are to be multiplied by the steps, -1 if divided, and 0 if that has been done.

    It is the slope of the log returns `moves` on the steps, negated and rounded, where that is
    precise enough to tell.
    """
    size = steps @ steps
    slope = -(moves @ steps) / size
    standard_error = 1.5 * np.median(np.abs(moves)) / np.sqrt(size)
    # Steps as small as dividends are lost among the moves. They raise the later prices.
    raising = np.sign(steps.sum())
    if abs(slope - raising) > 2.5 * standard_error:
        return np.clip(np.round(slope), -1, 1)
    return raising


def _by_return_column(rows: PriceRows, written: np.ndarray, notes: Notes) -> PriceRows | None:
    """The rows, with each move as their column of returns has it; None if they have none.

    The column counts only if it mostly agrees with the closes, as fractions, percent or logs. A
    difference that the rounding of the closes as `written` or of the returns explains is ignored.
    """
    column = rows.stated("return")
    if column is None:
        return None
    name, returns = column
    moves = rows.log_returns()
    both = ~np.isnan(moves + returns)
    if not both.any():
        return None

    # The returns as log returns, and the size of their unit, in each of the three forms.
    with np.errstate(invalid="ignore", divide="ignore"):
        forms = [np.log1p(returns), np.log1p(returns / 100), returns]
    units = [1.0, 0.01, 1.0]
    misses = [np.where(np.isfinite(form), form - moves, np.nan) for form in forms]
    # Below the median, since a dividend may come with half of a file's monthly returns.
    typical = [np.quantile(np.abs(np.nan_to_num(miss[both], nan=1)), 0.4) for miss in misses]
    best = int(np.argmin(typical))

    of_close = rounding(written) / written
    of_return = units[best] * rounding(returns) / np.exp(moves)
    slack = 0.6 * (of_close + previous(of_close) + of_return)
    if typical[best] > max(np.median(slack[both]), 0.25 * np.median(np.abs(moves[both]))):
        notes.add(
            f"Column {quoted(name)} does not hold these closes' returns, and adjusts nothing."
        )
        return None
    differs = np.abs(misses[best]) > slack
    text = f"Prices are adjusted to the returns in column {quoted(name)}, which differ in {{}}."
    notes.about(rows.wall[differs], text)
    return rows.scaled(np.exp(np.cumsum(np.where(differs, misses[best], 0))))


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


def _with_adjusted_vwap(rows: PriceRows, written: PriceRows) -> PriceRows:
    """`rows`, with a column of VWAPs adjusted as their prices were."""
    scale = rows["close"] / written["close"]
    vwaps = {name: column * scale for name, column in rows.own.items() if plain(name) == "vwap"}
    return replace(rows, own=rows.own | vwaps)


class Delisting(NamedTuple):
    """The `day` of a delisting, and the share of the last price that it `left` to a holder."""

    day: np.datetime64
    left: float


def find_delisting(rows: PriceRows) -> Delisting | None:
    """The last delisting that a column of delisting returns gives, if there is one."""
    column = rows.stated("delisting")
    if column is None:
        return None
    # CRSP writes -55 and the like for one that is unknown.
    known = np.flatnonzero(column.values >= -1)
    if not len(known):
        return None
    left = 1 + float(column.values[known[-1]])
    return Delisting(rows.wall[known[-1]], max(left, NEAR_TOTAL_LOSS))


def with_delisting(rows: PriceRows, delisting: Delisting, notes: Notes) -> PriceRows:
    """The rows, ending on the day of the delisting with the price that a holder got."""
    day, left = delisting
    if day < rows.wall[-1]:
        return rows
    if day > rows.wall[-1]:
        rows = rows.take(np.r_[: len(rows), -1])  # The last row twice, as a copy to change.
        rows.wall[-1] = rows.order[-1] = day
        for name, column in (*rows.values.items(), *rows.own.items()):
            if name != "close":
                column[-1] = np.nan
    last = np.arange(len(rows)) == len(rows) - 1
    close = np.where(last, left * rows["close"], rows["close"])
    notes.about(rows.wall[last], "The close includes the delisting return in {}.")
    return rows.with_values(
        close=close,
        high=np.where(last, np.maximum(rows["high"], close), rows["high"]),
        low=np.where(last, np.minimum(rows["low"], close), rows["low"]),
    )
