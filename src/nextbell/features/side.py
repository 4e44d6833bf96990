"""Side series as they stood at each issue time."""

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.data.side import Source
from nextbell.features.base import FeatureSet


class SideFeatures(FeatureSet):
    """The latest released value of each column of `series`.

    A series with `regions` is used only for a market in one of them.
    """

    def __init__(self, series: dict[str, Source], region: str | None = None) -> None:
        self.series = series
        self.region = region

    def sources(self) -> dict[str, Source]:
        return {
            name: source
            for name, source in self.series.items()
            if source is not None
            and (
                self.region is None
                or self.region in (getattr(source, "regions", None) or [self.region])
            )
        }

    def transform(self, market: Market) -> pd.DataFrame:
        if not self.sources():
            raise UserError(f"No side series is declared for dataset.region={self.region}.")
        tables = [market.side[name].latest(market.issues) for name in self.sources()]
        return pd.concat(tables, axis="columns").set_axis(market.bars.index)
