"""The settings of a backtest, and the objects that they make."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import OwnFile, Reach, Storable
from nextbell.data.universe import Universe
from nextbell.portfolio import benchmark, schedule, statement
from nextbell.portfolio.costs import BASIS_POINT, Costs
from nextbell.portfolio.engine import Replay
from nextbell.portfolio.fills import sessions
from nextbell.portfolio.policy import Policy, require_within
from nextbell.portfolio.rules import Lots, Rules, rules_of
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.statement import Trading
from nextbell.portfolio.strategies import BuyAndHold, EqualWeight, LongShort, Timing, TopK
from nextbell.portfolio.tape import Tape
from nextbell.portfolio.venue import Venue

LEAST_DUTY = 4.999 * BASIS_POINT  # A sale that costs so much more than a purchase includes a duty.
OF_MANY_STOCKS = ("top_k", "swaps", "quantiles")
OF_A_CAPITAL = ("lot", "min_fee", "taxes", "impact", "participation")
RANGES = {
    "cost_bps": (0, 5000),
    "slippage_bps": (0, 5000),
    "buy_bps": (0, 5000),
    "sell_bps": (0, 5000),
    "borrow_bps": (0, np.inf),
    "threshold": (0, 1),
    "rebalance": (1, np.inf),
    "top_k": (1, np.inf),
    "swaps": (0, np.inf),
    "quantiles": (2, np.inf),
    "price_limit": (0, 1),
    "delist_after": (1, np.inf),
    "delisting_return": (-1, np.inf),
    "capital": (1, 1e15),
    "lot": (1e-8, np.inf),
    "min_fee": (0, np.inf),
    "impact": (0, 10),
    "participation": (1e-6, 1),
}


@dataclass
class Backtest(Storable):
    """The rules and costs by which forecasts are traded. Cash earns nothing.

    Attributes:
        cost_bps: Fees, in basis points of the value traded.
        slippage_bps: Added to the fees of every purchase and sale.
        buy_bps: Replaces `cost_bps` for purchases.
        sell_bps: Replaces `cost_bps` for sales.
        borrow_bps: The yearly fee on a short position.
        threshold: The least probability of the side called at which a simple strategy takes it.
        rebalance: The bars between changes of the portfolio, or a frequency of the calendar, such
            as `W-FRI` or `ME`.
        top_k: The stocks that `top_k` holds. None is a fifth of them, and at most 50.
        swaps: The most that it replaces in one rebalancing. None is no limit.
        quantiles: `long_short` buys the best and sells the worst of this many groups of stocks.
        price_limit: One limit on every stock's move in a day, such as 0.1, in place of those of
            `rules`. Nothing is bought at the upper limit or sold at the lower one.
        delist_after: The days without a bar after which a stock is cashed out. If it reopens, the
            difference is booked then.
        delisting_return: Its return from its last price when it does. None is not known: it counts
            as 0, and the result at -30% is shown too.
        rules: The exchange's: `china`, `none`, or `auto` to go by the calendar or the tickers.
        capital: The money at the start. With it, orders are for whole lots at quoted prices, and
            the settings below apply. None trades any fraction of a share, without impact.
        lot: The shares of which an order is a multiple. None goes by `rules`.
        min_fee: The least fee of an order. None goes by `rules`.
        taxes: Whether the taxes of `rules` are added to the fees. None adds them unless a sale's
            fee is 5 basis points or more above a purchase's, and so has them in it.
        impact: An order for a share s of the bar's volume costs impact √s times the recent
            volatility of a bar, as a share of its value.
        participation: The largest share of a bar's volume that an order takes. The rest waits.
        benchmark: The index that leads are measured against: a file of prices, or a ticker of the
            data, which is then not traded. `auto` is the data's own, if it has the attribute
            `index_weight`. None, or `auto` without it, is equal weights.
        policy: One that is traded beside the simple strategies, and leads them.

    Example:
        >>> views = pd.DataFrame({"signal": [1, -1, 1]}, index=[100, 101, 102])
        >>> Backtest(cost_bps=10).run(Universe.of(market), views, horizon=1).returns
    """

    reaches: ClassVar[tuple[Reach, ...]] = (OwnFile("benchmark"),)

    cost_bps: float = 5.0
    slippage_bps: float = 2.0
    buy_bps: float | None = None
    sell_bps: float | None = None
    borrow_bps: float = 30.0
    threshold: float | None = None
    rebalance: int | str = 1
    top_k: int | None = None
    swaps: int | None = 5
    quantiles: int = 5
    price_limit: float | None = None
    delist_after: int = 120
    delisting_return: float | None = None
    rules: str = "auto"
    capital: float | None = None
    lot: float | None = None
    min_fee: float | None = None
    taxes: bool | None = None
    impact: float = 0.5
    participation: float = 0.1
    benchmark: str | None = benchmark.AUTO
    policy: Policy | None = None

    def __post_init__(self) -> None:
        require_within(self, RANGES, "backtest")
        rules_of(self.rules, None)
        if isinstance(self.rebalance, str):
            schedule.frequency(self.rebalance)
        if not isinstance(self.policy, Policy | None):
            raise UserError(
                f"The portfolio {type(self.policy).__name__} must be a subclass of nextbell.Policy."
            )

    def check(self, universe: Universe, first: int, last: int) -> None:
        """Refuse, before any training, what could not trade the forecasts of these days."""
        benchmark.require_prices(self.benchmark, universe, range(first, last + 1))
        if self.policy:
            self.policy.check(universe)

    def idle_on(self, universe: Universe) -> dict[str, str]:
        """The settings that have no effect on this data, each with the reason as a clause."""
        idle: dict[str, str] = {}
        if universe.single:
            idle |= dict.fromkeys(OF_MANY_STOCKS, "it is for many stocks, and this data has one")
        if not self.capital:
            reason = "without backtest.capital, it applies only to the orders of predict"
            idle |= dict.fromkeys(OF_A_CAPITAL, reason)
        if self.buy_bps is not None and self.sell_bps is not None:
            idle["cost_bps"] = "backtest.buy_bps and backtest.sell_bps replace it"
        return idle

    def run(self, universe: Universe, views: pd.DataFrame, horizon: int, delay: int = 0) -> Trading:
        """Trade each forecast from its fill until the next one's, or until it runs out.

        Args:
            universe: The instruments, with their history before the forecasts.
            views: Indexed by the day of the forecast's last known bar. `signal` is higher the more
                bullish the forecast, and its sign is the side. `probability`, of that side, is
                optional. Many instruments also need `ticker`.
            horizon: The bars for which a forecast holds.
            delay: 0 fills in the next bar, at its open if that is a real price and else at its
                close. 1 or more fills at the close that many bars after the forecast.
        """
        policies = self.policies(universe)
        views = views[views.index + max(delay, 1) < len(universe)]
        decisions = self.decisions(universe, views, horizon, delay)
        if not decisions or min(decisions) + 1 >= len(universe):
            dates = universe.dates[:0].rename("date")
            return Trading(pd.DataFrame([], dates, list(policies), dtype=float))
        self.check(universe, views.index.min(), views.index.max())
        venue = self.venue(universe, views.index.min(), in_lots=bool(self.capital))
        tape, limits = venue.tape, self.price_limit or self._rules(universe).limits(venue.tape)
        replay = Replay(
            venue,
            sessions(tape, delay == 0, limits, quoted=bool(self.capital)),
            Signals(tape, views, horizon, delay),
            decisions,
            self.delist_after,
            self.delisting_return,
        )
        trading = statement.of(replay, policies, self.capital)
        if self.threshold is None or "probability" in views:
            return trading
        warning = (
            f"{statement.WARNING}threshold={self.threshold:g} has no effect, since these "
            "forecasts have no probabilities."
        )
        return replace(trading, warnings=(warning, *trading.warnings))

    def decisions(
        self, universe: Universe, views: pd.DataFrame, horizon: int, delay: int
    ) -> dict[int, int]:
        """Each day at whose close the policies are asked, with the day of their forecasts."""
        if views.empty:
            return {}
        changes = schedule.changes(universe, np.unique(views.index), horizon, self.rebalance)
        return {day + max(delay, 1) - 1: source for day, source in changes.items()}

    def policies(self, universe: Universe) -> dict[str, Policy]:
        """The strategies by name. The first leads, and the last ignores the forecasts."""
        simple: list[Policy] = [
            TopK(self.top_k, self.swaps, self.threshold),
            LongShort(self.quantiles, self.threshold),
            EqualWeight(),
        ]
        if universe.single:
            simple = [Timing(False, self.threshold), Timing(True, self.threshold), BuyAndHold()]
        named = {policy.name: policy for policy in simple}
        if self.policy is None:
            return named
        taken = self.policy.name in (
            *named,
            benchmark.PRICES,
            benchmark.WITH_DIVIDENDS,
            "date",
            "cash",
        )
        return {f"own_{self.policy.name}" if taken else self.policy.name: self.policy} | named

    def venue(self, universe: Universe, first: int, in_lots: bool) -> Venue:
        """The prices, rules, costs and benchmark.

        Args:
            universe: The instruments.
            first: The day of the first forecast.
            in_lots: Whether whole lots are traded, or any fraction of a share.
        """
        untraded = None if universe.single else benchmark.ticker_of(self.benchmark, universe)
        tape, rules = Tape(universe, untraded), self._rules(universe)
        index = benchmark.benchmark_of(self.benchmark, tape, first)
        buy_fee, sell_fee, slippage, borrowing = (
            BASIS_POINT * (self.cost_bps if rate is None else rate)
            for rate in (self.buy_bps, self.sell_bps, self.slippage_bps, self.borrow_bps)
        )
        symbols = pd.Index(universe.symbols)
        adds_taxes = sell_fee - buy_fee < LEAST_DUTY if self.taxes is None else self.taxes
        taxed = rules.taxed(symbols)
        taxes = rules.taxes(tape.dates) * (in_lots and adds_taxes and taxed.any())
        costs = Costs(tape, buy_fee, sell_fee, slippage, borrowing, taxes, taxed)
        if not in_lots:
            return Venue(tape, costs, same_day_sales=rules.same_day_sales, benchmark=index)
        min_fee = rules.min_fee if self.min_fee is None else self.min_fee
        costs = replace(costs, min_fee=min_fee, impact=self.impact)
        lots = Lots.of(self.lot, tape.tickers) if self.lot else rules.lots(symbols)
        return Venue(tape, costs, lots, self.participation, rules.same_day_sales, index)

    def _rules(self, universe: Universe) -> Rules:
        return rules_of(self.rules, universe)
