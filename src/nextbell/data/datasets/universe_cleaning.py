"""What is cleaned across stocks, once each stock's own bars are clean."""

import numpy as np
import pandas as pd

from nextbell.data.market import BAR_COLUMNS

USUAL_DAYS = 20  # The dates before a date that say how many stocks usually trade.

Bars = dict[str, pd.DataFrame]


def without_stray_dates(bars: Bars) -> tuple[Bars, pd.DatetimeIndex]:
    """The bars without their stray dates, and those dates.

    On such a date at most a tenth as many stocks trade as on the dates before. It is a holiday, or
    a day that the vendor missed. On the clock, it would read as a suspension of all the other
    stocks. No later date plays a part.
    """
    dates = np.concatenate([table.index.to_numpy() for table in bars.values()])
    counts = pd.Series(dates).value_counts().sort_index()
    usual = counts.rolling(USUAL_DAYS, min_periods=1).median().shift()
    stray = pd.DatetimeIndex(counts.index[10 * counts <= usual])
    if stray.empty:
        return bars, stray
    kept = {ticker: table[~table.index.isin(stray)] for ticker, table in bars.items()}
    return {ticker: table for ticker, table in kept.items() if len(table)}, stray


def with_same_columns(bars: Bars) -> Bars:
    """Give every stock each column that any has, so that all of them have the same features."""
    seen = dict.fromkeys(name for table in bars.values() for name in table.columns)
    columns = [*(n for n in BAR_COLUMNS if n in seen), *(n for n in seen if n not in BAR_COLUMNS)]
    return {
        ticker: table if list(table.columns) == columns else table.reindex(columns=columns)
        for ticker, table in bars.items()
    }
