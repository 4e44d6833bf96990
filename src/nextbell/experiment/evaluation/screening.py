"""Screening: each factor on its own against the coming returns, with no model.

A *factor* is a feature that ranks stocks. Its IC is its correlation with the coming return, and its
rank IC the same for their ranks. Factors are compared within a *group* of samples: the stocks of
one date, or all the dates of a lone instrument.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nextbell.core.frame import Frame
from nextbell.core.progress import track
from nextbell.core.rounding import TOLERANCE
from nextbell.data.rows import Rows
from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.numerics.kernels import rolling
from nextbell.numerics.kernels.ranks import row_ranks
from nextbell.numerics.stats.comparison import degrees_of_freedom, holm, standard_error

QUANTILES = 5
FEWEST = 5  # Values that a correlation needs.
CORRELATE_EVERY = 5  # Dates. The factors' correlations with each other need no more.
LONGEST_MEMORY = 250  # Dates among which one instrument's factor is ranked for its test.
RETURNS = [f"return_q{i + 1}" for i in range(QUANTILES)]


@dataclass(frozen=True)
class Screen:
    """What the factors showed.

    Attributes:
        table: The rows of factors.csv, the most significant first.
        likeness: The mean rank correlation of each pair of factors.
    """

    table: pd.DataFrame
    likeness: pd.DataFrame

    @property
    def found(self) -> list[str]:
        """The factors whose rank IC differs from 0 at some horizon, allowing for all the tests."""
        return list(self.table["factor"][self.table["p_corrected"] < LEVEL].unique())


def screen(
    rows: Rows, features: Callable[[np.ndarray], Frame], horizons: Sequence[int], delay: int
) -> Screen:
    """Correlate each feature with the return from `delay` closes ahead, over each horizon.

    Many stocks are compared within each date, and the dates are averaged. One instrument's dates
    are compared with each other, and its factor must pass the test on `_trailing_ranks` too.

    Args:
        rows: The samples to screen on.
        features: Gives the factors of any samples, by their numbers.
        horizons: How many bars each return spans.
        delay: How many closes after its sample a return starts.
    """
    single = rows.universe.single
    closes = rows.universe.table("close")
    names = _names(features(rows.numbers[:1]))
    days, starts = np.unique(rows.days, return_index=True)
    groups = np.split(np.arange(len(rows)), [] if single else starts[1:])

    profile = _Profile(names, closes.shape[1])
    records = []
    for bars in horizons:
        returns = rows.pick(closes.shift(-delay - bars) / closes.shift(-delay) - 1)
        records.append(_Record(bars, returns, len(names), len(days)))

    for number, group in enumerate(track(groups, "Dates")):
        values = features(rows.numbers[group]).values.T
        values = np.where(np.isfinite(values), values, np.nan)
        ranks = row_ranks(values)
        profile.add(values, ranks, correlate=number % CORRELATE_EVERY == 0)
        if single:
            trailing = _trailing_ranks(values)
            profile.add_turnover_over_time(ranks)
            for record in records:
                record.add_history(values, ranks, trailing)
        else:
            profile.add_turnover_of_date(ranks, rows[group].instruments)
            for record in records:
                record.add_date(number, group, values, ranks)

    years = rows.universe.dates[days].year
    profile_columns = profile.columns(len(rows))
    table = pd.concat(record.table(names, years, profile_columns) for record in records)
    table.insert(6, "p_corrected", holm(table["p_value"].to_numpy()))
    table = table.sort_values("p_value", kind="stable", ignore_index=True)
    return Screen(table, profile.correlations())


class _Profile:
    """Adds up what needs no returns: each factor's coverage, turnover and nearest neighbour.

    Its methods take a group's `values` and `ranks`, each (factors, samples).
    """

    def __init__(self, names: list[str], instruments: int) -> None:
        self.names = names
        self.known = np.zeros(len(names))  # Samples with a value.
        self.entered = np.zeros(len(names))  # The summed share of the top quantile that was new.
        self.compared = np.zeros(len(names))  # The groups in that sum.
        self.last_top = np.zeros((len(names), instruments), bool)
        self.products = np.zeros((len(names), len(names)))

    def add(self, values: np.ndarray, ranks: np.ndarray, correlate: bool) -> None:
        self.known += np.isfinite(values).sum(axis=1)
        if correlate:
            scores = np.nan_to_num(_scores(ranks))
            self.products += scores @ scores.T

    def add_turnover_over_time(self, ranks: np.ndarray) -> None:
        top = _quantiles(ranks) == QUANTILES - 1
        self._add_turnover(top, np.roll(top, 1, axis=1), top.any(axis=1))

    def add_turnover_of_date(self, ranks: np.ndarray, instruments: np.ndarray) -> None:
        top = _quantiles(ranks) == QUANTILES - 1
        counted = top.any(axis=1) & self.last_top.any(axis=1)
        self._add_turnover(top, self.last_top[:, instruments], counted)
        self.last_top[:] = False
        self.last_top[:, instruments] = top

    def _add_turnover(self, top: np.ndarray, before: np.ndarray, counted: np.ndarray) -> None:
        self.entered += counted * (top & ~before).sum(axis=1) / top.sum(axis=1).clip(1)
        self.compared += counted

    def correlations(self) -> pd.DataFrame:
        sizes = np.sqrt(np.diag(self.products))
        return pd.DataFrame(_ratio(self.products, np.outer(sizes, sizes)), self.names, self.names)

    def columns(self, samples: int) -> dict[str, np.ndarray]:
        factors = len(self.names)
        with_others = np.nan_to_num(self.correlations().to_numpy() * (1 - np.eye(factors)))
        nearest = np.abs(with_others).argmax(axis=1)
        correlation = with_others[np.arange(factors), nearest]
        return {
            "coverage": self.known / samples,
            "turnover": _ratio(self.entered, self.compared),
            "most_like": np.where(correlation != 0, np.array(self.names)[nearest], ""),
            "likeness": np.where(correlation != 0, correlation, np.nan),
        }


class _Record:
    """Adds up how each factor did against the returns over one horizon.

    Attributes:
        horizon: In bars.
        returns: (samples,): the coming return of each.
        daily: (2, factors, dates): each date's IC, and its rank IC.
        trailing: (factors, dates): a lone instrument's rank IC on `_trailing_ranks`.
        earned: (factors, quantiles + 1): the sum over groups of each quantile's mean return, and
            last of the spread.
        counts: The number of groups in each of those sums.
    """

    def __init__(self, horizon: int, returns: np.ndarray, factors: int, dates: int) -> None:
        self.horizon = horizon
        self.returns = returns
        self.daily = np.full((2, factors, dates), np.nan)
        self.trailing: np.ndarray | None = None
        self.earned = np.zeros((factors, QUANTILES + 1))
        self.counts = np.zeros((factors, QUANTILES + 1))

    def add_date(self, date: int, group: np.ndarray, values: np.ndarray, ranks: np.ndarray) -> None:
        products, earned = _against(values, ranks, self.returns[group], excess=True)
        self.daily[:, :, date] = _mean(products)
        self._earn(earned)

    def add_history(self, values: np.ndarray, ranks: np.ndarray, trailing: np.ndarray) -> None:
        products, earned = _against(values, ranks, self.returns, excess=False)
        self.daily[:] = products
        self._earn(earned)
        unknown = np.isnan(trailing) | np.isnan(self.returns)
        return_ranks = row_ranks(np.where(unknown, np.nan, self.returns))
        self.trailing = _scores(np.where(unknown, np.nan, trailing)) * _scores(return_ranks)

    def _earn(self, earned: np.ndarray) -> None:
        self.earned += np.nan_to_num(earned)
        self.counts += np.isfinite(earned)

    def table(
        self, names: list[str], years: pd.Index, profile: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        """This horizon's rows of factors.csv, but for the corrected p-value."""
        ic, rank_ic = _mean(self.daily)
        deviation = np.sqrt(_mean((self.daily[1] - rank_ic[:, None]) ** 2))
        p_values = _p_values(self.daily[1], self.horizon)
        if self.trailing is not None:
            same_sign = rank_ic * _mean(self.trailing) > 0
            larger = np.maximum(p_values, _p_values(self.trailing, self.horizon))
            p_values = np.where(same_sign, larger, 1)
        returns = _ratio(self.earned, self.counts)
        columns = {
            "factor": names,
            "horizon": self.horizon,
            "ic": ic,
            "rank_ic": rank_ic,
            "rank_icir": _ratio(rank_ic, deviation),
            "p_value": p_values,
            **dict(zip(RETURNS, returns.T[:QUANTILES], strict=True)),
            "spread": returns[:, QUANTILES],
            **profile,
        }
        for key, daily in zip(("ic", "rank_ic"), self.daily, strict=True):
            for year in years.unique():
                columns[f"{key}_{year}"] = _mean(daily[:, years == year])
        return pd.DataFrame(columns)


