"""Finds prices that were scaled by their whole history, as some published data sets are."""

from collections.abc import Collection

import numpy as np
import pandas as pd

LEVELS_HOLD_FUTURE = (
    "The prices seem to be divided by their own maximum, mean or last value, so their levels hold "
    "the future. Returns are not affected. A run that reads levels gets no verdict: use the prices "
    "as they were quoted."
)
SHORTEST = 20  # Fewer bars may have a round maximum by chance.


def scaled_with_hindsight(tables: Collection[pd.DataFrame]) -> list[str]:
    """The warning, if most instruments' maximum, mean or last close is 1 or 100.

    A first close of that size is harmless, even where it is the maximum too.
    """
    figures = []
    for bars in tables:
        close = bars["close"].to_numpy()
        top = np.fmax.reduce(bars["high"].to_numpy()) if "high" in bars else np.nan
        # A quoted price may well peak or end at a round number, but then it is in whole cents.
        if len(close) >= SHORTEST and (len(tables) > 2 or (close.round(2) != close).mean() > 0.8):
            figures.append([close[0], close.max(), top, close.mean(), close[-1]])
    for unit in (1, 100) if figures else ():
        first, *others = np.isclose(np.transpose(figures), unit, rtol=2e-5, atol=0)
        shares = np.mean(others & ~first, axis=1)
        # Cut to a span, only some keep their maximum, but none is above it.
        capped = np.nanmax(np.array(figures)[:, 1]) <= unit * (1 + 2e-5)
        if shares.max() > 0.5 or (capped and shares[:2].max() > 0.1):
            return [LEVELS_HOLD_FUTURE]
    return []
