"""The settings of a backtest, and the objects that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.ranges import Count, Fraction, NonNegative, Range, check_ranges
from nextbell.core.storable import OwnFile, Reach, Storable
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet
from nextbell.portfolio import benchmark, schedule
from nextbell.portfolio.costs import BASIS_POINT, Costs
from nextbell.portfolio.exclusion import Exclusion
from nextbell.portfolio.market_data import MarketData
from nextbell.portfolio.policy import Policy
from nextbell.portfolio.rules import Lots, Rules, rules_of
from nextbell.portfolio.signals import Signals, tested
from nextbell.portfolio.simulation import Simulation
from nextbell.portfolio.statement import CASH, WARNING, Statement, Trading
from nextbell.portfolio.strategies import BuyAndHold, EqualWeight, LongShort, Timing, TopK
from nextbell.portfolio.venue import Venue

LEAST_DUTY = 4.999 * BASIS_POINT  # A sale that costs so much more than a purchase includes a duty.
OF_MANY_STOCKS = ("top_k", "swaps", "quantiles")
OF_A_CAPITAL = ("lot", "min_fee", "taxes", "impact", "participation", "room")

BasisPoints = Annotated[float, Range(0, 5000)]


@dataclass
class Backtest(Storable):
    """The rules and costs by which forecasts are traded. Cash earns nothing.

    A forecast runs out after `horizon` bars. It waits a quarter as long again for the next one,
    unless the one before it was further away. A stock that leaves the universe at a rebalancing
    counts as a swap, and stocks that tie at the edge of a quantile share its last places. A
    strategy that loses all its wealth stays at zero. When the record ends, all is sold at the
    close.

    An open is used only if it lies within its bar's range and passes three checks of its *gap* from
    the last close, against the mean size of the last 60 moves. The gap is over 3% of that size, as
    were two thirds of the last 60. A third of those were over 15% of it. And the correlation of gap
    and rest of day, plus a standard error, is below 0.125, over the last 500 bars and over the
    whole past.

    With a capital, an order below 100 times `min_fee` is placed only to open or close a position. A
    step of up to 9% between adjusted and quoted prices is a dividend, paid in cash, and any other
    changes the number of shares. Without stated quotes, a move of 95% of a price limit counts as
    reaching it.

    The rules of `china` go by the board that a ticker's six digits name:

    - Limits are 10%; 5% with the attribute `is_st`, until 2026-07-06; 20% on STAR, and on ChiNext
      from 2020-08-24; and 30% in Beijing. A new listing has none for five days, on STAR and
      ChiNext, and from 2023-04-10 on the main boards.
    - A purchase is not sold on the same date.
    - A lot is 100 shares. STAR takes any number from 200, and Beijing from 100. The least fee is 5.
    - An order of `predict` is for at most 1,000,000 shares, 300,000 on ChiNext and 100,000 on STAR.
      The tick is 0.01, and 0.001 for a fund.
    - With a capital, sales pay a stamp duty of 10 basis points from 2008-09-19, and 5 from
      2023-08-28. Funds pay none.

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
        swaps: The most that it replaces in one rebalancing. `auto` is 5 for each trading day
            between rebalancings, and None is no limit.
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
        room: How far an order's limit price lies from the last close, in volatilities of a bar,
            and at most 10%. Purchases are cut to what the cash pays for at those prices.
        benchmark: The index that excess returns are measured against: a file of prices, or a ticker
            of the data, which is then not traded. `auto` is the data's own, if it has the attribute
            `index_weight`. None, or `auto` without it, is equal weights.
        policy: One that is traded beside the simple strategies, and comes before them.
        exclude: Tickers, or formulas such as `$is_st`, that no strategy buys or sells short. What
            it holds of them is sold. The key is `portfolio.exclude`.

    Example:
        >>> universe = nextbell.Universe.of(nextbell.Market.of(prices))
        >>> views = pd.DataFrame({"signal": [1, -1, 1]}, index=[100, 101, 102])
        >>> trading = nextbell.Backtest(cost_bps=10).run(universe, views, horizon=1)
        >>> list(trading.returns)
        ['long_flat', 'long_short', 'buy_and_hold']
    """

    reaches: ClassVar[tuple[Reach, ...]] = (OwnFile("benchmark"),)

    cost_bps: BasisPoints = 5.0
    slippage_bps: BasisPoints = 2.0
    buy_bps: BasisPoints | None = None
    sell_bps: BasisPoints | None = None
    borrow_bps: NonNegative = 30.0
    threshold: Fraction | None = None
    rebalance: Count | str = 1
    top_k: Count | None = None
    swaps: Annotated[int, Range(0)] | Literal["auto"] | None = "auto"
    quantiles: Annotated[int, Range(2)] = 5
    price_limit: Fraction | None = None
    delist_after: Count = 120
    delisting_return: Annotated[float, Range(-1)] | None = None
    rules: str = "auto"
    capital: Annotated[float, Range(1, 1e15)] | None = None
    lot: Annotated[float, Range(1e-8)] | None = None
    min_fee: NonNegative | None = None
    taxes: bool | None = None
    impact: Annotated[float, Range(0, 10)] = 0.5
    participation: Annotated[float, Range(1e-6, 1)] = 0.1
    benchmark: str | None = benchmark.AUTO
    policy: Policy | None = None
    room: Annotated[float, Range(0, 100)] = 2.0
    exclude: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_ranges(self, "backtest")
        rules_of(self.rules, None)
        if isinstance(self.swaps, str) and self.swaps != "auto":
            raise UserError(f"backtest.swaps={self.swaps} must be a number, auto or null.")
        if isinstance(self.rebalance, str):
            schedule.frequency(self.rebalance)
        if not isinstance(self.policy, Policy | None):
            raise UserError(
                f"The portfolio {type(self.policy).__name__} must be a subclass of nextbell.Policy."
            )

    def check(self, universe: Universe, first: int, last: int) -> None:
        """Refuse, before any training, what could not trade the forecasts of these days."""
        benchmark.require_prices(self.benchmark, universe, range(first, last + 1))
        Exclusion(self.exclude).table(universe)
        if self.policy:
            self.policy.check(universe)

    def readers(self) -> list[FeatureSet]:
        """The feature sets through which `exclude` reads the data."""
        return Exclusion(self.exclude).readers()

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

    def idle_in_orders(self, universe: Universe) -> dict[str, str]:
        """As `idle_on`, for the orders of `predict`, which are those of the leading policy."""
        idle = replace(self, capital=1).idle_on(universe)
        idle["capital"] = "the holdings and the cash take its place"
        idle["delisting_return"] = "a delisted stock is left alone"
        others: tuple[str, ...] = ("quantiles", "borrow_bps", "benchmark")
        if self.policy:
            others = (*OF_MANY_STOCKS, "threshold")
        return dict.fromkeys(others, "the leading strategy does not read it") | idle

    def run(self, universe: Universe, views: pd.DataFrame, horizon: int, delay: int = 0) -> Trading:
        """Trade each forecast from its fill until the next one's, or until it runs out.

        Args:
            universe: The instruments, with their history before the forecasts.
            views: Indexed by the day of the forecast's last known bar. `signal` is higher the more
                bullish the forecast, and its sign is the side. `probability`, of that side, is
                optional. Many instruments also need `ticker`. Rows that are True in a column
                `validation` come before the others, and only show a policy what a score is worth.
            horizon: The bars for which a forecast holds.
            delay: 0 fills in the next bar, at its open if that is a real price and else at its
                close. 1 or more fills at the close that many bars after the forecast.

        Returns:
            Each strategy's net `returns` by date, its `positions` and its `trades`, with the tables
            and the warnings of a run's page.
        """
        policies = self.policies(universe)
        views = views[views.index + max(delay, 1) < len(universe)]
        decisions = self.decisions(schedule.with_next_date(universe), views, horizon, delay)
        if not decisions or min(decisions) + 1 >= len(universe):
            no_dates = universe.dates[:0].rename("date")
            return Trading(pd.DataFrame([], no_dates, list(policies), dtype=float))

        days = tested(views).index
        self.check(universe, days.min(), days.max())
        venue = self.venue(universe, days.min(), in_lots=bool(self.capital))
        simulation = self.simulation(venue, views, horizon, delay, decisions)
        trading = Statement(simulation, policies, self.capital).trading()

        if self.threshold is None or "probability" in views:
            return trading
        warning = (
            f"{WARNING}threshold={self.threshold:g} has no effect, since these forecasts have no "
            "probabilities."
        )
        return replace(trading, warnings=(warning, *trading.warnings))

    def decisions(
        self, dates: pd.DatetimeIndex, views: pd.DataFrame, horizon: int, delay: int
    ) -> dict[int, int]:
        """Each day at whose close the policies are asked, with the day of their forecasts.

        `dates` are those of the bars, and then that of the next one.
        """
        views = tested(views)
        if views.empty:
            return {}
        changes = schedule.changes(dates, np.unique(views.index), horizon, self.rebalance)
        wait = schedule.wait(delay)
        return {day + wait: forecast_day for day, forecast_day in changes.items()}

    def simulation(
        self,
        venue: Venue,
        views: pd.DataFrame,
        horizon: int,
        delay: int,
        decisions: Mapping[int, int],
    ) -> Simulation:
        """The days through which policies are taken, for forecasts as `run` takes them."""
        period = schedule.period(self.rebalance, venue.data.bars_per_year)
        signals = Signals(venue.data, views, horizon, delay, period)
        return Simulation(venue, signals, decisions, self.delist_after, self.delisting_return)

    def policies(self, universe: Universe) -> dict[str, Policy]:
        """The strategies by name. The first is the leading one; the last ignores the forecasts."""
        simple: list[Policy]
        if universe.single:
            simple = [
                Timing(short=False, threshold=self.threshold),
                Timing(short=True, threshold=self.threshold),
                BuyAndHold(),
            ]
        else:
            simple = [
                TopK(self.top_k, self.swaps, self.threshold),
                LongShort(self.quantiles, self.threshold),
                EqualWeight(),
            ]
        named = {policy.name: policy for policy in simple}
        if self.policy is None:
            return named
        name = self.policy.name
        if name in (*named, benchmark.PRICES, benchmark.WITH_DIVIDENDS, "date", CASH):
            name = f"own_{name}"
        return {name: self.policy} | named

    def venue(self, universe: Universe, first: int, in_lots: bool) -> Venue:
        """The market data, rules, costs and benchmark that these settings give.

        Args:
            universe: The instruments.
            first: The day of the first forecast.
            in_lots: Whether whole lots are traded, or any fraction of a share.
        """
        untraded = None if universe.single else benchmark.ticker_of(self.benchmark, universe)
        data = MarketData(universe, untraded, Exclusion(self.exclude).table(universe))
        rules = rules_of(self.rules, universe)
        index = benchmark.benchmark_of(self.benchmark, data, first)
        venue = Venue(data, rules, self._costs(data, rules, in_lots), index, self.price_limit)
        if not in_lots:
            return venue
        if self.lot:
            lots = Lots.of(self.lot, data.tickers)
        else:
            lots = rules.lots(pd.Index(universe.symbols))
        return replace(venue, lots=lots, participation=self.participation, room=self.room)

    def _costs(self, data: MarketData, rules: Rules, in_lots: bool) -> Costs:
        """Taxes, minimum fees and impact apply only to whole lots."""
        buy_fee = BASIS_POINT * (self.cost_bps if self.buy_bps is None else self.buy_bps)
        sell_fee = BASIS_POINT * (self.cost_bps if self.sell_bps is None else self.sell_bps)
        adds_taxes = self.taxes
        if adds_taxes is None:
            adds_taxes = sell_fee - buy_fee < LEAST_DUTY
        taxed = rules.taxed(pd.Index(data.universe.symbols))
        costs = Costs(
            data,
            buy_fee,
            sell_fee,
            slippage=BASIS_POINT * self.slippage_bps,
            borrowing=BASIS_POINT * self.borrow_bps,
            taxes=rules.taxes(data.dates) * (in_lots and adds_taxes and taxed.any()),
            taxed=taxed,
        )
        if not in_lots:
            return costs
        min_fee = rules.min_fee if self.min_fee is None else self.min_fee
        return replace(costs, min_fee=min_fee, impact=self.impact)
