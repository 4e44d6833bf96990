"""The components of a decomposition, as features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.data.market import Market
from nextbell.decomposition.base import Decomposition
from nextbell.features.base import FeatureSet


@dataclass(eq=False, repr=False)
class Components(FeatureSet):
    """Where each component of the window that ends at a bar stands, and how it last moved.

    A component gives two columns, both as shares of the bar's close. The one with its name is its
    last point, which for the trend is measured from the close. `<name>_step` is its last change
    within the same window, so the steps add up to the close's own change.

    Args:
        decomposition: Splits each trailing window.
        levels: Give each component's last point alone, in the unit of the prices.
    """

    decomposition: Decomposition
    levels: bool = False

    @property
    def warmup(self) -> int:
        return self.decomposition.window - 1

    def transform(self, market: Market) -> pd.DataFrame:
        close = market.close.to_numpy()
        names = self.decomposition.names
        ends = self.decomposition.trailing(close, 2, self.cache)  # (bars, components, 2)
        last = ends[:, :, 1]
        if self.levels:
            return pd.DataFrame(last, index=market.bars.index, columns=names)
        steps = last - ends[:, :, 0]
        trend = last[:, -1] - close
        return pd.DataFrame(
            np.column_stack([last[:, :-1], trend, steps]) / close[:, None],
            index=market.bars.index,
            columns=[*names, *(f"{name}_step" for name in names)],
        )
