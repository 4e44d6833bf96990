"""The level of prices that a formula sees: on each day, that of the day's quote.

A formula reads a stock's history as a vendor would have served it on the day: `$close` is the
quote, and earlier bars are adjusted for the splits and dividends up to then, and for no later one.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from nextbell.data.histories import History
from nextbell.data.universe import Universe

# Adjusted prices are rounded, which moves their ratio to the quotes a little on every bar. A step
# of `SPLIT` counts at once, and one of `DIVIDEND` if the level has stood for `SETTLED` bars.
SPLIT, DIVIDEND, SETTLED = 0.02, 2e-4, 10


def at_quoted_levels(
    universe: Universe, histories: Sequence[History], lookback: int | None
) -> list[History]:
    """`histories`, cut at each split or dividend into pieces that each have one scale.

    A piece begins `lookback` bars early, or with None where its history does. It has no sample
    on those bars, which belong to the pieces before it.
    """
    if universe.is_as_quoted or not universe.quoted_levels:
        return list(histories)
    volume_ratios = universe.once("volume ratios", lambda: _volume_ratios(universe))
    pieces = []
    for history in histories:
        days = universe.bar_days[history.instrument]
        ratios = universe.quote_ratios[days, history.instrument]
        if lookback == 0:  # Without a window, each bar has a level of its own.
            volumes = volume_ratios[history.days, history.instrument]
            pieces.append(history._replace(price_scale=ratios[history.bars], volume_scale=volumes))
            continue
        for start, stop in pairwise([*_level_starts(ratios), len(days)]):
            own = slice(max(start, history.bars.start), min(stop, history.bars.stop))
            if own.start < own.stop:
                scales = {
                    "price_scale": ratios[start],
                    "volume_scale": volume_ratios[days[start], history.instrument],
                }
                pieces.append(_piece(history, own, lookback)._replace(**scales))
    return pieces


def _volume_ratios(universe: Universe) -> np.ndarray:
    """(days, instruments): the volume as it was traded, over that of the bars."""
    ratios = universe.traded_volumes() / universe.table("volume")
    return np.asarray(pd.DataFrame(ratios).ffill().fillna(1.0))


def _level_starts(ratios: np.ndarray) -> Iterator[int]:
    """The first of a stock's bars, and each on which its ratio to the quotes takes a step."""
    logs, start = np.log(ratios), 0
    while True:
        yield start
        drift = np.abs(logs[start:] - logs[start])
        least = np.where(np.arange(len(drift)) < SETTLED, SPLIT, DIVIDEND)
        if not (stepped := drift > least).any():
            return
        start += int(stepped.argmax())


def _piece(history: History, own: slice, lookback: int | None) -> History:
    """The bars `own` of a history, after those that their windows read."""
    offset = history.bars.start
    first = offset if lookback is None else max(offset, own.start - lookback)
    within = slice(first - offset, own.stop - offset)
    samples = history.samples[within].copy()
    samples[: own.start - first] = -1
    return History(history.instrument, slice(first, own.stop), history.days[within], samples)
