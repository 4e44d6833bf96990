"""A one-dimensional convolutional network."""

from torch import Tensor, nn


class Cnn(nn.Module):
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
        return self.layers(x.transpose(1, 2))
