"""The two-stream GRU, a baseline of the COVID-19 network."""

import torch
from torch import Tensor, nn

from nextbell.models.recurrent import Encoder


class TwoStreamGru(nn.Module):
    """One GRU reads the window forwards and another backwards; their states are joined."""

    def __init__(
        self, n_features: int, n_outputs: int, units: int = 32, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.forwards = Encoder("gru", n_features, units)
        self.backwards = Encoder("gru", n_features, units)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * units, n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        streams = [self.forwards.summary(x), self.backwards.summary(x.flip(1))]
        return self.output(torch.cat(streams, dim=1))
