"""A feature set of your own: a row a bar, from that bar and earlier ones."""

import pandas as pd

from nextbell import FeatureSet, Market


class Channel(FeatureSet):
    """Where the close stands between the lowest and the highest of the last `bars` closes."""

    def __init__(self, bars: int = 20) -> None:
        self.bars = bars

    @property
    def warmup(self) -> int:
        return self.bars - 1

    def transform(self, market: Market) -> pd.DataFrame:
        recent = market.close.rolling(self.bars)
        low, width = recent.min(), recent.max() - recent.min()
        return pd.DataFrame({"position": (market.close - low) / width, "width": width / low})
