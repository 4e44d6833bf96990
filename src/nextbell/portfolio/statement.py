"""What a backtest gives: its returns, positions and trades, its tables and its warnings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import listing
from nextbell.core.text import count
from nextbell.data.calendars import bars_per_year
from nextbell.data.quotes import HOW_TO_GIVE
from nextbell.portfolio import attribution, performance
from nextbell.portfolio.costs import BASIS_POINT
from nextbell.portfolio.ledger import Ledger, are_delistings
from nextbell.portfolio.performance import STRESS, label
from nextbell.portfolio.policy import Policy
from nextbell.portfolio.simulation import Simulation

CASH = "cash"
CAPITALS = (0.1, 1, 10, 100)  # The multiples of the capital at which the first strategy is shown.
SMALL_TRACKING_ERROR = 0.5  # In % a year.
MOST_REMARKS = 4  # Of one policy, whose words may differ from day to day.
WARNING = "In the backtest, "  # Each warning begins so.
PRICES_ALONE = (
    "Against the index's own prices, which published results often use. Any dividends that they "
    "leave out flatter these excess returns."
)


@dataclass(frozen=True)
class Leader:
    """The first strategy of a backtest, whose figures stand for the run in a comparison.

    Attributes:
        against: The column of returns that it is measured against; `cash`, or None for the last.
        turnover: Its purchases and sales in a year, as a multiple of its wealth.
        strategy: Its own column. None without a backtest, and in a run stored before format 4.
        excess_return: Its mean net return over that of `against`, in % a year.
        information_ratio: That over its yearly volatility; None if it has none.
    """

    against: str | None = None
    turnover: float | None = None
    strategy: str | None = None
    excess_return: float | None = None
    information_ratio: float | None = None

    def in_words(self) -> str:
        """Its figures as a sentence; empty if it has none."""
        if self.strategy is None or self.against is None:
            return ""
        ratio = "no information ratio"
        if self.information_ratio is not None:
            ratio = f"an information ratio of {self.information_ratio:z.2f}"
        against = label(self.against)
        if against.startswith("benchmark"):
            against = f"the {against}"
        return (
            f"After costs, the portfolio {label(self.strategy)} has an excess return of "
            f"{self.excess_return:+z.1f}% a year over {against}, with {ratio} and a turnover of "
            f"{self.turnover:,.1f} times its wealth a year.{self._on_tracking_error()}"
        )

    def _on_tracking_error(self) -> str:
        """A caution where a small saving in costs would make a large information ratio."""
        if not self.excess_return or not self.information_ratio:
            return ""
        tracking_error = self.excess_return / self.information_ratio
        if tracking_error >= SMALL_TRACKING_ERROR:
            return ""
        return f" Its tracking error is only {tracking_error:.2f}%, so that ratio says little."


@dataclass(frozen=True)
class Trading:
    """The outcome of a backtest.

    Attributes:
        returns: Each strategy's net return from close to close, indexed by `date`. The first
            column is the leading strategy. An index follows the strategies, as `benchmark`. None
            where nothing could be traded.
        diagnostics: The tables and figures for the report.
        warnings: What a reader must know before trusting them.
        positions: `date`, `strategy`, `ticker` and `weight`, after that date's fills. With a
            capital, `shares` too.
        trades: A row for each fill, at the quoted price, with its costs.
        leader: What the tables of a sweep need to know of the first strategy.
    """

    returns: pd.DataFrame | None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    positions: pd.DataFrame | None = None
    trades: pd.DataFrame | None = None
    leader: Leader = field(default_factory=Leader)


class Statement:
    """Takes each policy through a simulation, and draws up the `Trading` from their ledgers.

    Args:
        simulation: The days, the market data and the forecasts.
        policies: By their columns in `backtest.csv`. The first is the leading strategy. Without an
            index, the last is the benchmark.
        capital: The money at the start; None for fractions of a share, from a wealth of 1.
    """

    def __init__(
        self, simulation: Simulation, policies: Mapping[str, Policy], capital: float | None
    ) -> None:
        self.simulation = simulation
        self.policies = policies
        self.capital = capital
        self.venue = simulation.venue
        self.data = simulation.venue.data
        self.bars_per_year = bars_per_year(self.data.dates)
        self.first, *_, self.last = policies
        self.ledgers = {
            name: simulation.run(policy, capital or 1.0) for name, policy in policies.items()
        }

    def trading(self) -> Trading:
        """The returns, positions and trades of all strategies, with their tables and warnings."""
        positions = {name: self._positions(ledger) for name, ledger in self.ledgers.items()}
        trades = {name: self._trades(ledger) for name, ledger in self.ledgers.items()}
        return Trading(
            returns=pd.DataFrame({name: table["net"] for name, table in self._bars.items()}),
            diagnostics=self._diagnostics(),
            warnings=(*self._on_quotes(), *self._on_delistings(), *self._on_policies()),
            positions=self._by_date(positions),
            trades=self._by_date(trades),
            leader=self._leader,
        )

    # What is compared.

    @cached_property
    def _bars(self) -> dict[str, pd.DataFrame]:
        """Each strategy's `Ledger.bars`, and then the index's, which never trades."""
        bars = {name: ledger.bars for name, ledger in self.ledgers.items()}
        if self.venue.benchmark:
            for name, net in self.venue.benchmark.returns(self.data, self.simulation.days).items():
                bars[name] = (0 * bars[self.last]).assign(net=net, positions=1)
        return bars

    @cached_property
    def _benchmarks(self) -> dict[str, str]:
        """What the strategies are measured against, the fairest first, each with a remark."""
        if not self.venue.benchmark:
            return {self.last: ""}
        columns = [name for name in self._bars if name not in self.ledgers]
        return dict(zip(columns, (self.venue.benchmark.in_words(), PRICES_ALONE), strict=False))

    @property
    def _benchmark(self) -> str:
        return next(iter(self._benchmarks))

    @cached_property
    def _neutral(self) -> list[str]:
        """The strategies that are measured against cash."""
        if self.data.universe.single:
            return []
        return [name for name, policy in self.policies.items() if policy.market_neutral]

    @cached_property
    def _against(self) -> pd.Series:
        """The net returns that the first strategy is measured against, under their name."""
        if self.first in self._neutral:
            return pd.Series(0.0, self._bars[self.first].index, name=CASH)
        return self._bars[self._benchmark]["net"].rename(self._benchmark)

    @cached_property
    def _leader(self) -> Leader:
        bars = self._bars[self.first]
        excess = (bars["net"] - self._against).to_numpy()
        ratio = float(performance.ratio(excess, self.bars_per_year))
        return Leader(
            against=str(self._against.name),
            turnover=float(bars["traded"].mean() * self.bars_per_year),
            strategy=self.first,
            excess_return=float(100 * excess.mean() * self.bars_per_year),
            information_ratio=None if np.isnan(ratio) else ratio,
        )

    @cached_property
    def _stressed(self) -> pd.Series | None:
        if self.simulation.delisting_return is not None:
            return None
        return performance.at_stress(self._bars)

    # Tables and figures.

    def _diagnostics(self) -> list[Diagnostic]:
        between_decisions = np.median(np.diff(list(self.simulation.decisions)))
        diagnostics = performance.summary(
            self._bars,
            self._benchmarks,
            self._neutral,
            self.bars_per_year,
            held_for=int(max(self.simulation.signals.horizon, between_decisions)),
            note=f"{self._costs_in_words()} {self._fills_in_words()}",
            stressed=self._stressed,
        )
        bars = self._bars[self.first]
        diagnostics.append(performance.excess_over_time(self.first, bars, self._against))
        diagnostics.append(performance.by_year(self.first, bars, self._against, self.bars_per_year))
        if self.capital:
            diagnostics.append(self._by_capital(self.capital))
        if len(self.data.tickers) > 1:
            diagnostics.append(self._by_source())
            diagnostics.append(performance.turnover(self.ledgers))
            diagnostics.append(performance.by_stock(self.ledgers, self.data.tickers))
        return diagnostics

    def _by_capital(self, capital: float) -> Diagnostic:
        ledgers = {}
        for multiple in CAPITALS:
            size = capital * multiple
            if multiple == 1:
                ledgers[size] = self.ledgers[self.first]
            else:
                ledgers[size] = self.simulation.run(self.policies[self.first], size)
        return performance.by_capital(self.first, ledgers, self._against, self.bars_per_year)

    def _by_source(self) -> Diagnostic:
        days = self.simulation.days
        index = self.venue.benchmark
        if index and index.weights is not None:
            against = self._benchmark
            benchmark_weights = index.weights[days]
        else:  # An index without weights cannot be split, so equal weights stand in for it.
            against = self.last
            benchmark_weights = self.ledgers[self.last].weights

        active = {name: ledger.weights for name, ledger in self.ledgers.items() if name != against}
        for name in active.keys() - self._neutral:
            active[name] = active[name] - benchmark_weights
        parts = attribution.sources(self.data, days, active)
        excess = performance.excess_over(against, self._bars, self._neutral)
        excess = {name: excess[name] for name in active}
        return performance.by_source(parts, excess, against, self.bars_per_year)

    def _costs_in_words(self) -> str:
        costs = self.venue.costs
        days = self.simulation.days
        buying, selling = (rate / BASIS_POINT for rate in costs.rates(days[-1]))
        extras = "slippage and the last day's taxes" if costs.taxes.any() else "slippage"
        words = (
            f"With {extras}, buying costs {buying:g} basis points and selling {selling:g}. A short "
            f"position costs {costs.borrowing / BASIS_POINT:g} a year."
        )
        if not self.capital:
            return words
        words += f" A capital of {self.capital:,.0f} is traded in whole lots"
        if costs.min_fee:
            words += f", for a fee of at least {costs.min_fee:g}"
        if np.isnan(self.data.volumes[days.start :]).all():
            return f"{words}. The data has no volumes, so orders have no impact and no cap."
        return (
            f"{words}. An order also pays for its impact, and takes at most "
            f"{100 * self.venue.participation:g}% of a bar's volume."
        )

    def _fills_in_words(self) -> str:
        delay = self.simulation.signals.delay
        if delay == 1:
            return "Orders are filled at the next close."
        if delay:
            return f"Orders are filled at the close {delay} bars after the forecast."
        opens, closes = (
            (session.can_buy | session.can_sell)[self.simulation.days].sum()
            for session in self.simulation.sessions
        )
        return (
            "Orders are filled at the next open where the past shows it to be a real price "
            f"({opens / closes:.0%} of bars), and else at that bar's close."
        )

    # Positions and trades.

    def _positions(self, ledger: Ledger) -> pd.DataFrame:
        bars, instruments = ledger.shares.nonzero()
        columns = {
            "day": bars + self.simulation.days.start,
            "instrument": instruments,
            "weight": ledger.weights[bars, instruments],
        }
        if self.venue.lots:
            columns["shares"] = ledger.shares[bars, instruments]
        return pd.DataFrame(columns)

    def _trades(self, ledger: Ledger) -> pd.DataFrame:
        """At quoted prices, which an account without lots does not use."""
        trades = ledger.trades
        if self.venue.lots:
            return trades
        ratios = self.data.ratios[trades["day"], trades["instrument"]]
        trades = trades.assign(shares=trades["shares"] / ratios, price=trades["price"] * ratios)
        return trades.drop(columns=["ordered", "tax"])

    def _by_date(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The strategies' tables as one, with dates and tickers in place of their numbers."""
        numbered = [table.assign(strategy=i) for i, table in enumerate(tables.values())]
        table = pd.concat(numbered).sort_values("day", kind="stable", ignore_index=True)
        keys = {
            "date": self.data.dates[table.pop("day")],
            "strategy": pd.Categorical.from_codes(table.pop("strategy"), list(tables)),
            "ticker": pd.Categorical.from_codes(table.pop("instrument"), self.data.tickers),
        }
        return pd.DataFrame(keys).join(table)

    # Warnings.

    def _on_quotes(self) -> list[str]:
        if not self.venue.lots:
            return []
        unquoted = self.data.trading & self.data.members & ~self.data.universe.has_quote
        tickers = self.data.tickers[unquoted[self.simulation.days].any(axis=0)]
        if tickers.empty:
            return []
        return [
            f"{WARNING}the lots of {listing(tickers, 3)} are bought at adjusted prices where their "
            f"quotes are not known, so sizes and impact are not as they were. {HOW_TO_GIVE}"
        ]

    def _on_delistings(self) -> list[str]:
        delisting_return = self.simulation.delisting_return
        trades = pd.concat([ledger.trades for ledger in self.ledgers.values()], ignore_index=True)
        delisted = trades["instrument"][are_delistings(trades, self.data)].nunique()
        words = (
            f"{WARNING}the bars of {delisted:,} of the stocks held end for good, and they leave at "
            f"a return of {delisting_return or 0:.0%} on the last price."
        )
        if delisted and delisting_return is not None:
            return [words]
        if self._stressed is None:
            return []
        changes = []
        for name, ledger in self.ledgers.items():
            net = 100 * ((1 + ledger.bars["net"]).prod() - 1)
            changes.append(f"{label(name)} {self._stressed[name]:+.1f}% instead of {net:+.1f}%")
        return [
            f"{words} The true return is not known. At {STRESS:.0%}, the net returns would be: "
            f"{', '.join(changes)}. backtest.delisting_return sets it."
        ]

    def _on_policies(self) -> list[str]:
        decisions = max(len(self.simulation.decisions) - 1, 1)  # The last only ends the record.
        warnings = []
        for name, ledger in self.ledgers.items():
            commonest = sorted(ledger.remarks.items(), key=lambda entry: -len(entry[1]))
            warnings += [
                f"{WARNING}on {len(dates):,} of {count(decisions, 'date')}, first on "
                f"{dates[0]:%Y-%m-%d}, {label(name)} {remark.text}"
                for remark, dates in commonest[:MOST_REMARKS]
                if len(dates) >= remark.least_share * decisions
            ]
        return warnings
