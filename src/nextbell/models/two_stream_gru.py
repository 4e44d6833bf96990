"""The two-stream GRU, a baseline of the COVID-19 network."""

import torch
from torch import Tensor, nn

from nextbell.models.recurrent import Encoder


class TwoStreamGru(nn.Module):
    """Two GRUs, one reading the window forwards and one backwards, and a linear output on both.

    The cells are those of `Recurrent`. The COVID-19 paper names this rival without describing it.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        units: The width of each GRU's state.
        dropout: The share of the joined states that is dropped in training.
    """

    def __init__(
        self, n_features: int, n_outputs: int, units: int = 32, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.forwards = Encoder("gru", n_features, units)
        self.backwards = Encoder("gru", n_features, units)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * units, n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs)."""
        streams = [self.forwards.summary(x), self.backwards.summary(x.flip(1))]
        return self.output(torch.cat(streams, dim=1))
