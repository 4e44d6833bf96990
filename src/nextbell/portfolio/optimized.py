"""The policy that weighs expected return against risk and costs."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.ranges import Fraction, Range, check_ranges
from nextbell.data.universe import Universe
from nextbell.portfolio.expectations import CLIP, Outlook
from nextbell.portfolio.policy import Known, NoSolution, Policy
from nextbell.portfolio.problem import Infeasible, Problem

USUAL_TRADE = 0.005  # Of wealth. The impact is taken for a square, which is exact at this size.
AUTO = "auto"
LIMITS = ("max_weight", "max_active", "max_sector", "max_turnover", "max_tracking_error")

BAND = 0.65  # A position is held until its expected return has changed by this share of its cost.
LONGEST = 250  # The most bars for which it is expected to be held.

ACTIVE_STOCKS = 3  # `max_active=auto` is the weight of so many stocks of equal weight,
ACTIVE_RANGE = (0.02, 0.1)  # but within this range.
DRIFT = 1.5  # A position may drift to this multiple of it, before it is cut back.

FEE_SHARE = 0.001  # The most that a minimum fee should be of its order,
FEWEST_ORDERS = 10  # unless the wealth would then make fewer orders than this.

IDLE_SHARE = 0.25  # Of its decisions. A backtest that was idle at so many says so.


@dataclass
class Optimized(Policy):
    """Mean and variance with costs. At each rebalancing it chooses the weights w that maximise

        aᵀw - (λ / 2) H (w - b)ᵀ Σ (w - b) - κ (the cost of trading to w) - H bars' borrowing.

    a is the return that the scores promise over H bars, Σ the covariance of a bar's returns, and b
    the benchmark's weights. Both a and Σ are learned from what was known at the time. Many stocks
    are fully invested, or as much short as long. One instrument is measured against cash, so that
    without costs its weight is a / (λ H Σ).

    As in Gârleanu and Pedersen (2013), a score is worth more the more slowly it fades. Their costs
    are quadratic, and these are mostly linear, so H comes from `holding_period`.

    Attributes:
        long_short: Whether to sell short. Many stocks are then measured against cash, and neither
            side is larger than the wealth.
        risk_aversion: λ.
        cost_aversion: κ. Above 1, it allows for errors in a, which a trade would chase.
        holding: H, the bars over which a trade must repay its cost. `auto` finds it each day.
        ic: The correlation of a score with the return over the horizon. None learns it from the
            validation rows, and from each outcome as it becomes known.
        factors: The most principal components in Σ.
        lookback: The bars from which Σ is learned.
        max_weight: The largest position, as a share of wealth.
        max_active: The most by which a stock's weight differs from the benchmark's. `auto` is 3
            over the number of stocks, from 0.02 to 0.1. That gives way to the other limits, and
            lets a position drift to half as much again.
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
    cost_aversion: Annotated[float, Range(0, 100)] = 1.5
    holding: Annotated[int, Range(1, 2520)] | Literal["auto"] = "auto"
    factors: Annotated[int, Range(0, 100)] = 20
    lookback: Annotated[int, Range(20, 2520)] = 250
    max_weight: Fraction | None = None
    max_active: Fraction | Literal["auto"] | None = "auto"
    max_sector: Fraction | None = None
    max_turnover: Annotated[float, Range(0, 4)] | None = None
    max_tracking_error: Annotated[float, Range(1e-4, 10)] | None = None
    ic: Fraction | None = None

    def __post_init__(self) -> None:
        check_ranges(self, "portfolio")
        for key in ("holding", "max_active"):
            value = getattr(self, key)
            if isinstance(value, str) and value != AUTO:
                raise UserError(f"portfolio.{key}={value} must be a number, or auto.")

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
        problem = self.programme(known)
        least = self._least_trade(known)
        try:
            weights = problem.solve_without_trades_below(least)
        except Infeasible:
            return self._beyond_limits(known)
        if problem.too_small(weights, least).any():
            known.remark(
                "needs orders that are small beside a lot or backtest.min_fee to keep "
                f"{self._named(self._limits()) or 'its limits'}. Looser limits or a larger account "
                "would avoid them."
            )
        return weights

    def programme(self, known: Known) -> Problem:
        """The day's optimisation problem, whose `solve()` gives the weights."""
        many = len(known.tickers) > 1
        benchmark = known.benchmark * (many and not self.long_short)

        # A halted stock stays as it is, and one that has left the universe is sold.
        free = known.members & known.trading
        fixed = known.holdings * ~known.trading
        holdings = np.where(free, known.holdings, fixed)
        lower, upper = self._bounds(known, benchmark)

        total = None
        turnover = _or(self.max_turnover, np.inf)
        if many:
            total = 0.0 if self.long_short else 1.0
            turnover += abs(total - holdings.sum())  # Reaching the total does not count.

        buying, selling, borrowing, impact = known.costs(USUAL_TRADE)
        round_trip = self.cost_aversion * (buying + selling + 2 * np.median(impact[free]))
        outlook = known.outlook(self.ic, self.factors, self.lookback)
        if self.holding == "auto":
            bars = holding_period(outlook, round_trip, known.interval)
        else:
            bars = self.holding
        _remark_if_idle(known, outlook, bars, round_trip)
        return Problem(
            expected=outlook.returns(bars),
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

    def _bounds(self, known: Known, benchmark: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest weight of each instrument that can be traded."""
        max_weight = _or(self.max_weight, 1)
        max_active: np.ndarray | float
        if self.max_active == "auto":
            max_active = self._usual_active(known, benchmark)
        else:
            max_active = _or(self.max_active, 1)
            if (known.members & (benchmark - max_active > max_weight)).any():
                known.remark(
                    f"could not keep both {self._named(['max_weight', 'max_active'])}, since a "
                    "stock weighs more in the benchmark than the two together. It kept max_weight."
                )
        upper = np.minimum(benchmark + max_active, max_weight)
        if self.long_short:
            return -upper, upper
        return np.clip(benchmark - max_active, 0, upper), upper

    def _usual_active(self, known: Known, benchmark: np.ndarray) -> np.ndarray | float:
        """What `max_active=auto` allows each instrument today."""
        if len(known.tickers) == 1:
            return 1.0
        usual = np.clip(ACTIVE_STOCKS / known.members.sum(), *ACTIVE_RANGE)
        usual = max(usual, 2 * _worthwhile(known))  # A small account must hold fewer stocks.
        return np.asarray(np.clip(np.abs(known.holdings - benchmark), usual, DRIFT * usual))

    def _least_trade(self, known: Known) -> np.ndarray:
        """(instruments,): the smallest trade that is worth its fee, and does not round to nothing.

        A fee does not raise it above half of what a limit allows.
        """
        limits = (self.max_weight, self.max_active, self.max_turnover)
        halves = [limit / 2 for limit in limits if isinstance(limit, float | int)]
        return np.maximum(min([_worthwhile(known), *halves]), known.lots / 2)

    def _beyond_limits(self, known: Known) -> np.ndarray:
        """The weights for a day on which none keep all the limits.

        Raises:
            NoSolution: If no amount of trading would keep them. It names those that clash.
        """
        if self.max_active == AUTO:
            return replace(self, max_active=None).weights(known)
        limits = self._limits()
        clashing = [key for key in limits if self._is_feasible_without(key, known)] or limits
        if self.max_turnover is None or not self._is_feasible_without("max_turnover", known):
            named = self._named(clashing) or "its limits"
            raise NoSolution(f"no weights keep {named} with the stocks that can be traded.")
        broken = [key for key in clashing if key != "max_turnover"]
        broken = broken or [key for key in limits if key != "max_turnover"]
        known.remark(
            f"was outside {self._named(broken) or 'its limits'}, and traded towards that as far "
            f"as {self._named(['max_turnover'])} allows."
        )
        return self.programme(known).towards_limits()

    def _is_feasible_without(self, limit: str, known: Known) -> bool:
        lifted: dict[str, Any] = {limit: None}
        try:
            replace(self, **lifted).programme(known).solve()
        except NoSolution:
            return False
        return True

    def _limits(self) -> list[str]:
        """The keys of the limits that are set to a number."""
        return [key for key in LIMITS if getattr(self, key) not in (None, AUTO)]

    def _named(self, limits: list[str]) -> str:
        return " and ".join(f"portfolio.{key}={getattr(self, key):g}" for key in limits)

    def _sectors(self, known: Known) -> np.ndarray | None:
        """Each instrument's sector as a number, or -1; None if sectors are not limited."""
        if self.max_sector is None:
            return None
        sectors = known.attribute("sector")
        if sectors is None:
            return None
        return np.asarray(pd.factorize(sectors)[0])


def holding_period(outlook: Outlook, round_trip: float, interval: int) -> float:
    """The bars for which a position can be expected to be held.

    A position is given up once its expected return has changed by about what a trade costs. So
    this is the shortest time in which the return over that time changes by `BAND` of the cost. For
    small costs it grows as their 2/3 power, as the best no-trade band implies. A change that falls
    short is taken to grow as a random walk, so scores that cannot pay for trading lead to a long
    time. Risk then outweighs them, and the portfolio stays near its benchmark.

    Args:
        outlook: The day's.
        round_trip: What a purchase and a sale cost together, times the aversion to costs.
        interval: The bars until the next trade is possible, which is the least answer.
    """
    if not round_trip:
        return interval
    longest = max(LONGEST, interval)
    times = np.geomspace(interval, longest, 200)
    reached = np.clip(outlook.news(times) / (BAND * round_trip), 1e-6, 1)
    return float(min((times / reached**2).min(), longest))


def _remark_if_idle(known: Known, outlook: Outlook, bars: float, round_trip: float) -> None:
    """Say so if even the best score against the worst would not pay for a trade."""
    spread = 2 * CLIP * outlook.volatility
    if len(known.tickers) > 1:
        spread = np.ptp(outlook.sizes)
    if outlook.payoff(bars) * spread <= round_trip:
        known.remark(
            "found nothing to trade on: by what they have earned so far, the scores do not pay "
            "for their costs. portfolio.ic states their skill instead.",
            least_share=IDLE_SHARE,
        )


def _worthwhile(known: Known) -> float:
    """The smallest order that is worth its minimum fee, as a share of wealth."""
    return min(known.min_fee / FEE_SHARE, 1 / FEWEST_ORDERS)


def _or(limit: float | None, default: float) -> float:
    return default if limit is None else limit
