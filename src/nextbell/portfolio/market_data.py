"""A universe's prices, volumes and attributes, as the tables that trading reads."""

from functools import cached_property

import numpy as np
import pandas as pd

from nextbell.data import calendars
from nextbell.data.universe import Universe

VOLUME_BARS = 20
VOLATILITY_BARS = 60

# Which opens are real. A gap is measured in usual moves, and a fund's are about 0.5.
RECENT_BARS = 60  # Over which the usual move and the share of stale opens are measured.
STALE_GAP = 0.03  # At most a third of the recent gaps may be smaller.
SMALL_GAP = 0.15  # At most two thirds may be, since rounding an adjusted close could make them.
LAG_BARS = 500
LAG_LIMIT = 0.125  # Between a fund's correlation, about 0, and a lagging index's, about 0.28.


class MarketData:
    """What a backtest knows of the market, as tables of the shape (days, instruments).

    A *day* is a position in `dates`, also where the bars are shorter or longer than a day. No
    day's values depend on a later day. Each table is worked out when it is first read.

    Args:
        universe: The instruments, with their whole history.
        untraded: A ticker that is there only as a benchmark, and so is never a member.
        excluded: Where the user will not hold an instrument; None for nowhere.

    Attributes:
        dates: (days,), the date of each bar.
        tickers: (instruments,), in the order of the tables' columns.
        closes: The adjusted closes; NaN without a bar.
        last_closes: The latest of them on each day; NaN before the first bar.
        trading: Whether there is a bar.
        members: Whether an order that opens or enlarges a position may be filled.
        excluded: As given. It is known only at the close, so it bars orders, and never their fills.
        eligible: Whether such an order may be placed: the members that are not excluded.
    """

    def __init__(
        self, universe: Universe, untraded: str | None = None, excluded: np.ndarray | None = None
    ) -> None:
        self.universe = universe
        self.dates = universe.dates
        self.tickers = pd.Index(universe.tickers)
        self.closes = universe.table("close").to_numpy()
        self.last_closes = filled_forward(self.closes)
        self.trading = np.isfinite(self.closes)
        self.members = universe.members & (self.tickers != untraded)
        self.excluded = np.zeros_like(self.members) if excluded is None else excluded
        self.eligible = self.members & ~self.excluded
        self._attributes: dict[str, np.ndarray | None] = {}

    def attribute(self, name: str) -> np.ndarray | None:
        """An attribute as it was known on each day; None if the data has none of that name."""
        if name not in self._attributes:
            table = self.universe.attribute(name)
            self._attributes[name] = None if table is None else table.to_numpy()
        return self._attributes[name]

    @cached_property
    def bars_per_year(self) -> float:
        """Counted in the first year of the dates, so that no later date can change it."""
        first_year = self.dates.searchsorted(self.dates[0] + 365 * calendars.DAY)
        return calendars.bars_per_year(self.dates[: max(first_year, 2)])

    @cached_property
    def years_passed(self) -> np.ndarray:
        """(days,): the time since the bar before, in years; 0 for the first."""
        passed = self.dates[1:] - self.dates[:-1]
        return np.append(0, passed / pd.Timedelta(days=365.25))

    @cached_property
    def first_of_date(self) -> np.ndarray:
        """(days,): the first day of each one's calendar date. Daily bars are their own."""
        return np.asarray(self.dates.searchsorted(self.dates.normalize()))

    @cached_property
    def latest_bars(self) -> np.ndarray:
        """The day of each instrument's last bar up to each day; -1 before its first."""
        days = np.arange(len(self.dates), dtype=np.int32)[:, None]
        return np.maximum.accumulate(np.where(self.trading, days, np.int32(-1)))

    @cached_property
    def opens(self) -> np.ndarray:
        """The adjusted opens; NaN where there is none that could have been had."""
        opens, low, high = (self.universe.table(key).to_numpy() for key in ("open", "low", "high"))
        never_traded = (opens < low / 1.0001) | (opens > high * 1.0001)
        return np.where(real_opens(opens, self.closes) & ~never_traded, opens, np.nan)

    @cached_property
    def returns(self) -> np.ndarray:
        """The simple returns from the last close before; NaN without a bar."""
        return np.asarray(self.closes / lagged(self.last_closes) - 1)

    @cached_property
    def volatility(self) -> np.ndarray:
        """The standard deviation of the last `VOLATILITY_BARS` days' returns."""
        deviations = pd.DataFrame(self.returns).rolling(VOLATILITY_BARS, min_periods=2).std()
        return np.asarray(deviations.ffill().fillna(0))

    @cached_property
    def ratios(self) -> np.ndarray:
        """What adjusted prices are multiplied by to give those quoted on the day."""
        return np.ascontiguousarray(self.universe.quote_ratios)

    @cached_property
    def quotes(self) -> np.ndarray:
        """The last close as it was quoted; NaN before the first bar."""
        return np.asarray(self.last_closes * self.ratios)

    @cached_property
    def volumes(self) -> np.ndarray:
        """In the day's own shares. NaN where the data has none, as an index has only zeros."""
        volumes = self.universe.traded_volumes()
        return np.where(np.maximum.accumulate(volumes > 0), volumes, np.nan)

    @cached_property
    def usual_volumes(self) -> np.ndarray:
        """The mean volume of the last `VOLUME_BARS` days, in the day's own shares."""
        adjusted = pd.DataFrame(self.volumes * self.ratios).rolling(VOLUME_BARS, min_periods=1)
        return np.asarray(adjusted.mean().ffill()) / self.ratios


