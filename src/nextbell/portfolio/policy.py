"""The contract of a policy, and what it is shown."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextbell.core.storable import Storable
from nextbell.data.universe import Universe
from nextbell.portfolio.expectations import Expectations, Outlook
from nextbell.portfolio.risk import REFIT_BARS, Risk
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.venue import Venue


class NoSolution(Exception):
    """Raised by a policy that finds no weights. The holdings are kept, and the reason is shown."""


class Remark(NamedTuple):
    """What a policy has to tell its user of one decision.

    Attributes:
        text: Completes a sentence that begins with the policy's name.
        least_share: A backtest shows it only if it is made at this share of the decisions.
    """

    text: str
    least_share: float = 0.0


@dataclass(frozen=True)
class Known:
    """What is known at a close on which a policy is asked. Nothing in it depends on a later bar.

    The backtest makes one for each call of `Policy.weights`. Unless another shape is given, an
    array has an entry for each of `tickers`, in their order.

    Attributes:
        day: The date's position in the data, counted from 0.
        holdings: Each position as a share of wealth, negative for a short one.
        wealth: The positions and the cash. Without a capital it began at 1.
        scores: Higher the more bullish the forecast, with the sign of its side. NaN for an
            instrument that has no forecast or is not a member.
        probabilities: Of that side, where the forecasts have any.

    Example:
        >>> class Calm(nextbell.Policy):
        ...     def weights(self, known: nextbell.Known):
        ...         volatility = known.returns(20).std(axis=0) * known.bars_per_year**0.5
        ...         return (known.scores > 0) * np.minimum(0.05 / volatility, 1)
        >>> universe = nextbell.Universe.of(nextbell.Market.of(prices))
        >>> views = pd.DataFrame({"signal": [1, 1, 1]}, index=[100, 101, 102])
        >>> positions = nextbell.Backtest(policy=Calm()).run(universe, views, horizon=1).positions
        >>> bool(positions.query("strategy == 'calm'")["weight"].between(0.1, 0.9).all())
        True
    """

    day: int
    holdings: np.ndarray
    wealth: float
    scores: np.ndarray
    probabilities: np.ndarray | None
    _venue: Venue = field(repr=False)
    _signals: Signals = field(repr=False)
    _remarks: list[Remark] = field(repr=False, default_factory=list)

    @property
    def date(self) -> pd.Timestamp:
        """The date of the last known bar."""
        return self._venue.data.dates[self.day]

    @property
    def tickers(self) -> pd.Index:
        """Every instrument of the data, member or not."""
        return self._venue.data.tickers

    @property
    def members(self) -> np.ndarray:
        """True where a position may be opened or enlarged."""
        return self._venue.data.eligible[self.day].copy()

    @property
    def trading(self) -> np.ndarray:
        """True for an instrument that has a bar today."""
        return self._venue.data.trading[self.day].copy()

    @property
    def most_scores(self) -> int:
        """The most instruments that have had a forecast on one day so far."""
        return int(self._signals.most_scores[self.day])

    @property
    def bars_per_year(self) -> float:
        """How many bars a year holds."""
        return self._venue.data.bars_per_year

    @property
    def horizon(self) -> int:
        """The bars for which a forecast holds."""
        return self._signals.horizon

    @property
    def interval(self) -> int:
        """The usual bars until the policy is asked again."""
        return self._signals.interval(self.day)

    @property
    def min_fee(self) -> float:
        """The least fee of an order, as a share of wealth."""
        return self._venue.costs.min_fee / self.wealth

    @property
    def lots(self) -> np.ndarray:
        """The value of each instrument's smallest order, as a share of wealth; 0 without lots."""
        lots = self._venue.lots
        shares = 0 if lots is None else lots.least
        return np.asarray(shares * self._venue.quotes(self.day) / self.wealth)

    @property
    def benchmark(self) -> np.ndarray:
        """The benchmark index's weights or, without them, `equal_weights`."""
        index = self._venue.benchmark
        if index is None or index.weights is None or not index.weights[self.day].any():
            return self.equal_weights
        return np.array(index.weights[self.day])

    @property
    def equal_weights(self) -> np.ndarray:
        """Those of the members. A stock that is held and has no bar keeps its place."""
        chosen = np.where(self.trading, self.members, self.holdings > 0)
        return np.asarray(chosen / max(chosen.sum(), 1))

    def expected_returns(self, bars: int) -> np.ndarray:
        """The return that each score promises over so many bars, by what earlier ones have earned.

        It is 0 for all until the scores have shown skill.
        """
        return self.outlook().returns(bars)

    def outlook(self, ic: float | None = None, factors: int = 20, bars: int = 250) -> Outlook:
        """What the scores promise over any time, and how fast they change.

        Args:
            ic: Their correlation with the return over the horizon; None to learn it.
            factors: As for `risk`. What those factors explain is not credited to the scores.
            bars: As for `risk`.
        """
        risk_on = partial(self._fitted_risk, factors=factors, bars=bars)
        expectations = self._signals.cached(
            ("expectations", ic, factors, bars),
            lambda: Expectations(self._venue, self._signals, risk_on, ic),
        )
        return expectations.on(self.day, self.scores)

    def remark(self, text: str, least_share: float = 0.0) -> None:
        """Tell the user something of this decision, in the run's warnings and beside the orders.

        Args:
            text: Completes a sentence that begins with the policy's name, as "held only cash."
            least_share: A backtest shows it only if it is made at this share of the decisions.
        """
        self._remarks.append(Remark(text, least_share))

    def risk(self, factors: int = 20, bars: int = 250) -> Risk:
        """The covariance of the next bar's returns, whose `variance(weights)` is a portfolio's.

        Args:
            factors: The most principal components in it.
            bars: The latest bars from which it is estimated.
        """
        risk = self._fitted_risk(self.day, factors, bars)
        return risk.at_volatility(self._venue.data.volatility[self.day])

    def costs(self, size: float) -> tuple[float, float, float, np.ndarray]:
        """The rates of buying, selling and a bar's borrowing, and each instrument's impact.

        Args:
            size: The trade whose impact is wanted, as a share of wealth. All four are shares of the
                value concerned, and the impact is on the usual volume.
        """
        costs = self._venue.costs
        buying, selling = costs.rates(self.day)
        impact = np.zeros(len(self.tickers))
        if costs.impact:
            traded = self._venue.data.usual_volumes[self.day] * self._venue.quotes(self.day)
            impact = costs.impacts(self.day, np.full(len(traded), size * self.wealth), traded)
        return buying, selling, costs.borrowing / self.bars_per_year, impact

    def returns(self, bars: int) -> np.ndarray:
        """(bars, instruments): the latest returns from close to close; NaN without a bar."""
        return self._venue.data.returns[max(self.day + 1 - bars, 0) : self.day + 1].copy()

    def attribute(self, name: str) -> np.ndarray | None:
        """Today's value of an attribute, such as `sector`; None if the data has none."""
        table = self._venue.data.attribute(name)
        return None if table is None else table[self.day].copy()

    def _fitted_risk(self, day: int, factors: int, bars: int) -> Risk:
        """The risk model of the last refit up to `day`."""
        refitted_on = day - day % REFIT_BARS
        return self._signals.cached(
            ("risk", refitted_on, factors, bars),
            lambda: Risk.estimated(self._venue.data, refitted_on, factors, bars),
        )


