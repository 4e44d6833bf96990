"""What other markets have done by the time that a forecast is issued."""

import numpy as np
import pandas as pd

from nextbell.data.market import Market
from nextbell.data.side import Source
from nextbell.features.base import FeatureSet


class World(FeatureSet):
    """Three moves for each of `markets`, in units of its recent volatility, capped at `limit`.

    `news` is the move since the last close of the forecast market that came before the issue time:
    what its price cannot yet reflect. `move` is its last closing return. `finish` is that close's
    place in its day's range, which stands for the hours after other markets had shut.
    """

    def __init__(self, markets: dict[str, Source], limit: float = 4.0) -> None:
        self.markets = markets
        self.limit = limit

    @property
    def warmup(self) -> int:
        return 1

    def sources(self) -> dict[str, Source]:
        return {f"world {name}": one for name, one in self.markets.items() if one is not None}

    def transform(self, market: Market) -> pd.DataFrame:
        priced_in = market.closes[np.maximum(market.closes.searchsorted(market.issues) - 1, 0)]
        columns = {}
        for key in self.sources():
            name = key.removeprefix("world ")
            now, then = (market.side[key].latest(times) for times in (market.issues, priced_in))
            now["news"] = now["level"] - then["level"]
            for move in ("news", "move", "finish"):
                columns[f"{name}_{move}"] = now[move] / now["volatility"]
        return pd.DataFrame(columns).clip(-self.limit, self.limit).set_axis(market.bars.index)
