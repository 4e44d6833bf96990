"""How much of the best backtest among many is owed to having tried many."""

from itertools import combinations

import numpy as np
from scipy.special import ndtr, ndtri

BLOCKS = 16  # Into which the bars are cut. Their halves give 12,870 splits.


def luckiest_sharpe(trials: int, variance: float) -> float:
    """The expected highest Sharpe ratio of so many worthless trials, whose ratios so vary."""
    if trials < 2:
        return 0.0
    tails = ndtri(1 - 1 / (trials * np.array([1, np.e])))
    return float(np.sqrt(variance) * (tails @ [1 - np.euler_gamma, np.euler_gamma]))


def probable_sharpe(sharpe: float, bar: float, bars: int, skew: float, kurtosis: float) -> float:
    """The probability that a true Sharpe ratio exceeds `bar`. Both are of one bar's returns."""
    spread = np.sqrt(1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2)
    return float(ndtr((sharpe - bar) * np.sqrt(bars - 1) / spread))


def deflated_sharpes(returns: np.ndarray) -> np.ndarray:
    """The deflated Sharpe ratio (Bailey and López de Prado, 2014) of each of (bars, trials).

    It is the probability that the trial's true ratio exceeds the `luckiest_sharpe`. A trial whose
    returns are constant has none.
    """
    varies = returns.std(axis=0) > 1e-12
    deflated, returns = np.full(len(varies), np.nan), returns[:, varies]
    scores = (returns - returns.mean(axis=0)) / returns.std(axis=0)
    sharpes = returns.mean(axis=0) / returns.std(axis=0, ddof=1)
    bar = luckiest_sharpe(len(varies), sharpes.var(ddof=1) if len(sharpes) > 1 else 0)
    moments = zip(sharpes, (scores**3).mean(axis=0), (scores**4).mean(axis=0), strict=True)
    deflated[varies] = [probable_sharpe(one, bar, len(returns), *shape) for one, *shape in moments]
    return deflated


def overfitting_probability(returns: np.ndarray, blocks: int = BLOCKS) -> float:
    """The probability of backtest overfitting (Bailey et al., 2017), for (bars, trials).

    For every way to choose half of the blocks, the trial with the best Sharpe ratio on them is
    ranked on the other half. This is the share of ways in which it falls below the median there.
    One that is the median counts half. It is NaN with one trial, or under two bars a block.
    """
    if returns.shape[1] < 2 or len(returns) < 2 * blocks:
        return np.nan
    parts = np.array_split(returns, blocks)
    sums = np.array([[(part**power).sum(axis=0) for part in parts] for power in (0, 1, 2)])
    halves = np.array(list(combinations(range(blocks), blocks // 2)))
    chosen = np.zeros((len(halves), blocks))
    np.put_along_axis(chosen, halves, 1, axis=1)

    def sharpes(which: np.ndarray) -> np.ndarray:
        count, total, squares = which @ sums
        spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
        return np.asarray(total / count / np.where(spread > 1e-12, spread, np.inf))

    later = sharpes(1 - chosen)
    winner = np.take_along_axis(later, sharpes(chosen).argmax(axis=1)[:, None], axis=1)
    return float(np.mean(1 + np.sign(np.sign(later - winner).sum(axis=1))) / 2)
