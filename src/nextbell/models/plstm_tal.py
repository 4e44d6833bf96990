"""PLSTM-TAL: a peephole LSTM with a temporal attention layer."""

import torch
from torch import Tensor, nn

from nextbell.models.peephole import PeepholeLstm
from nextbell.models.recurrent import Encoder


class Shortcut(nn.Module):
    """A sparse linear path from every input of the window to the output.

    Attention starts out uniform, so the cell overfits before it finds a signal that lies many bars
    back. A linear path has no such start.

    Args:
        inputs: The window's bars times the inputs at each bar.
        outputs: The numbers that it gives for a sample.
        gain: Multiplies the weights, which lets the path learn ahead of the cell.
        sparsity: The weight of the L1 penalty. The default is about twice the gradient that noise
            gives a weight on ten years of daily bars.
    """

    def __init__(self, inputs: int, outputs: int, gain: float = 3, sparsity: float = 0.02) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.gain = gain
        self.sparsity = sparsity

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs)."""
        return self.gain * (x.flatten(1) @ self.weight)

    def penalty(self) -> Tensor:
        """The L1 penalty on the weights, averaged over the outputs, to add to the loss."""
        return self.sparsity * self.gain * self.weight.abs().sum() / self.weight.shape[1]


class PlstmTal(nn.Module):
    """The network of Latif et al. (2024): a peephole LSTM, with attention over its hidden states.

    The LSTM gives a hidden state h for each bar, whose weight is the softmax over the bars of
    `v tanh(h W + b)` (Bahdanau et al., 2015). The weighted sum of the states is the *context*. A
    linear output reads the context and the last state; the paper leaves that choice open.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        window: The bars in a sample.
        units: The width of the hidden state.
        activation: The cell's: `relu`, `tanh`, `linear` or `sigmoid`.
        dropout: The share of the output's inputs that is dropped in training.
        peepholes: If false, the cell is torch's LSTM, whose activation is always tanh.
        attend: If false, the output reads the last state alone.
        shortcut: Whether to add a `Shortcut`, which the paper does not have.

    Example:
        >>> import torch
        >>> network = nextbell.PlstmTal(n_features=3, n_outputs=1, window=20, units=8)
        >>> network(torch.zeros(16, 20, 3)).shape  # 16 windows of 20 bars and 3 inputs.
        torch.Size([16, 1])
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        window: int,
        units: int = 64,
        activation: str = "tanh",
        dropout: float = 0.1,
        peepholes: bool = True,
        attend: bool = True,
        shortcut: bool = True,
    ) -> None:
        super().__init__()
        self.attend = attend
        self.cell: nn.Module
        if peepholes:
            self.cell = PeepholeLstm(n_features, units, activation)  # Eq. 4-9.
        else:
            self.cell = Encoder("lstm", n_features, units)
        self.align = nn.Sequential(
            nn.Linear(units, units), nn.Tanh(), nn.Linear(units, 1, bias=False)
        )
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(2 * units if attend else units, n_outputs)
        self.shortcut = Shortcut(window * n_features, n_outputs) if shortcut else None

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs). A shortcut sets `penalty` too."""
        h = self._states(x)
        summary = h[-1]
        if self.attend:
            context = (self._weights(h)[..., None] * h).sum(dim=0)
            summary = torch.cat([context, summary], dim=1)
        output = self.output(self.dropout(summary))
        if self.shortcut is None:
            return output
        self.penalty = self.shortcut.penalty()
        return output + self.shortcut(x)

    def attention(self, x: Tensor) -> Tensor:
        """(batch, window): how much each bar's hidden state counts."""
        if self.attend:
            return self._weights(self._states(x)).T
        return torch.eye(x.shape[1])[-1:].expand(len(x), -1)

    def _states(self, x: Tensor) -> Tensor:
        """(window, batch, units), which is how the cell stores them, so that nothing is copied."""
        return self.cell(x).transpose(0, 1)

    def _weights(self, h: Tensor) -> Tensor:
        return torch.softmax(self.align(h)[..., 0], dim=0)
