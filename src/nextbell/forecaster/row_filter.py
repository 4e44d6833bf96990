"""TabLSTM's filters on the training rows."""

from dataclasses import dataclass

import numpy as np

from nextbell.core.stage import Stage
from nextbell.data.market import Market


@dataclass(eq=False, repr=False)
class RowFilter(Stage):
    """Leaves out of training the rows whose move is too small to learn from, or that had no trades.

    It reads outcomes, so it is applied to the rows that a model learns from, and never to those
    that are tested. `lookahead=[test_filter]` shows what filtering those too would do to a score.

    Args:
        low: A row is kept if its return is at most this, such as -0.005 for a fall of 0.5%.
        high: A row is also kept if its return is at least this.
        horizon: How many bars after the row that return spans.
        zero_volume: Whether to leave out the rows without volume.
    """

    low: float = -0.005
    high: float = 0.0055
    horizon: int = 1
    zero_volume: bool = True

    def keep(self, market: Market) -> np.ndarray:
        """(bars,): True for the rows to keep. The last `horizon` have no outcome, and are False."""
        move = market.close.shift(-self.horizon) / market.close - 1
        keep = (move <= self.low) | (move >= self.high)
        if self.zero_volume and "volume" in market.bars:
            traded = market.bars["volume"] > 0
            # Where a vendor gives no volume for a month on end, that says nothing about a day.
            keep &= traded | (traded.rolling(21, min_periods=1).sum() == 0)
        return keep.to_numpy()
