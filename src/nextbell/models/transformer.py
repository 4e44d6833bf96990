"""A Transformer encoder (Vaswani et al., 2017) over the bars of a window."""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Each bar is a token with a learned position, and the output reads the last token.

    A head gives `softmax(Q K' / sqrt(d)) V`, where Q, K and V are linear in the tokens and d is
    their width (Vaswani et al., 2017).

    Attention is not masked: every bar of a window is known when its forecast is issued.

    Args:
        n_features: The columns of the input, which is (batch, window, features).
        n_outputs: The columns of the output, which is (batch, outputs).
        window: The bars in a window.
        units: The width of a token, a multiple of `heads`. Feed-forward layers are twice as wide.
        heads: The attention heads of a layer.
        layers: The encoder layers.
        dropout: The share of activations dropped in each layer.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        window: int,
        units: int = 16,
        heads: int = 2,
        layers: int = 2,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if heads < 1 or units % heads:
            raise ValueError("units must be a multiple of heads")
        self.embedding = nn.Linear(n_features, units)
        self.positions = nn.Parameter(0.1 * torch.randn(window, units))
        self.encoder = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(units, heads, 2 * units, dropout, batch_first=True)
                for _ in range(layers)
            )
        )
        self.output = nn.Linear(units, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.encoder(self.embedding(x) + self.positions)[:, -1])
