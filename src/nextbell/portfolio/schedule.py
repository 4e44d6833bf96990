"""When a portfolio changes, and on which day's forecasts."""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.universe import Universe

NO_FORECAST = -1
PERIOD_ENDS = {"M": "ME", "Q": "QE", "Y": "YE", "W": "W-FRI"}


def patience(horizon: int) -> int:
    """The bars that a position waits past its horizon: a month has up to 23, and not 20."""
    return horizon // 4


def wait(delay: int) -> int:
    """The bars from a forecast to its orders, which are placed at the close before their fill."""
    return max(delay, 1) - 1


def changes(
    dates: pd.DatetimeIndex, days: np.ndarray, horizon: int, rebalance: int | str
) -> dict[int, int]:
    """The days on which a portfolio changes, each with the day of its forecasts.

    At each rebalancing the latest forecast is taken, unless it has run out. Nothing is traded while
    that stays the same one. A forecast runs out after `horizon` bars, but waits a little for the
    next, unless the one before it was further away than that.

    Args:
        dates: Those of the bars, and then that of the next one.
        days: The days that have forecasts, in ascending order.
        horizon: The days for which a forecast holds.
        rebalance: The bars between rebalancings, or a frequency of the calendar.

    Returns:
        `NO_FORECAST` stands for a forecast that has run out. The last change is always that.
    """
    longest = horizon + patience(horizon)
    lives = np.where(np.diff(days, prepend=days[0]) <= longest, longest, horizon)
    lives[-1] = horizon
    rebalanced = rebalancings(dates, days[0], rebalance)
    latest = np.searchsorted(days, rebalanced, "right") - 1
    alive = rebalanced - days[latest] < lives[latest]
    forecast_days = np.where(alive, days[latest], NO_FORECAST)

    # The record ends with the data at the latest.
    rebalanced = np.append(rebalanced, len(dates) - 1)
    forecast_days = np.append(forecast_days, NO_FORECAST)
    changed = np.diff(forecast_days, prepend=NO_FORECAST) != 0
    return dict(zip(rebalanced[changed].tolist(), forecast_days[changed].tolist(), strict=True))


def with_next_date(universe: Universe) -> pd.DatetimeIndex:
    """The dates of the bars, and that of the next, since an exchange announces its holidays."""
    return universe.dates.append(universe.dates_ahead(np.array([len(universe) - 1]), 1))


def rebalancings(dates: pd.DatetimeIndex, first: int, rebalance: int | str) -> np.ndarray:
    """The days from `first` on: every so many, or the last bar up to each date of a frequency.

    `dates` are those of the bars, and then that of the next one.
    """
    if not isinstance(rebalance, str):
        return np.arange(first, len(dates) - 1, rebalance)
    dates = dates.normalize()
    marks = pd.date_range(dates[first], dates[-1] - calendars.DAY, freq=frequency(rebalance))
    return np.unique(dates.searchsorted(marks, "right") - 1)


def period(rebalance: int | str, bars_per_year: float) -> int:
    """The usual bars between rebalancings."""
    if not isinstance(rebalance, str):
        return rebalance
    in_four_years = len(pd.date_range("2001-01-01", "2004-12-31", freq=frequency(rebalance)))
    return max(round(4 * bars_per_year / max(in_four_years, 1)), 1)


def frequency(name: str) -> pd.DateOffset:
    """The frequency of pandas that `backtest.rebalance` names, which is a day or longer."""
    try:
        offset = to_offset(PERIOD_ENDS.get(name, name))
    except ValueError:
        offset = None
    monday = pd.Timestamp("2024-01-01")
    if offset is None or monday + offset < monday + calendars.DAY:
        raise UserError(
            f"backtest.rebalance={name} is neither a number of bars nor a frequency of a day or "
            "more, such as W-FRI for Fridays or ME for the ends of months."
        )
    return offset
