"""PLSTM-TAL: a peephole LSTM with a temporal attention layer."""

import torch
from torch import Tensor, nn

from nextbell.models.peephole import PeepholeLstm
from nextbell.models.recurrent import Encoder


class PlstmTal(nn.Module):
    """Additive attention over the hidden states. The output reads the context and the last state.

    Without `peepholes` the cell is torch's LSTM, whose activation is tanh. Without `attend` the
    output reads the last state alone.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        units: int = 64,
        activation: str = "tanh",
        dropout: float = 0.1,
        peepholes: bool = True,
        attend: bool = True,
    ) -> None:
        super().__init__()
        self.attend = attend
        self.cell = (
            PeepholeLstm(n_features, units, activation)  # Eq. 4-9.
            if peepholes
            else Encoder("lstm", n_features, units)
        )
        self.align = nn.Sequential(
            nn.Linear(units, units), nn.Tanh(), nn.Linear(units, 1, bias=False)
        )
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(2 * units if attend else units, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        h = self.cell(x)
        summary = h[:, -1]
        if self.attend:
            context = (self._weights(h)[..., None] * h).sum(dim=1)
            summary = torch.cat([context, summary], dim=1)
        return self.output(self.dropout(summary))

    def attention(self, x: Tensor) -> Tensor:
        """(batch, window): how much each bar's hidden state counts."""
        if self.attend:
            return self._weights(self.cell(x))
        return torch.eye(x.shape[1])[-1:].expand(len(x), -1)

    def _weights(self, h: Tensor) -> Tensor:
        return torch.softmax(self.align(h)[..., 0], dim=1)
