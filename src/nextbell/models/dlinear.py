"""DLinear (Zeng et al., 2023)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DLinear(nn.Module):
    """One linear map over time for each feature's moving average, and one for what that leaves.

    A feature x gives `m W_trend + (x - m) W_remainder`, where m is its moving average (Zeng et al.,
    2023).

    The paper forecasts each input series from itself. Here the label is not one of the inputs, so
    each output is a weighted sum of the features' forecasts.

    Args:
        n_features: The columns of the input, which is (batch, window, features).
        n_outputs: The columns of the output, which is (batch, outputs).
        window: The bars in a window.
        kernel: The bars in the centred moving average. The window's ends are repeated to fill it.
        individual: Give each feature its own two maps, instead of one pair for all.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        window: int,
        kernel: int = 25,
        individual: bool = False,
    ) -> None:
        super().__init__()
        if kernel < 1:
            raise ValueError("kernel must be 1 or more")
        self.kernel = kernel
        shape = n_features if individual else 1, window, n_outputs
        # Both maps start as the window's mean.
        self.trend = nn.Parameter(torch.full(shape, 1 / window))
        self.remainder = nn.Parameter(torch.full(shape, 1 / window))
        self.mix = nn.Parameter(torch.full((n_features, n_outputs), 1 / n_features))
        self.bias = nn.Parameter(torch.zeros(n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        series = x.transpose(1, 2)
        padded = functional.pad(series, (self.kernel // 2, (self.kernel - 1) // 2), "replicate")
        trend = functional.avg_pool1d(padded, self.kernel, stride=1)
        return (
            torch.einsum("bft,fto->bo", trend, self.trend * self.mix[:, None])
            + torch.einsum("bft,fto->bo", series - trend, self.remainder * self.mix[:, None])
            + self.bias
        )
