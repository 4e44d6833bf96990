"""A one-dimensional convolutional network."""

from torch import Tensor, nn


class Cnn(nn.Module):
    """One convolution along the window and a linear output: a baseline of the PLSTM-TAL paper.

    A channel at bar t is `relu(b + sum_k x[t - k] w_k)`, over the kernel's bars k.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        window: The bars in a sample.
        channels: How many filters the convolution has.
        kernel: How many bars a filter spans. The window is padded with zeros at its start.
        dropout: The share of the filters' outputs that is dropped in training.

    Example:
        >>> from functools import partial
        >>> model = nextbell.Network(partial(Cnn, channels=32, kernel=5))
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        window: int,
        channels: int = 16,
        kernel: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.ConstantPad1d((kernel - 1, 0), 0.0),
            nn.Conv1d(n_features, channels, kernel),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(channels * window, n_outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs)."""
        return self.layers(x.transpose(1, 2))
