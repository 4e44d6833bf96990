"""The temporal convolutional network (Bai, Kolter and Koltun, 2018)."""

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm


class ResidualBlock(nn.Module):
    """Two causal convolutions and a shortcut, on (batch, channels, steps).

    Args:
        inputs: The channels that come in.
        channels: The channels that go out.
        kernel: How many steps a filter reads.
        dropout: The share of each convolution's outputs that is dropped in training.
    """

    def __init__(self, inputs: int, channels: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for width in (inputs, channels):
            self.layers += nn.Sequential(
                nn.ConstantPad1d((kernel - 1, 0), 0.0),
                weight_norm(nn.Conv1d(width, channels, kernel)),
                nn.ReLU(),
                nn.Dropout(dropout),
            )
        self.shortcut = nn.Identity() if inputs == channels else nn.Conv1d(inputs, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.layers(x) + self.shortcut(x)).relu()


class Tcn(nn.Module):
    """Residual blocks of doubling dilation, as many as the last step needs to see the whole window.

    A convolution of dilation d gives `sum_k x[t - d k] w_k` at bar t, and a block gives `relu(x +
    F(x))`, where F is two of them (Bai, Kolter and Koltun, 2018). Only the last bar is read,
    so each block passes on every other step, which doubles the next one's dilation.

    Args:
        n_features: The columns of the input, which is (batch, window, features).
        n_outputs: The columns of the output, which is (batch, outputs).
        window: The bars in a window.
        channels: The width of every convolution.
        kernel: The taps of every convolution, 2 or more.
        dropout: The share of activations dropped after each convolution.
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
        if kernel < 2:
            raise ValueError("kernel must be 2 or more")
        self.blocks = nn.Sequential(ResidualBlock(n_features, channels, kernel, dropout))
        while 1 + 2 * (kernel - 1) * (2 ** len(self.blocks) - 1) < window:
            self.blocks.append(ResidualBlock(channels, channels, kernel, dropout))
        self.output = nn.Linear(channels, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)
        for block in self.blocks:
            x = block(x)[..., (x.shape[-1] - 1) % 2 :: 2]
        return self.output(x[..., -1])
