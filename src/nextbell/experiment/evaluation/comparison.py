"""Tests over many configurations at once, which allow for the luck of dates and of seeds."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np
from arch.bootstrap import SPA
from scipy.special import ndtri

from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.numerics.stats.bootstrap import block_length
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
