"""TabLSTM's filters on the training rows."""

import numpy as np

from nextbell.core.stage import Stage
from nextbell.data.market import Market


class RowFilter(Stage):
    """Leaves out rows whose move over the next `horizon` bars lies between `low` and `high`, and,
    with `zero_volume`, rows without volume. Since it reads outcomes, only training rows pass it.
    """

    def __init__(
        self, low: float = -0.005, high: float = 0.0055, horizon: int = 1, zero_volume: bool = True
    ) -> None:
        self.low = low
        self.high = high
        self.horizon = horizon
        self.zero_volume = zero_volume

    def keep(self, market: Market) -> np.ndarray:
        move = market.close.shift(-self.horizon) / market.close - 1
        keep = (move <= self.low) | (move >= self.high)
        if self.zero_volume and "volume" in market.bars:
            traded = market.bars["volume"] > 0
            # Where a vendor gives no volume for a month on end, that says nothing about a day.
            keep &= traded | (traded.rolling(21, min_periods=1).sum() == 0)
        return keep.to_numpy()
