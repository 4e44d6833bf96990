"""How much of the best backtest among many is owed to having tried many."""

from itertools import combinations

import numpy as np
from scipy.special import ndtr, ndtri

BLOCKS = 16  # Into which the bars are cut. Their halves give 12,870 splits.


def luckiest_sharpe(trials: int, variance: float) -> float:
    """The expected highest Sharpe ratio among some trials that have no skill.

    Args:
        trials: How many independent trials there are.
        variance: That of their Sharpe ratios.
    """
    if trials < 2:
        return 0.0
    tails = ndtri(1 - 1 / (trials * np.array([1, np.e])))
    return float(np.sqrt(variance) * (tails @ [1 - np.euler_gamma, np.euler_gamma]))


def probable_sharpe(
    sharpe: float, benchmark: float, bars: int, skew: float, kurtosis: float
) -> float:
    """The probabilistic Sharpe ratio: the probability that the true ratio exceeds `benchmark`.

    Args:
        sharpe: The measured ratio of one bar's returns, not annualised.
        benchmark: The ratio to beat, in the same unit.
        bars: How many returns were measured.
        skew: Their skewness.
        kurtosis: Their kurtosis, which is 3 for a normal distribution.
    """
    spread = np.sqrt(1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2)
    return float(ndtr((sharpe - benchmark) * np.sqrt(bars - 1) / spread))


def deflated_sharpes(returns: np.ndarray) -> np.ndarray:
    """The deflated Sharpe ratio (Bailey and López de Prado, 2014) of each of (bars, trials).

    It is the probability that the trial's true ratio exceeds the `luckiest_sharpe`. A trial whose
    returns are constant has none.
    """
    varies = returns.std(axis=0) > 1e-12
    returns = returns[:, varies]
    sharpes = returns.mean(axis=0) / returns.std(axis=0, ddof=1)
    variance = sharpes.var(ddof=1) if len(sharpes) > 1 else 0
    benchmark = luckiest_sharpe(len(varies), variance)

    scores = (returns - returns.mean(axis=0)) / returns.std(axis=0)
    skews = (scores**3).mean(axis=0)
    kurtoses = (scores**4).mean(axis=0)
    deflated = np.full(len(varies), np.nan)
    deflated[varies] = [
        probable_sharpe(sharpe, benchmark, len(returns), skew, kurtosis)
        for sharpe, skew, kurtosis in zip(sharpes, skews, kurtoses, strict=True)
    ]
    return deflated


def overfitting_probability(returns: np.ndarray, blocks: int = BLOCKS) -> float:
    """The probability of backtest overfitting (Bailey et al., 2017), for (bars, trials).

    For every way to choose half of the blocks, the trial with the best Sharpe ratio on them is
    ranked on the other half. This is the share of ways in which it falls below the median there.
    One that is the median counts half. It is NaN with one trial, or under two bars a block.
    `blocks` must be even.
    """
    if returns.shape[1] < 2 or len(returns) < 2 * blocks:
        return np.nan
    parts = np.array_split(returns, blocks)
    sums = np.array([[(part**power).sum(axis=0) for part in parts] for power in (0, 1, 2)])
    halves = np.array(list(combinations(range(blocks), blocks // 2)))
    chosen = np.zeros((len(halves), blocks))
    np.put_along_axis(chosen, halves, 1, axis=1)

    count, total, squares = chosen @ sums
    mean = total / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
    in_sample = mean / np.where(spread > 1e-12, spread, np.inf)
    out_of_sample = in_sample[::-1]  # `combinations` gives the other halves in reverse order.

    best_in_sample = in_sample.argmax(axis=1)
    winner = np.take_along_axis(out_of_sample, best_in_sample[:, None], axis=1)
    better_less_worse = np.sign(out_of_sample - winner).sum(axis=1)
    return float(np.mean(1 + np.sign(better_less_worse)) / 2)
