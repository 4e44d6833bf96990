"""The COVID-19 paper's feed-forward network."""

import numpy as np
from torch import Tensor, nn

from nextbell.core.errors import choose


def widths(first: int, hidden_layers: int, shape: str) -> list[int]:
    """The widths of the first layer and of each hidden one.

    Args:
        first: The first layer's width.
        hidden_layers: How many layers follow it, without the output.
        shape: A `brick` keeps its width. A `funnel` narrows evenly towards 1 at the output.

    Example:
        >>> widths(20, 2, "funnel")
        [20, 14, 7]
    """
    last = choose({"brick": first, "funnel": 1}, shape, "shape")
    return [round(width) for width in np.linspace(first, last, hidden_layers + 2)[:-1]]


class Mlp(nn.Module):
    """A feed-forward network of ReLU layers, which reads only the last bar of each window.

    Each layer is `relu(x W + b)`, and the output is linear, as in section 4.4 of the COVID-19
    paper.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        first_neuron: The first layer's width.
        hidden_layers: How many layers follow the first, without the output.
        shape: `brick` or `funnel`, as `widths` explains.
        dropout: The share of each layer's units that is dropped in training.

    Example:
        >>> from functools import partial
        >>> model = nextbell.Network(partial(Mlp, first_neuron=10, shape="funnel"))
    """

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
        """(batch, window, features) -> (batch, outputs)."""
        return self.layers(x[:, -1])
