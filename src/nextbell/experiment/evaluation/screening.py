"""Each feature on its own against the coming returns, with no model."""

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
LIKENESS_EVERY = 5  # Dates.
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
    """
    closes, single = rows.universe.table("close"), rows.universe.single
    outcomes = [rows.pick(closes.shift(-delay - h) / closes.shift(-delay) - 1) for h in horizons]
    names, days, instruments = _names(features(rows.numbers[:1])), rows.days, rows.instruments
    dates, edges = np.unique(days, return_index=True)
    groups = np.split(np.arange(len(rows)), [] if single else edges[1:])
    daily = np.full((len(horizons), 2, len(names), len(dates)), np.nan)  # IC, and rank IC.
    # Sums and counts of each quantile's return, and last of the spread.
    earned = np.zeros((len(horizons), 2, len(names), QUANTILES + 1))
    confirming: list[np.ndarray | None] = [None] * len(horizons)
    known, (entered, held) = np.zeros(len(names)), np.zeros((2, len(names)))
    top, alike = np.zeros((len(names), closes.shape[1]), bool), np.zeros((len(names), len(names)))
    for i, at in enumerate(track(groups, "Dates")):
        values = features(rows.numbers[at]).values.T
        values = np.where(np.isfinite(values), values, np.nan)
        ranks, place = row_ranks(values), slice(None) if single else slice(i, i + 1)
        trailing = _trailing_ranks(values) if single else values
        known += np.isfinite(values).sum(axis=1)
        for h, outcome in enumerate(outcomes):
            products, sums = _against(values, ranks, outcome[at], relative=not single)
            daily[h, :, :, place] = products if single else _mean(products)[..., None]
            earned[h] += sums
            if single:
                confirming[h] = _products(trailing, outcome[at])
        best = _quantiles(ranks) == QUANTILES - 1
        before = np.roll(best, 1, axis=1) if single else top[:, instruments[at]]
        counted = best.any(axis=1) & (single or top.any(axis=1))
        entered += counted * (best & ~before).sum(axis=1) / best.sum(axis=1).clip(1)
        held += counted
        top[:], top[:, instruments[at]] = False, best
        if i % LIKENESS_EVERY == 0:
            scores = np.nan_to_num(_scores(ranks))
            alike += scores @ scores.T

    sizes = np.sqrt(np.diag(alike))
    likeness = pd.DataFrame(_ratio(alike, np.outer(sizes, sizes)), names, names)
    others = np.nan_to_num(likeness.to_numpy() * (1 - np.eye(len(names))))
    nearest = np.abs(others).argmax(axis=1)
    closest = others[np.arange(len(names)), nearest]
    own = {
        "coverage": known / len(rows),
        "turnover": _ratio(entered, held),
        "most_like": np.where(closest != 0, np.array(names)[nearest], ""),
        "likeness": np.where(closest != 0, closest, np.nan),
    }
    years = rows.universe.dates[dates].year
    table = pd.concat(
        _horizon(names, bars, daily[h], confirming[h], _ratio(*earned[h]), years, own)
        for h, bars in enumerate(horizons)
    )
    table.insert(6, "p_corrected", holm(table["p_value"].to_numpy()))
    return Screen(table.sort_values("p_value", kind="stable", ignore_index=True), likeness)


def _against(
    values: np.ndarray, ranks: np.ndarray, outcome: np.ndarray, relative: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(2, factors, samples) products of scores and of ranks; and each quantile's mean return.

    Each factor meets the outcomes on the samples that have both. The second array is (2, factors,
    quantiles + 1): the mean, less that of all if `relative`, and 1 where there is one. Its last
    column is the spread.
    """
    if np.isnan(outcome).any():
        values = np.where(np.isnan(outcome), np.nan, values)
        ranks = row_ranks(values)
    missing = np.isnan(values)
    outcomes = np.where(missing, np.nan, outcome)
    order = np.repeat(row_ranks(outcome[None]), len(values), axis=0)
    if (gappy := (missing != np.isnan(outcome)).any(axis=1)).any():
        order[gappy] = row_ranks(outcomes[gappy])
    pairs = (values.astype(float), outcomes), (ranks, order)
    products = np.array([_scores(x) * _scores(y) for x, y in pairs])
    cells = (_quantiles(ranks) + QUANTILES * np.arange(len(values))[:, None])[~missing].astype(int)
    returns = (outcomes - relative * _mean(outcomes)[:, None])[~missing]
    counts, sums = (np.bincount(cells, w, QUANTILES * len(values)) for w in (None, returns))
    means = _ratio(sums, counts).reshape(len(values), QUANTILES)
    means = np.column_stack([means, _spread(means)])
    return products, np.array([np.nan_to_num(means), np.isfinite(means)])