def _against(
    values: np.ndarray, ranks: np.ndarray, returns: np.ndarray, excess: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Set each factor against the returns of one group, on the samples that have both.

    Args:
        values: (factors, samples).
        ranks: Of those values, within each factor.
        returns: (samples,).
        excess: Whether a quantile's return is taken less that of the whole group.

    Returns:
        (2, factors, samples) products of standard scores, whose means are the IC and the rank IC;
        and (factors, quantiles + 1) mean returns by quantile, with their spread last.
    """
    if np.isnan(returns).any():
        values = np.where(np.isnan(returns), np.nan, values)
        ranks = row_ranks(values)
    missing = np.isnan(values)
    outcomes = np.where(missing, np.nan, returns)
    # The returns are ranked again only for the factors that lack some of the samples.
    outcome_ranks = np.repeat(row_ranks(returns[None]), len(values), axis=0)
    gappy = (missing != np.isnan(returns)).any(axis=1)
    if gappy.any():
        outcome_ranks[gappy] = row_ranks(outcomes[gappy])
    for_ic = _scores(values.astype(float)) * _scores(outcomes)
    for_rank_ic = _scores(ranks) * _scores(outcome_ranks)
    if excess:
        outcomes = outcomes - _mean(outcomes)[:, None]
    return np.array([for_ic, for_rank_ic]), _quantile_returns(ranks, outcomes, ~missing)


def _quantile_returns(ranks: np.ndarray, outcomes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(factors, quantiles + 1): each quantile's mean outcome, and last their spread."""
    factors = len(ranks)
    cells = (_quantiles(ranks) + QUANTILES * np.arange(factors)[:, None])[known].astype(int)
    sums = np.bincount(cells, outcomes[known], QUANTILES * factors)
    counts = np.bincount(cells, minlength=QUANTILES * factors)
    means = _ratio(sums, counts).reshape(factors, QUANTILES)
    return np.column_stack([means, _spread(means)])


def _spread(means: np.ndarray) -> np.ndarray:
    """Of (factors, quantiles) returns, the highest quantile that has one less the lowest.

    Equal values share a quantile, so a flag fills only two. NaN where only one is filled.
    """
    filled = np.isfinite(means)
    factors = np.arange(len(means))
    lowest = filled.argmax(axis=1)
    highest = QUANTILES - 1 - filled[:, ::-1].argmax(axis=1)
    spread = means[factors, highest] - means[factors, lowest]
    return np.where(filled.sum(axis=1) > 1, spread, np.nan)


def _trailing_ranks(values: np.ndarray) -> np.ndarray:
    """(factors, dates): each value's rank, from 0 to 1, among the last tenth of the dates.

    A rank among all dates knows the future of a persistent factor. A price is high among them
    because it fell later, so its rank IC on a random walk is negative (Stambaugh, 1999). This rank
    was known on its day, and forgets its past soon enough for a t-test to hold its size.
    """
    factors, dates = values.shape
    window = min(max(dates // 10, FEWEST), LONGEST_MEMORY)
    series = values.astype(float).ravel()
    spans = dates * (np.arange(factors)[:, None] + [0, 1])
    counts = rolling.rolling_count(series, spans, window)
    ranks = rolling.rolling_rank(series, counts, spans, window, TOLERANCE)
    return np.reshape(ranks - 0.5 / counts.clip(1), values.shape)


def _p_values(daily: np.ndarray, horizon: int) -> np.ndarray:
    """For each row of (factors, dates), the two-sided p-value of a mean of 0."""
    return np.array([_p_value(series[np.isfinite(series)], horizon) for series in daily])


def _p_value(series: np.ndarray, horizon: int) -> float:
    error = standard_error(series, horizon)
    if np.isnan(error):
        # The series is short or constant. Only a perfect correlation on every date shows anything.
        is_perfect = len(series) > 2 * horizon and abs(series.mean()) >= 1 - 1e-9
        return float(not is_perfect)
    statistic = abs(series.mean()) / error
    return float(2 * stdtr(degrees_of_freedom(len(series), horizon), -statistic))


def _names(frame: Frame) -> list[str]:
    """With its block before each name that two blocks have."""
    counts = Counter(frame.names)
    return [f"{block}.{name}" if counts[name] > 1 else name for block, name in frame.columns]


def _quantiles(ranks: np.ndarray) -> np.ndarray:
    """From 0, with the edges that `pandas.qcut` gives. Equal values share one."""
    gaps = (np.isfinite(ranks).sum(axis=1, keepdims=True) - 1).clip(1)
    return np.asarray(np.maximum(np.ceil(QUANTILES * (ranks - 1) / gaps - 1e-9) - 1, 0))


def _scores(values: np.ndarray) -> np.ndarray:
    """Each row at mean 0 and variance 1; NaN for one that is constant or all but empty."""
    mean = _mean(values)[:, None]
    centred = values - mean
    spread = np.sqrt(_mean(centred**2))[:, None]
    usable = (spread > 1e-9 * np.abs(mean)) & (np.isfinite(values).sum(axis=1)[:, None] >= FEWEST)
    return np.asarray(centred / np.where(usable, spread, np.nan))


def _mean(values: np.ndarray) -> np.ndarray:
    """Of the finite values along the last axis; NaN where there are none."""
    known = np.isfinite(values)
    return _ratio(np.sum(values, axis=-1, where=known), known.sum(axis=-1))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where `below` is not positive."""
    return np.asarray(above / np.where(below > 0, below, np.nan))
