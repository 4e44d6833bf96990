"""LSTM, GRU and bidirectional LSTM networks."""

import torch
from torch import Tensor, nn

from nextbell.core.errors import choose
from nextbell.models import compiled_cells

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "bilstm": nn.LSTM}
COMPILED_UNITS = 256  # Up to this width, nextbell's kernels are faster than torch's.


class Encoder(nn.Module):
    """One recurrent layer, which the larger networks are built from.

    Args:
        cell: `lstm`, `gru`, or `bilstm`, which has half the units in each direction.
        n_features: The inputs at each step.
        units: The width of its states. A `bilstm` rounds it down to an even number.
    """

    def __init__(self, cell: str, n_features: int, units: int) -> None:
        super().__init__()
        both_ways = cell == "bilstm"
        hidden = units // 2 if both_ways else units
        self.rnn = choose(CELLS, cell, "cell")(
            n_features, hidden, batch_first=True, bidirectional=both_ways
        )
        self.units = 2 * hidden if both_ways else hidden
        self.compiled = not both_ways and units <= COMPILED_UNITS

    def forward(self, x: Tensor) -> Tensor:
        """(batch, steps, features) -> the hidden states (batch, steps, units)."""
        if self.compiled and compiled_cells.takes(x, *self.rnn.all_weights[0]):
            return compiled_cells.hidden_states_of(self.rnn, x)
        return self.rnn(x)[0]

    def summary(self, x: Tensor) -> Tensor:
        """(batch, units): each direction's state once it has read the whole window."""
        h = self(x)
        if not self.rnn.bidirectional:
            return h[:, -1]
        forwards = self.rnn.hidden_size
        return torch.cat([h[:, -1, :forwards], h[:, 0, forwards:]], dim=1)


class Recurrent(nn.Module):
    """A recurrent layer that reads the window, and a linear output on its final state.

    With each gate a sigmoid of a linear map of the input x and the last state h:

        c = f * c + i * tanh(x W + h U + b);  h = o * tanh(c)     LSTM
        h = z * h + (1 - z) * tanh(x W + b + r * (h U + d))       GRU

    These are torch's forms of Hochreiter and Schmidhuber (1997) and of Cho et al. (2014).

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        cell: `lstm`, `gru` or `bilstm`.
        units: The width of the state.
        dropout: The share of that state that is dropped in training.

    Example:
        >>> import torch
        >>> network = nextbell.Recurrent(n_features=3, n_outputs=1, cell="bilstm", units=8)
        >>> network(torch.zeros(16, 20, 3)).shape  # 16 windows of 20 bars and 3 inputs.
        torch.Size([16, 1])
    """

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
        """(batch, window, features) -> (batch, outputs)."""
        return self.output(self.encoder.summary(x))
