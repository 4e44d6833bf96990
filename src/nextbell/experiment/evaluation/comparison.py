"""Tests over many configurations at once, which allow for the luck of dates and of seeds."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from arch.bootstrap import SPA
from scipy.special import ndtri

from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.numerics.stats.comparison import block_length, holm
from nextbell.numerics.stats.seeds import Difference, SeededLoss

DRAWS = 1000
LEAST_BLOCKS = 10  # With fewer, a bootstrap says little about its tails.
RIVALS = 25  # The best configurations, which each of the others is tested against.

Pairs = Sequence[tuple[SeededLoss, SeededLoss]]  # Each configuration's loss, and a baseline's.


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
    inside, pairs = np.isfinite(means), len(ranked) * (len(ranked) - 1)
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
    bound, dates = np.minimum(1, alone * len(alone)), len(pairs[0][0].by_date)
    testable = [i for i, test in enumerate(tests) if test.error > 0]
    if len(alone) == 1 or not testable or not _can_resample(dates, lags):
        return alone, bound

    # Each gain gets a standard error of 1. The bootstrap draws only dates, so the seeds' share of
    # that error is added as noise on the dates, which no two configurations have in common.
    gains = np.column_stack(
        [(pairs[i][1].by_date - pairs[i][0].by_date) / tests[i].error for i in testable]
    )
    shares = np.array([tests[i].seeds_share for i in testable])
    gains += np.random.default_rng(0).standard_normal(gains.shape) * np.sqrt(dates * shares)
    statistics = -ndtri(alone[testable].clip(1e-15, 1 - 1e-15))
    best = SPA(
        np.zeros(dates),
        gains.mean(axis=0) - gains - statistics,
        block_size=block_length(dates, lags),
        reps=DRAWS,
        bootstrap="circular",
        studentize=False,
        seed=0,
    )
    best.compute()

    @cache
    def critical(draws: int) -> float:
        return -float(best.critical_values(draws / DRAWS)["consistent"])

    corrected = np.ones(len(alone))
    corrected[testable] = [
        (1 + bisect_left(range(1, DRAWS), -statistic, key=critical)) / DRAWS
        for statistic in statistics
    ]
    return alone, np.clip(corrected, alone, bound)


def _can_resample(rows: int, lags: int) -> bool:
    return rows >= LEAST_BLOCKS * max(3, 2 * lags, block_length(rows, lags))


CHANGE = ["change", "low", "high"]


def against_reference(losses: Mapping[str, SeededLoss], reference: str, lags: int) -> pd.DataFrame:
    """Each other configuration's `change` in mean loss, its interval, and two-sided `p_holm`.

    The interval and the p-value are NaN where either side is one seed of a method that is random.
    """
    base = losses[reference]
    tests = {k: Difference.between(v, base, lags) for k, v in losses.items() if k != reference}
    table = pd.DataFrame(map(_change, tests.values()), list(tests), CHANGE, float)
    told = [name for name in tests if base.measured and losses[name].measured]
    p_values = holm(np.array([tests[name].p_value for name in told]))
    return table.assign(p_holm=pd.Series(p_values, told, float))


def factor_effects(
    losses: Mapping[str, SeededLoss],
    settings: pd.DataFrame,
    reference: Mapping[str, str],
    lags: int,
) -> pd.DataFrame:
    """The `change` in mean loss from moving a `factor` from its `base` to another `level`.

    `settings` has a row a configuration and a column a factor. A change is the mean over the
    `pairs` of configurations that differ in nothing else. The base is the reference's level; in a
    grid with holes, a level that never meets it is paired with the first level that it does meet.
    """
    rows = []
    for factor in settings:
        rest = settings.drop(columns=factor)
        cells: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for name, level in settings[factor].items():
            cells.setdefault(level, {}).setdefault(tuple(rest.loc[name]), []).append(name)
        levels = sorted(cells, key=lambda name: (name != reference.get(factor), *_natural(name)))
        for i, level in enumerate(levels):
            base = next((other for other in levels[:i] if cells[other].keys() & cells[level]), None)
            if base is None:
                continue
            pairs = [key for key in cells[level] if key in cells[base]]
            ours, theirs = (
                SeededLoss.mean(
                    [SeededLoss.mean([losses[n] for n in side[key]], lags) for key in pairs], lags
                )
                for side in (cells[level], cells[base])
            )
            change = _change(Difference.between(ours, theirs, lags))
            rows.append((factor, level, base, len(pairs), *change))
    return pd.DataFrame(rows, columns=["factor", "level", "base", "pairs", *CHANGE])


def _change(test: Difference) -> tuple[float, float, float]:
    return test.change, *test.interval


def _natural(level: str) -> tuple[bool, float, str]:
    """`none` first, then numbers by size, then words."""
    try:
        return True, float(level), level
    except ValueError:
        return level != "none", np.inf, level
