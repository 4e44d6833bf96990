"""LSTM, GRU and bidirectional LSTM networks."""

import torch
from torch import Tensor, nn

from nextbell.core.errors import choose

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "bilstm": nn.LSTM}


class Encoder(nn.Module):
    """(batch, steps, features) -> (batch, steps, units). A BiLSTM has half the units each way."""

    def __init__(self, cell: str, n_features: int, units: int) -> None:
        super().__init__()
        both_ways = cell == "bilstm"
        hidden = units // 2 if both_ways else units
        self.rnn = choose(CELLS, cell, "cell")(
            n_features, hidden, batch_first=True, bidirectional=both_ways
        )
        self.units = 2 * hidden if both_ways else hidden

    def forward(self, x: Tensor) -> Tensor:
        return self.rnn(x)[0]

    def summary(self, x: Tensor) -> Tensor:
        """(batch, units): each direction's state once it has read the whole window."""
        h, forwards = self(x), self.rnn.hidden_size
        return torch.cat([h[:, -1, :forwards], h[:, 0, forwards:]], dim=1)


class Recurrent(nn.Module):
    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        cell: str = "lstm",
        units: int = 64,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(cell, n_features, units)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(self.encoder.units, n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.encoder.summary(x))
