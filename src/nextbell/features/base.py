"""The feature set's contract."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import track
from nextbell.core.stage import Stage
from nextbell.data.clock import Clock
from nextbell.data.market import Market
from nextbell.data.rows import unbroken
from nextbell.data.side import Source
from nextbell.data.universe import Universe


class FeatureSet(Stage):
    """A stage that works out input columns, with a row for each of a market's bars.

    Its columns form one named *block* of the model's inputs. It learns nothing, so it has no `fit`.
    A subclass gives `transform`, or `transform_panel` to see all instruments at once, and `warmup`
    if its first rows are undefined.

    Attributes:
        embedding: Whether the block is an embedding, such as of text. One goes round the selector,
            unless the selector names it as an input.

    Example:
        >>> class DailyRange(nextbell.FeatureSet):
        ...     def transform(self, market):
        ...         bars = market.bars
        ...         return pd.DataFrame({"range": bars["high"] / bars["low"] - 1})
        >>> DailyRange().transform(nextbell.Market.of(prices, "ACME")).shape
        (400, 1)
    """

    embedding = False

    @property
    def sees_panel(self) -> bool:
        """Whether the class has a `transform_panel` of its own."""
        return type(self).transform_panel is not FeatureSet.transform_panel

    def takes_cross_section(self) -> bool:
        """Whether `cross_section` applies by default. Side data is often alike for all stocks."""
        return not (self.embedding or self.sources())

    def sources(self) -> dict[str, Source]:
        """The side data to load. `transform` finds each in `market.side`, under the same name."""
        return {}

    def transform(self, market: Market) -> pd.DataFrame:
        """(bars, columns), indexed like `market.bars`, with NaN for a missing value.

        A row may use only what is known when that bar's forecast is issued.
        """
        if not self.sees_panel:
            raise NotImplementedError
        parts = list(self.transform_panel(Universe.of(market)))
        filled = [part for part in parts if len(part)]
        table = pd.concat(filled or parts, axis="columns")
        return table.reindex(range(len(market))).set_axis(market.bars.index)

    def transform_panel(self, universe: Universe, since: int = 0) -> Iterable[pd.DataFrame]:
        """Tables that are indexed by sample, and together hold every sample from day `since` on.

        By default there is one for each market, from `transform`. Samples are numbered by day and
        then by ticker, so `table.to_numpy()[universe.grid >= 0]` gives a whole column.

        Example:
            >>> class ExcessReturn(nextbell.FeatureSet):
            ...     def transform_panel(self, universe, since=0):
            ...         returns = universe.table("close").pct_change().where(universe.members)
            ...         excess = returns.sub(returns.mean(axis=1), axis=0)
            ...         yield pd.DataFrame({"excess": excess.to_numpy()[universe.grid >= 0]})
            >>> universe = nextbell.Universe.of_bars({"A": prices, "B": prices * 2})
            >>> next(ExcessReturn().transform_panel(universe)).shape
            (800, 1)
        """
        return market_by_market(self._checked, universe, self.lookback, since)

    def usable(self, market: Market) -> np.ndarray:
        """(bars,): False for the rows that should be neither trained on nor forecast."""
        return np.ones(len(market), dtype=bool)

    def left_out(self, market: Market) -> list[str]:
        """The names of the features that cannot be made, since this market lacks their columns."""
        return []

    def own_columns(self) -> list[str]:
        """The price file's extra columns that `transform` reads from `market.bars`."""
        return []

    def given_names(self) -> list[str]:
        """The features that the user has named. Pages show those names as they are."""
        return self.own_columns()

    def reads_column(self, name: str) -> bool:
        """Whether it would read an extra column of this name. The others are dropped."""
        return name in self.own_columns()

    def findings(self, clock: Clock) -> list[str]:
        """Sentences for the run's findings, on how the data reaches the model."""
        return []

    def warnings(self, clock: Clock) -> list[str]:
        """Sentences that bear on the result, which every output shows first."""
        return []

    def assumptions(self) -> list[str]:
        """What the verdict takes on the user's word, as clauses like `x is known by then`."""
        return []

    def _checked(self, market: Market) -> pd.DataFrame:
        table = pd.DataFrame(self.transform(market))
        if not table.index.equals(market.bars.index):
            raise UserError(
                f"The feature set {type(self).__name__} must return one row a bar, with the bars' "
                "index. Leave missing values as NaN instead of dropping their rows."
            )
        return table


def market_by_market(
    transform: Callable[[Market], pd.DataFrame],
    universe: Universe,
    lookback: int | None = None,
    since: int = 0,
) -> Iterator[pd.DataFrame]:
    """Apply `transform` to each unbroken history of each stock in turn.

    Args:
        transform: Gives a table with a row for each of a market's bars.
        universe: The stocks.
        lookback: How many bars before its own a row reads; None for the whole history.
        since: The first day that is wanted, as a position on the universe's clock.

    Yields:
        For each history, its rows on which the stock is a member, indexed by sample.
    """
    markets = list(universe.markets.values())
    for history in track(unbroken(universe, lookback, since), "Features"):
        market = markets[history.instrument]
        try:
            table = transform(market.between(history.bars.start, history.bars.stop))
        except UserError as error:
            if len(markets) == 1:
                raise
            raise UserError(f"{market.name}: {error}") from error
        wanted = (history.samples >= 0) & (history.days >= since)
        yield table[wanted].set_axis(history.samples[wanted])
