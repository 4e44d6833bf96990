"""The simple policies, which every backtest runs."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from nextbell.portfolio.policy import Known, Policy

DEFAULT_TOP_K = 50
DAILY_SWAPS = 5
TRADING_DAYS = 252  # In a year.
SLOW_RENEWAL = 100  # Trading days. Swaps that need longer to replace the book are remarked on.


@dataclass
class Timing(Policy):
    """For one instrument: all wealth on the side that the forecast calls.

    Attributes:
        short: Whether a "down" is sold short, or answered with cash.
        threshold: The least probability at which a side is taken.
    """

    short: bool
    threshold: float | None = None

    @property
    def name(self) -> str:
        return "long_short" if self.short else "long_flat"

    def weights(self, known: Known) -> np.ndarray:
        sides = _if_sure(np.sign(known.scores), known, self.threshold)
        if self.short:
            return sides
        return np.maximum(sides, 0)


class BuyAndHold(Policy):
    """For one instrument: all wealth in it, whatever the forecast."""

    needs_forecasts = False

    def weights(self, known: Known) -> np.ndarray:
        return np.ones(1)


class EqualWeight(Policy):
    """Equal weights in the members. A stock that is held and has no bar keeps its place."""

    needs_forecasts = False

    def weights(self, known: Known) -> np.ndarray:
        return known.equal_weights


@dataclass
class TopK(Policy):
    """Equal weights in the `k` best stocks, of which at most `swaps` change in a rebalancing.

    The worst holdings give way to the best other stocks that score higher. A holding without a
    score leaves at once, unless it has no bar either. Ties go to a holding, then to the
    first ticker.

    Attributes:
        k: None for a fifth of the stocks, and at most 50.
        swaps: `auto` for 5 a trading day since the last rebalancing, and None for no limit.
        threshold: The least probability at which a stock is held.
    """

    k: int | None = None
    swaps: int | Literal["auto"] | None = "auto"
    threshold: float | None = None

    def weights(self, known: Known) -> np.ndarray:
        scores = known.scores
        held = known.holdings > 0
        scored = np.isfinite(scores)
        halted = held & ~known.trading
        wanted = self.k or min(ceil(known.most_scores / 5), DEFAULT_TOP_K)
        size = min(wanted, int((scored | halted).sum()))
        places = max(size - int(halted.sum()), 0)
        if self.k and self.k >= scored.sum() and self.threshold is None:
            known.remark(
                f"held every stock, whatever its score: backtest.top_k={self.k} leaves none out.",
                least_share=0.5,
            )

        # Holdings keep their places, and the best other stocks take those that are free.
        # There are more holdings than places where a sale could not be filled.
        best_first = np.argsort(-scores, kind="stable")[: scored.sum()]
        kept = best_first[held[best_first]][:places]
        others = best_first[~held[best_first]]
        newcomers, rivals = np.split(others, [places - len(kept)])

        # The best rival is then set against the worst holding, and so on.
        leaving = int((held & ~scored & known.trading).sum())
        swaps = max(self._most_swaps(known, size) - leaving, 0)
        pairs = min(len(kept), len(rivals), swaps)
        worst = kept[::-1][:pairs]
        rivals = rivals[:pairs]
        swapped = scores[rivals] > scores[worst]

        chosen = np.zeros(len(scores))
        chosen[np.concatenate([kept, newcomers, rivals[swapped]])] = 1
        chosen[worst[swapped]] = 0
        return np.asarray((_if_sure(chosen, known, self.threshold) + halted) / size)

    def _most_swaps(self, known: Known, size: int) -> int:
        """In this rebalancing of a book of `size` stocks, those that leave among them."""
        if self.swaps is None:
            return len(known.scores)
        days = max(round(known.interval * TRADING_DAYS / known.bars_per_year), 1)
        if self.swaps == "auto":
            return DAILY_SWAPS * days
        if days > 1 and 0 < self.swaps * SLOW_RENEWAL < size * days:
            known.remark(
                f"needed {ceil(size / self.swaps)} rebalancings to replace its stocks, by "
                f"backtest.swaps={self.swaps}. With auto it swaps {DAILY_SWAPS} for each trading "
                "day between them."
            )
        return self.swaps


@dataclass
class LongShort(Policy):
    """All wealth long in the best of `quantiles` groups, and as much short in the worst.

    Stocks that tie at a group's edge share its last places, so the tickers' order decides nothing
    and a constant forecast holds nothing. A stock that is held and has no bar stays as it is.

    Attributes:
        quantiles: The number of groups.
        threshold: The least probability at which a side is taken.
    """

    quantiles: int = 5
    threshold: float | None = None

    market_neutral = True

    def weights(self, known: Known) -> np.ndarray:
        scores = known.scores
        places = max(int(np.isfinite(scores).sum()) // self.quantiles, 1)
        weights = (_among_lowest(-scores, places) - _among_lowest(scores, places)) / places
        # Halted positions use up part of their side's wealth.
        halted = known.holdings * ~known.trading
        halted_long = np.maximum(halted, 0).sum()
        halted_short = np.maximum(-halted, 0).sum()
        weights *= np.maximum(1 - np.where(weights > 0, halted_long, halted_short), 0)
        return np.asarray(_if_sure(weights, known, self.threshold) + halted)


def _if_sure(weights: np.ndarray, known: Known, threshold: float | None) -> np.ndarray:
    """Without the positions whose side is not forecast with the probability `threshold`."""
    if threshold is None or known.probabilities is None:
        return weights
    return np.where((known.probabilities >= threshold) & (known.scores * weights > 0), weights, 0)


def _among_lowest(scores: np.ndarray, places: int) -> np.ndarray:
    """Each score's share of one of the `places` lowest places."""
    edge = np.partition(scores, places - 1)[places - 1]
    inside = scores < edge
    tied = scores == edge
    return np.asarray(inside + tied * ((places - inside.sum()) / tied.sum()))