def filled_forward(table: np.ndarray) -> np.ndarray:
    """A table by day, with each NaN replaced by the last value before it."""
    return np.ascontiguousarray(pd.DataFrame(table).ffill())


def lagged(table: np.ndarray) -> np.ndarray:
    """A table by day, with each day's values replaced by the day before's, and the first by NaN."""
    return np.concatenate([np.full_like(table[:1], np.nan), table[:-1]])


def real_opens(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """Where an open is a price that could have been had, judged by it and the bars before it.

    A *stale* open repeats the last close. A *lagging* open, as of an index whose stocks have not
    all traded yet, holds only part of the night's move, so that its gap foretells the rest of the
    day. An open counts as real if it is not stale, few recent ones were, recent gaps are
    of a real size, and both the last `LAG_BARS` bars and the whole past put that correlation below
    `LAG_LIMIT` by a standard error.

    Args:
        opens: (days, instruments), NaN where there is none.
        closes: The same for the closes.

    Returns:
        Flags of the same shape.
    """
    real = np.zeros(opens.shape, dtype=bool)
    for first in range(0, opens.shape[1], 64):  # Blocks keep the temporary arrays small.
        block = slice(first, first + 64)
        with np.errstate(divide="ignore", invalid="ignore"):
            real[1:, block] = _real_after_first(np.log(opens[:, block]), np.log(closes[:, block]))
    return real


def _real_after_first(log_opens: np.ndarray, log_closes: np.ndarray) -> np.ndarray:
    gap = log_opens[1:] - log_closes[:-1]
    rest = log_closes[1:] - log_opens[1:]
    known = np.isfinite(gap + rest)
    count = _sum_before(known, RECENT_BARS)
    usual_move = _sum_before(np.where(known, np.abs(gap + rest), 0), RECENT_BARS) / count

    fresh = np.abs(gap) > STALE_GAP * usual_move
    sizeable = np.abs(gap) > SMALL_GAP * usual_move
    mostly_fresh = _sum_before(known & fresh, RECENT_BARS) > count * 2 / 3
    often_sizeable = _sum_before(known & sizeable, RECENT_BARS) > count / 3
    prompt = _not_lagging(gap / usual_move, rest / usual_move, fresh & known)
    return np.asarray(fresh & mostly_fresh & often_sizeable & prompt)


def _not_lagging(gap: np.ndarray, rest: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Where the earlier gaps did not foretell the rest of their days. Both are in usual moves."""
    # Clipped, so that no crash decides the correlation alone.
    gap = np.where(counted, np.clip(gap, -3, 3), 0)
    rest = np.where(counted, np.clip(rest, -3, 3), 0)
    terms = (gap * rest, gap**2, rest**2, counted)
    prompt = np.ones(gap.shape, dtype=bool)
    for bars in (LAG_BARS, len(gap)):
        products, gap_squares, rest_squares, count = (_sum_before(term, bars) for term in terms)
        correlation = products / np.sqrt(gap_squares * rest_squares)
        prompt &= (correlation + count**-0.5 < LAG_LIMIT) & (count >= RECENT_BARS)
    return prompt


def _sum_before(values: np.ndarray, bars: int) -> np.ndarray:
    """For each day, the sum over the `bars` days before it."""
    total = np.zeros(values.shape)
    np.cumsum(values[:-1], axis=0, out=total[1:])
    total[bars:] = total[bars:] - total[:-bars]
    return total
