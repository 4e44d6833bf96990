"""Which stocks' newer bars can be cleaned without their whole history.

A live forecast needs only the bars that follow the run's. Some rules of the cleaning go by all of
a stock's rows, though. So the run's last bars are read again with the new ones, and a stock for
which they do not come out as the run has them is read whole.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from nextbell.data.market import Market, columns_of
from nextbell.data.quotes import scale_between
from nextbell.data.readers.prices.price_file import AllPrices, PriceFile
from nextbell.data.universe import Universe

OVERLAP = 250  # The run's last dates, which are read again.
LEAST = 80  # Of a stock's own bars among them. A jump is judged by the 60 before it.
ROUNDING = 1e-3  # By which a vendor's newer adjustment of the same bars may differ.


def needing_history(recent: AllPrices, known: Universe, since: pd.Timestamp) -> list[str]:
    """The tickers that must be read whole, beside `recent`, which was read from `since` on."""
    spelling = known.matching(recent.files)
    doubtful = [
        ticker
        for ticker, file in recent.files.items()
        if ticker not in spelling or not _continues(known.markets[spelling[ticker]], file, since)
    ]
    # A member that has had no bar since is in the universe only by its earlier ones.
    members = set(compress(known.tickers, known.members[-1])) - set(spelling.values())
    halted = [ticker for ticker in ended_before(known, since) if ticker in members]
    return [*doubtful, *halted, *recent.left_out]


def ended_before(known: Universe, since: pd.Timestamp) -> list[str]:
    """The run's tickers that have bars, but none from `since` on."""
    return [t for t, market in known.markets.items() if len(market) and market.dates[-1] < since]


def not_expected(known: Universe) -> list[str]:
    """The run's tickers that a file of the latest bars may lack: those that have left or halted."""
    expected = known.members[-1] & (known.grid[-1] >= 0)
    return list(compress(known.tickers, ~expected))


def without_stray_bars(file: PriceFile, known: Universe) -> PriceFile:
    """Without the bars on earlier dates that the run left off its clock."""
    dates = file.bars.index
    kept = dates.isin(known.dates) | (dates > known.dates[-1])
    if kept.all() or not kept.any():
        return file
    return replace(file, bars=file.bars[kept])


def _continues(old: Market, new: PriceFile, since: pd.Timestamp) -> bool:
    """Whether `new` repeats the bars of `old` from `since` on, and adjusts none of its own."""
    first = old.dates.searchsorted(since)
    shared = len(old) - first
    if shared < 3 or (first and shared < LEAST and len(new.bars) > shared):
        return False
    if not np.array_equal(old.dates.values[first:], new.bars.index.values[:shared]):
        return False
    earlier = old.bars.iloc[first:-1]  # The last may have been unfinished.
    scale = scale_between(earlier, new.bars)
    if scale is None or _adjusts_from(new, shared - 1):
        return False
    before = columns_of(earlier)
    after = columns_of(new.bars)
    for name, ratio in {"close": scale.prices, "volume": scale.volume}.items():
        if name in before and name in after:
            again = ratio * after[name][: shared - 1]
            if (np.abs(again / before[name] - 1) > ROUNDING).any():
                return False
    return True


def _adjusts_from(file: PriceFile, position: int) -> bool:
    """Whether a split or a dividend was undone after the bar at `position`.

    Which way a column of ratios goes is told by all the events of a history.
    """
    if file.plain_close is None:
        return False
    ratios = columns_of(file.bars)["close"][position:] / file.plain_close.to_numpy()[position:]
    return bool(np.ptp(ratios) > 1e-6 * ratios[0])
