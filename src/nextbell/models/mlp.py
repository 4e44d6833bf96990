"""The COVID-19 paper's feed-forward network."""

import numpy as np
from torch import Tensor, nn

from nextbell.core.errors import choose


def widths(first: int, hidden_layers: int, shape: str) -> list[int]:
    """The first layer and the hidden ones. A brick keeps its width; a funnel narrows to 1."""
    last = choose({"brick": first, "funnel": 1}, shape, "shape")
    return [round(width) for width in np.linspace(first, last, hidden_layers + 2)[:-1]]


class Mlp(nn.Module):
    """Reads each window's last bar."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        first_neuron: int = 20,
        hidden_layers: int = 2,
        shape: str = "brick",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for width in widths(first_neuron, hidden_layers, shape):
            self.layers.extend([nn.Linear(n_features, width), nn.ReLU(), nn.Dropout(dropout)])
            n_features = width
        self.layers.append(nn.Linear(n_features, n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x[:, -1])
