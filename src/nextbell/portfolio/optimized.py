"""The policy that weighs expected return against risk and costs."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.ranges import Fraction, Range, check_ranges
from nextbell.data.universe import Universe
from nextbell.portfolio.policy import Known, Policy
from nextbell.portfolio.problem import Problem

USUAL_TRADE = 0.005  # Of wealth. The impact is taken for a square, which is exact at this size.


@dataclass
class Optimized(Policy):
    """Mean and variance with costs. At each rebalancing it chooses the weights w that maximise

        aᵀw - (λ / 2) H (w - b)ᵀ Σ (w - b) - κ (the cost of trading to w) - H bars' borrowing.

    a is the return that the scores promise over H bars, Σ the covariance of a bar's returns, and b
    the benchmark's weights. Both a and Σ are learned from what was known at the time. Many stocks
    are fully invested, or as much short as long. One instrument is measured against cash, so that
    without costs its weight is a / (λ H Σ).

    Attributes:
        long_short: Whether to sell short. Many stocks are then measured against cash, and neither
            side is larger than the wealth.
        risk_aversion: λ.
        cost_aversion: κ. At 2 a trade must pay for its own reversal too.
        holding: H, the bars over which a trade must repay its cost. It is at least the horizon.
        factors: The most principal components in Σ.
        lookback: The bars from which Σ is learned.
        max_weight: The largest position, as a share of wealth.
        max_active: The most by which a stock's weight differs from the benchmark's.
        max_sector: The same for the sum over a `sector`, which the data must have as an attribute.
        max_turnover: The most that one rebalancing buys and sells, as a share of wealth. Investing
            cash and selling a stock that has left the universe do not count.
        max_tracking_error: The most yearly volatility of the excess return that Σ may foresee.

    Example:
        >>> policy = nextbell.Optimized(risk_aversion=10, max_weight=0.05)
        >>> nextbell.Backtest(policy=policy, rebalance="W-FRI").policy.name
        'optimized'
    """

    long_short: bool = False
    risk_aversion: Annotated[float, Range(1e-3, 1e6)] = 20.0
    cost_aversion: Annotated[float, Range(0, 100)] = 2.0
    holding: Annotated[int, Range(1, 2520)] = 5
    factors: Annotated[int, Range(0, 100)] = 20
    lookback: Annotated[int, Range(20, 2520)] = 250
    max_weight: Fraction | None = None
    max_active: Fraction | None = None
    max_sector: Fraction | None = None
    max_turnover: Annotated[float, Range(0, 4)] | None = None
    max_tracking_error: Annotated[float, Range(1e-4, 10)] | None = None

    def __post_init__(self) -> None:
        check_ranges(self, "portfolio")

    @property
    def market_neutral(self) -> bool:  # type: ignore[override]
        return self.long_short

    def check(self, universe: Universe) -> None:
        if self.max_sector is not None and "sector" not in universe.attributes:
            raise UserError(
                f"portfolio.max_sector needs the attribute sector, which {universe.name} lacks. "
                "Give a file of ticker, date and sector in dataset.attributes."
            )

    def weights(self, known: Known) -> np.ndarray:
        return self.programme(known).solve()

    def programme(self, known: Known) -> Problem:
        """The day's optimisation problem, whose `solve()` gives the weights."""
        many = len(known.tickers) > 1
        bars = max(self.holding, known.horizon)
        benchmark = known.benchmark * (many and not self.long_short)

        # A halted stock stays as it is, and one that has left the universe is sold.
        free = known.members & known.trading
        fixed = known.holdings * ~known.trading
        holdings = np.where(free, known.holdings, fixed)
        lower, upper = self._bounds(benchmark)

        total = None
        turnover = _or(self.max_turnover, np.inf)
        if many:
            total = 0.0 if self.long_short else 1.0
            turnover += abs(total - holdings.sum())  # Reaching the total does not count.

        buying, selling, borrowing, impact = known.costs(USUAL_TRADE)
        return Problem(
            expected=known.expected_returns(bars),
            risk=known.risk(self.factors, self.lookback),
            aversion=self.risk_aversion * bars,
            benchmark=benchmark,
            holdings=holdings,
            lower=np.where(free, lower, fixed),
            upper=np.where(free, upper, fixed),
            total=total,
            buying=buying * self.cost_aversion,
            selling=selling * self.cost_aversion,
            borrowing=borrowing * bars,
            impact=impact * self.cost_aversion / USUAL_TRADE,
            gross=2 if many and self.long_short else np.inf,
            turnover=turnover,
            groups=self._sectors(known),
            group_limit=_or(self.max_sector, np.inf),
            variance_limit=_or(self.max_tracking_error, np.inf) ** 2 / known.bars_per_year,
        )

    def _bounds(self, benchmark: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest weight of each instrument that can be traded."""
        max_active = _or(self.max_active, 1)
        upper = np.minimum(benchmark + max_active, _or(self.max_weight, 1))
        if self.long_short:
            return -upper, upper
        return np.clip(benchmark - max_active, 0, upper), upper

    def _sectors(self, known: Known) -> np.ndarray | None:
        """Each instrument's sector as a number, or -1; None if sectors are not limited."""
        if self.max_sector is None:
            return None
        sectors = known.attribute("sector")
        if sectors is None:
            return None
        return np.asarray(pd.factorize(sectors)[0])


def _or(limit: float | None, default: float) -> float:
    return default if limit is None else limit
