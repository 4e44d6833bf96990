"""Tests over many configurations at once, which allow for the luck of dates and of seeds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.numerics.stats.comparison import block_length, holm, times_drawn
from nextbell.numerics.stats.seeds import Difference, SeededLoss

DRAWS = 1000
LEAST_BLOCKS = 10  # With fewer, a bootstrap says little about its tails.
RIVALS = 25  # The best configurations, which each of the others is tested against.
CHANGE = ["change", "low", "high"]  # The columns of a change in mean loss, with its interval.

Pairs = Sequence[tuple[SeededLoss, SeededLoss]]  # Each configuration's loss, and a baseline's.
Cells = dict[tuple[str, ...], list[str]]  # The names of configurations, by their settings.


def skill_p_values(contests: Sequence[Pairs], lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Each configuration's p-value of skill, alone and corrected for how many there are.

    Skill means the lower loss in all of `contests`, so the largest p-value counts. A configuration
    with one seed is tested as that one fit.

    Args:
        contests: For each baseline and loss, a pair for each configuration.
        lags: How many dates in a row share a bar of their outcomes.
    """
    alone, corrected = zip(*(_against_baseline(pairs, lags) for pairs in contests), strict=True)
    return np.max(alone, axis=0), np.max(corrected, axis=0)


def confidence_set(losses: Sequence[SeededLoss], lags: int) -> np.ndarray:
    """Which configurations cannot be told from the best.

    One is left out if another has a lower loss, by a one-sided test at the level
    `LEVEL / (k (k - 1))` among `k` of them. So the set holds all the best ones at least 95% of the
    time, which makes it a model confidence set in the sense of Hansen, Lunde and Nason (2011).
    """
    means = np.array([loss.by_date.mean() for loss in losses])
    ranked = [i for i in np.argsort(means) if np.isfinite(means[i]) and losses[i].measured]
    pairs = len(ranked) * (len(ranked) - 1)
    inside = np.isfinite(means)
    for place, i in enumerate(ranked):
        tests = (Difference.between(losses[j], losses[i], lags) for j in ranked[:place][:RIVALS])
        inside[i] = not any(test.p_lower * pairs < LEVEL for test in tests)
    return inside