def _products(trailing: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """(factors, dates): trailing ranks times the outcome's ranks, both as standard scores."""
    unknown = np.isnan(trailing) | np.isnan(outcome)
    outcome_ranks = row_ranks(np.where(unknown, np.nan, outcome))
    return np.asarray(_scores(np.where(unknown, np.nan, trailing)) * _scores(outcome_ranks))


def _spread(means: np.ndarray) -> np.ndarray:
    """Of (factors, quantiles) returns, the highest quantile that has one less the lowest.

    Equal values share a quantile, so a flag fills only two. NaN where only one is filled.
    """
    filled = np.isfinite(means)
    factors = np.arange(len(means))
    lowest = filled.argmax(axis=1)
    highest = QUANTILES - 1 - filled[:, ::-1].argmax(axis=1)
    return np.where(
        filled.sum(axis=1) > 1, means[factors, highest] - means[factors, lowest], np.nan
    )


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


def _horizon(
    names: list[str],
    bars: int,
    daily: np.ndarray,
    confirming: np.ndarray | None,
    returns: np.ndarray,
    years: pd.Index,
    own: dict[str, np.ndarray],
) -> pd.DataFrame:
    ic, rank_ic = means = _mean(daily)
    spread = np.sqrt(_mean((daily[1] - rank_ic[:, None]) ** 2))
    p_values = _p_values(daily[1], bars)
    if confirming is not None:
        same_sign = rank_ic * _mean(confirming) > 0
        p_values = np.where(same_sign, np.maximum(p_values, _p_values(confirming, bars)), 1)
    columns = {"factor": names, "horizon": bars, "ic": ic, "rank_ic": means[1]}
    columns |= {
        "rank_icir": _ratio(rank_ic, spread),
        "p_value": p_values,
        **dict(zip(RETURNS, returns.T[:QUANTILES], strict=True)),
        "spread": returns[:, QUANTILES],
        **own,
    }
    for key, series in zip(("ic", "rank_ic"), daily, strict=True):
        columns |= {f"{key}_{year}": _mean(series[:, years == year]) for year in years.unique()}
    return pd.DataFrame(columns)


def _p_values(daily: np.ndarray, horizon: int) -> np.ndarray:
    """For each row of (factors, dates)."""
    return np.array([_p_value(series[np.isfinite(series)], horizon) for series in daily])


def _p_value(series: np.ndarray, horizon: int) -> float:
    """Two-sided, for a mean of 0."""
    if np.isnan(error := standard_error(series, horizon)):
        return float(len(series) <= 2 * horizon or abs(series.mean()) < 1 - 1e-9)
    return float(2 * stdtr(degrees_of_freedom(len(series), horizon), -abs(series.mean()) / error))


def _names(frame: Frame) -> list[str]:
    """With its block before each name that two blocks have."""
    twice = pd.Index(frame.names).duplicated(keep=False)
    return [
        f"{b}.{name}" if two else name for (b, name), two in zip(frame.columns, twice, strict=True)
    ]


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
    known = np.isfinite(values)
    return _ratio(np.sum(values, axis=-1, where=known), known.sum(axis=-1))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(above / np.where(below > 0, below, np.nan))
