"""A model of your own: any `nn.Module` from (batch, window, features) to (batch, outputs)."""

import torch
from torch import Tensor, nn


class DecayNet(nn.Module):
    """Encodes each bar, then averages the bars with weights that fade at a learned rate."""

    def __init__(self, n_features: int, n_outputs: int, units: int = 16) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(n_features, units), nn.Tanh())
        self.rate = nn.Parameter(torch.ones(units))
        self.head = nn.Linear(units, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        age = torch.arange(x.shape[1], device=x.device).flip(0)
        weights = torch.softmax(-age[:, None] * self.rate, dim=0)
        return self.head((self.encode(x) * weights).sum(dim=1))