class Policy(Storable):
    """Turns forecasts, holdings and what is known into weights. A subclass writes `weights`.

    `nextbell predict --holdings` asks it only once, so its answer must depend on nothing that it
    remembers from earlier calls.

    Attributes:
        name: Its column in `backtest.csv`.
        market_neutral: Whether it is measured against cash, in place of the benchmark.
        needs_forecasts: If so, all is sold while there is no forecast, and it is not asked.

    Example:
        >>> class Best(nextbell.Policy):
        ...     def weights(self, known):
        ...         return 1.0 * (known.scores == np.nanmax(known.scores))
        >>> backtest = nextbell.Backtest(policy=Best())
        >>> backtest.policy.name
        'best'
    """

    market_neutral = False
    needs_forecasts = True

    @property
    def name(self) -> str:
        """The class's name, in lower case with underscores."""
        return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", type(self).__name__).lower()

    def check(self, universe: Universe) -> None:
        """Raise a `UserError` if the data lacks what the policy needs. Nothing is trained yet."""

    def weights(self, known: Known) -> np.ndarray:
        """(instruments,): the share of wealth to hold in each, negative for a short position.

        A position whose weight is that in `known.holdings` is not traded. Neither the long nor
        the short positions are enlarged beyond the wealth.
        """
        raise NotImplementedError
