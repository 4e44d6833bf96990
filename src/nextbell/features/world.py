"""What other markets have done by the time that a forecast is issued."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.data import calendars
from nextbell.data.clock import Clock
from nextbell.data.market import Market
from nextbell.data.side import Source
from nextbell.data.world import OtherMarket
from nextbell.features.base import FeatureSet


@dataclass(eq=False, repr=False)
class World(FeatureSet):
    """What other markets have done: three moves of each, in units of its recent volatility.

    `news` is the move since the last close of the forecast market that came before the issue time:
    what its price cannot yet reflect. `move` is its last closing return. `finish` is that close's
    place in its day's range, which stands for the hours after other markets had shut.

    Args:
        markets: The other markets by name. One that is set to None is left out.
        limit: The largest size of a move, in those units.
    """

    markets: dict[str, OtherMarket]
    limit: float = 4.0

    @property
    def warmup(self) -> int:
        return 1

    def sources(self) -> dict[str, Source]:
        return {f"world {name}": other for name, other in self.markets.items() if other}

    def warnings(self, clock: Clock) -> list[str]:
        today = clock.issues[-1].tz_localize(None)
        ends = [calendars.ended(other.calendar, today) for other in self.markets.values() if other]
        return [sentence for sentence in dict.fromkeys(ends) if sentence]

    def transform(self, market: Market) -> pd.DataFrame:
        last_close = np.maximum(market.closes.searchsorted(market.issues) - 1, 0)
        columns = {}
        for key in self.sources():
            name = key.removeprefix("world ")
            at_issue = market.side[key].latest(market.issues)
            at_our_close = market.side[key].latest(market.closes[last_close])
            moves = {
                "news": at_issue["level"] - at_our_close["level"],
                "move": at_issue["move"],
                "finish": at_issue["finish"],
            }
            for kind, move in moves.items():
                columns[f"{name}_{kind}"] = move / at_issue["volatility"]
        return pd.DataFrame(columns).clip(-self.limit, self.limit).set_axis(market.bars.index)