def _against_baseline(pairs: Pairs, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The p-values alone, and by where each falls in the distribution of the best (Hansen's SPA).

    The second lies between the first and Bonferroni's bound, which serves for short series.
    """
    tests = [Difference.between(ours.as_fitted(), theirs, lags) for ours, theirs in pairs]
    alone = np.array([test.p_lower for test in tests])
    bound = np.minimum(1, alone * len(alone))
    dates = len(pairs[0][0].by_date)
    testable = [i for i, test in enumerate(tests) if test.error > 0]
    if len(alone) == 1 or not testable or not _can_resample(dates, lags):
        return alone, bound

    # Each gain gets a standard error of 1. The bootstrap draws only dates, so the seeds' share of
    # that error is added as noise on the dates, which no two configurations have in common.
    differences = [theirs.by_date - ours.by_date for ours, theirs in pairs]
    gains = np.column_stack([differences[i] / tests[i].error for i in testable])
    shares = np.array([tests[i].seeds_share for i in testable])
    gains += np.random.default_rng(0).standard_normal(gains.shape) * np.sqrt(dates * shares)
    statistics = -ndtri(alone[testable].clip(1e-15, 1 - 1e-15))
    corrected = np.ones(len(alone))
    corrected[testable] = _among_the_best(statistics, gains, lags)
    return alone, np.clip(corrected, alone, bound)


def _among_the_best(statistics: np.ndarray, gains: np.ndarray, lags: int) -> np.ndarray:
    """For each statistic, the share of bootstrap draws in which the best of all reaches it.

    This is Hansen's (2005) consistent p-value. arch's `SPA` gives it for the best statistic alone.

    Args:
        statistics: (configurations,): each one's gain on the baseline, as a normal score.
        gains: (dates, configurations): their daily gains, in standard errors of their means.
        lags: How many dates in a row share a bar of their outcomes.
    """
    dates = len(gains)
    centred = gains - gains.mean(axis=0)
    batches = times_drawn(np.arange(dates), lags, DRAWS)
    draws = np.concatenate([weights @ centred for weights in batches]) / dates

    # One that is far behind the baseline stays there, so that it does not weaken the test.
    far_behind = statistics < -draws.std(axis=0) * np.sqrt(2 * np.log(np.log(dates)))
    best = (draws + np.where(far_behind, statistics, 0)).max(axis=1)
    reached = (best[:, None] >= statistics).sum(axis=0)
    return np.asarray((1 + reached) / (1 + DRAWS))


def _can_resample(dates: int, lags: int) -> bool:
    return dates >= LEAST_BLOCKS * max(3, 2 * lags, block_length(dates, lags))


def against_reference(losses: Mapping[str, SeededLoss], reference: str, lags: int) -> pd.DataFrame:
    """Each other configuration's `change` in mean loss, its interval, and two-sided `p_holm`.

    The interval and the p-value are NaN where either side is one seed of a method that is random.
    """
    base = losses[reference]
    tests = {k: Difference.between(v, base, lags) for k, v in losses.items() if k != reference}
    table = pd.DataFrame(map(_change, tests.values()), list(tests), CHANGE, float)
    measured = [name for name in tests if base.measured and losses[name].measured]
    p_values = holm(np.array([tests[name].p_value for name in measured]))
    return table.assign(p_holm=pd.Series(p_values, measured, float))


def factor_effects(
    losses: Mapping[str, SeededLoss],
    settings: pd.DataFrame,
    reference: Mapping[str, str],
    lags: int,
) -> pd.DataFrame:
    """The change in mean loss from moving each swept key from one of its values to another.

    A change is the mean over the pairs of configurations that differ in nothing else. It starts
    from the reference's value. In a grid with holes, a value that never meets the reference's is
    paired with the first value that it does meet.

    Args:
        losses: Each configuration's, by name.
        settings: A row for each configuration, and a column for each swept key.
        reference: The reference's value of each key.
        lags: How many dates in a row share a bar of their outcomes.

    Returns:
        A row for each move: the key (`factor`), its new value (`level`), its old one (`base`), the
        number of `pairs`, and the `change` with its interval from `low` to `high`.
    """

    def mean_loss(cells: Cells, keys: list[tuple[str, ...]]) -> SeededLoss:
        by_cell = [SeededLoss.mean([losses[name] for name in cells[key]], lags) for key in keys]
        return SeededLoss.mean(by_cell, lags)

    rows = []
    for key in settings:
        cells = _cells(settings, key)
        values = sorted(cells, key=lambda value: (value != reference.get(key), *_natural(value)))
        for i, value in enumerate(values):
            met = [other for other in values[:i] if cells[other].keys() & cells[value]]
            if not met:
                continue
            base = met[0]
            pairs = [rest for rest in cells[value] if rest in cells[base]]
            ours = mean_loss(cells[value], pairs)
            theirs = mean_loss(cells[base], pairs)
            change = _change(Difference.between(ours, theirs, lags))
            rows.append((key, value, base, len(pairs), *change))
    return pd.DataFrame(rows, columns=["factor", "level", "base", "pairs", *CHANGE])


def _cells(settings: pd.DataFrame, key: str) -> dict[str, Cells]:
    """For each value of the swept `key`, its configurations by the values of all other keys."""
    others = settings.drop(columns=key)
    cells: dict[str, Cells] = {}
    for name, value in settings[key].items():
        cells.setdefault(value, {}).setdefault(tuple(others.loc[name]), []).append(name)
    return cells


def _change(test: Difference) -> tuple[float, float, float]:
    return test.change, *test.interval


def _natural(value: str) -> tuple[bool, float, str]:
    """`none` first, then numbers by size, then words."""
    try:
        return True, float(value), value
    except ValueError:
        return value != "none", np.inf, value
