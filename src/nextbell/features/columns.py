"""A price file's own columns, given to the model as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.core.text import count
from nextbell.data.market import BAR_COLUMNS, Market
from nextbell.features.base import FeatureSet


@dataclass(eq=False, repr=False)
class Columns(FeatureSet):
    """Numeric columns that stand beside the prices in the user's file or DataFrame.

    nextbell cannot check how a column was made, so the verdict says that it takes the user's word
    for when each value was known. An empty cell is a missing value, and is never filled from a
    later row.

    Args:
        names: The columns, spelt as in the file. One name may stand without a list.
        lag: The bars after its own at whose close a value is known. With 0, a row's value is known
            at that row's close and forecasts the next bar.

    Example:
        >>> market = nextbell.Market.of(prices.head(3).assign(signal=[1.0, 2.0, 3.0]), "ACME")
        >>> nextbell.Columns("signal", lag=1).transform(market)["signal"].tolist()
        [nan, 1.0, 2.0]
    """

    names: Sequence[str] | str = ()
    lag: int = 0

    @property
    def warmup(self) -> int:
        """The first `lag` bars have no value yet."""
        if type(self.lag) is not int or not 0 <= self.lag < 1_000_000:
            raise UserError(
                f"features.columns.lag={self.lag} is not a number of bars from 0 up. A negative "
                "lag would read the future."
            )
        return self.lag

    def own_columns(self) -> list[str]:
        """The columns' names, each once."""
        names = self.names if pd.api.types.is_list_like(self.names) else [self.names]
        return list(dict.fromkeys(str(name) for name in names if name is not None))

    def transform(self, market: Market) -> pd.DataFrame:
        """(bars, names): each column, `lag` bars late."""
        names = self.own_columns()
        if not names:
            raise UserError(
                "features=columns needs the names of your file's columns, as in "
                "'features.columns.names=[signal]'. `nextbell inspect FILE` lists them."
            )
        for name in names:
            if name not in market.bars:
                raise no_such_column(name, market)
        return market.bars[names].shift(self.warmup)

    def assumptions(self) -> list[str]:
        """That each value was known when `lag` says."""
        names = self.own_columns()
        noun = "column" if len(names) == 1 else "columns"
        when = "by its own row's close"
        if self.lag:
            when = f"by the close {count(self.lag, 'bar')} after its row"
        return [f"each value of the {noun} {listing(names)} was known {when}"]


def no_such_column(name: str, market: Market) -> UserError:
    """The error for a column that `market` lacks, with the nearest of those that it has."""
    own = {str(column).casefold(): column for column in market.bars if column not in BAR_COLUMNS}
    near = get_close_matches(name.casefold(), own, 1)
    if near:
        advice = f"Did you mean {quoted(own[near[0]])}?"
    elif name.casefold() in BAR_COLUMNS:
        advice = "For prices and volume, use features=ohlcv."
    else:
        advice = "`nextbell inspect FILE` shows how each column is read."
    if own:
        advice = f"Its own columns are {listing(own.values())}. {advice}"
    return UserError(
        f"features.columns.names has {quoted(name)}, but {market.name} has no column of numbers "
        f"by that name. {advice}"
    )
