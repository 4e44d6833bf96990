"""What a price file says beside its prices, which outranks any guess from the prices themselves.

An adjustment rescales its own bar and the later ones, so no bar depends on a later row.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.quoting import quoted
from nextbell.data.readers.checks import Notes
from nextbell.data.readers.names import STATED, plain
from nextbell.data.readers.prices.rows import PriceRows, previous, rounding

NEAR_TOTAL_LOSS = 1e-4  # What is left of a price that is lost whole, since a return needs one.
NOISE = (
    1e-3  # A factor that is the ratio of two rounded prices may move this much without an event.
)


def stated(rows: PriceRows, role: str) -> tuple[str, np.ndarray] | None:
    """The name and the values of the file's column that has a role of `STATED`."""
    own = {plain(name): name for name in rows.own}
    name = next((own[known] for known in STATED[role] if known in own), None)
    return None if name is None else (name, rows.own[name])


def by_factor(rows: PriceRows, notes: Notes) -> PriceRows | None:
    """The rows, adjusted by their column of factors; None if they have none.

    Vendors give a factor for each event or a cumulative one, to multiply or to divide by, and some
    have applied it already. The moves on the days on which it changes tell which.
    """
    if not (found := stated(rows, "factor")) or (found[1] < 0).any():
        return None
    name, logs = found[0], pd.Series(np.log(np.where(found[1] > 0, found[1], np.nan)))
    events = logs.fillna(0) != 0
    # A cumulative factor stays as it is between events, but for the noise of its computation.
    large = logs.abs() > NOISE
    steady = 2 * (large & (logs.diff().abs() < NOISE)).sum() > large.sum()
    each_event = not (steady or (events & (logs == logs.shift())).any())
    steps = (logs if each_event else logs.ffill().diff()).fillna(0).to_numpy(copy=True)
    steps[0], moves = 0, np.nan_to_num(np.log(rows["close"] / previous(rows["close"])))
    steps[np.abs(steps) < 1e-6] = 0  # The rounding of single precision.
    if (np.abs(steps) > NOISE).mean() > 0.5:  # It is a signal that goes by such a name.
        notes.add(f"Column {quoted(name)} changes on most days, so it adjusts nothing.")
        return None
    if not (size := steps @ steps):
        return rows
    fit, error = -(moves @ steps) / size, 1.5 * np.median(np.abs(moves)) / np.sqrt(size)
    # Steps as small as dividends are lost among the moves. They raise the later prices.
    sign = np.sign(steps.sum())
    sign = np.clip(np.round(fit), -1, 1) if abs(fit - sign) > 2.5 * error else sign
    if not sign:
        notes.add(f"The prices are adjusted by column {quoted(name)} already.")
        return replace(rows, adjusted=True)
    notes.add(f"Prices are adjusted by the factors in column {quoted(name)}.")
    return rows.scaled(np.exp(sign * np.cumsum(steps)))


def by_returns(rows: PriceRows, written: np.ndarray, notes: Notes) -> PriceRows | None:
    """The rows, with each move as their column of returns has it; None if they have none.

    The column counts only if it mostly agrees with the closes, as fractions, percent or logs. A
    difference that the rounding of the closes as `written` or of the returns explains is ignored.
    """
    if not (found := stated(rows, "return")):
        return None
    name, values = found
    moves = np.log(rows["close"] / previous(rows["close"]))
    if not (both := ~np.isnan(moves + values)).any():
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        forms = [(np.log1p(values), 1.0), (np.log1p(values / 100), 0.01), (values, 1.0)]
    misses = [np.where(np.isfinite(said), said - moves, np.nan) for said, _ in forms]
    # Below the median, since a dividend may come with half of a file's monthly returns.
    typical = [np.quantile(np.abs(np.nan_to_num(miss[both], nan=1)), 0.4) for miss in misses]
    best = int(np.argmin(typical))
    slack = rounding(written) / written
    slack = 0.6 * (slack + previous(slack) + forms[best][1] * rounding(values) / np.exp(moves))
    if typical[best] > max(np.median(slack[both]), 0.25 * np.median(np.abs(moves[both]))):
        notes.add(
            f"Column {quoted(name)} does not hold these closes' returns, and adjusts nothing."
        )
        return None
    differs = np.abs(misses[best]) > slack
    text = f"Prices are adjusted to the returns in column {quoted(name)}, which differ in {{}}."
    notes.about(rows.wall[differs], text)
    return rows.scaled(np.exp(np.cumsum(np.where(differs, misses[best], 0))))


def delisting(rows: PriceRows) -> tuple[np.datetime64, float] | None:
    """The day of the last delisting return, and what it leaves of a holding."""
    _, values = stated(rows, "delisting") or ("", np.empty(0))
    # CRSP writes -55 and the like for one that is unknown.
    if not len(known := np.flatnonzero(values >= -1)):
        return None
    return rows.wall[known[-1]], max(1 + float(values[known[-1]]), NEAR_TOTAL_LOSS)


def with_last_price(rows: PriceRows, day: np.datetime64, left: float, notes: Notes) -> PriceRows:
    """The rows, ending on `day` with the price that a holder got at the delisting."""
    if day < rows.wall[-1]:
        return rows
    if day > rows.wall[-1]:
        rows = rows.take(np.r_[: len(rows), -1])
        rows.wall[-1] = rows.order[-1] = day
        for name, column in (*rows.values.items(), *rows.own.items()):
            column[-1] = column[-1] if name == "close" else np.nan
    last = np.arange(len(rows)) == len(rows) - 1
    close = np.where(last, left * rows["close"], rows["close"])
    notes.about(rows.wall[last], "The close includes the delisting return in {}.")
    return rows.with_values(
        close=close,
        high=np.where(last, np.maximum(rows["high"], close), rows["high"]),
        low=np.where(last, np.minimum(rows["low"], close), rows["low"]),
    )
