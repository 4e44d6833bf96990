"""A network that attends across the stocks of a date."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nextbell.data.samples import Samples
from nextbell.models.recurrent import Encoder

FIRST_PREFERENCE = 6.0  # At first, one head weights a stock of its own group e^6 = 400 times.


class CrossStock(nn.Module):
    """A recurrent layer sums up each stock's window, and each stock then reads the others.

    With the summaries H, (stocks, units), each head adds `softmax(Q K' / sqrt(d) + b S) V` to H,
    where Q, K and V are linear in H and d is their width (Vaswani et al., 2017). S is 1 for two
    stocks of one group, and each head learns its own b. A feed-forward network reads the result.
    The stocks have no position, so their order and number do not matter.

    It needs a trainer with `batches: by_date`, since it takes a batch for one date.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        cell: `lstm` or `gru`.
        units: The width of a summary; a multiple of `heads`.
        heads: How many heads attend.
        dropout: The share of the feed-forward units that is dropped in training.
        group: The attribute that says which stocks belong together. Those without it, as all are
            in data that lacks it, form a group of their own.

    Example:
        >>> by_date = nextbell.Trainer(batches="by_date")
        >>> model = nextbell.Network(CrossStock, by_date, loss="correlation")
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        cell: str = "lstm",
        units: int = 32,
        heads: int = 2,
        dropout: float = 0.1,
        group: str = "sector",
    ) -> None:
        super().__init__()
        if heads < 1 or units % heads:
            raise ValueError("its units must be a multiple of its heads")
        self.heads = heads
        self.group = group
        self.preference = nn.Parameter(torch.linspace(FIRST_PREFERENCE, 0, heads))
        self.encoder = Encoder(cell, n_features, units)
        self.project = nn.Sequential(nn.LayerNorm(units), nn.Linear(units, 3 * units))
        self.merge = nn.Linear(units, units)
        self.output = nn.Sequential(
            nn.Linear(units, units), nn.SiLU(), nn.Dropout(dropout), nn.Linear(units, n_outputs)
        )

    def gather_inputs(self, samples: Samples) -> Callable[[Any], np.ndarray]:
        """What makes a batch: the windows, with each stock's group as one more column."""
        groups = samples.groups(self.group).astype(np.float32)

        def batch(which: Any) -> np.ndarray:
            return np.dstack(
                [samples.windows(which), groups[which, None].repeat(samples.window, 1)]
            )

        return batch

    def forward(self, x: Tensor) -> Tensor:
        """(stocks, window, features + 1) from `gather_inputs` -> (stocks, outputs)."""
        own = self.encoder.summary(x[..., :-1])
        groups = x[:, -1, -1]
        q, k, v = self.project(own).view(1, len(x), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        # S is a product of indicators. As more columns of Q and K, it needs no table of all pairs.
        member = (groups[:, None] == groups.unique()).to(x.dtype).expand(*q.shape[:3], -1)
        width = q.shape[-1]
        q = torch.cat([q / width**0.5, self.preference[:, None, None] * member], dim=-1)
        k, v = (torch.cat([part, member], dim=-1) for part in (k, v))
        others = functional.scaled_dot_product_attention(q, k, v, scale=1.0)[0, ..., :width]
        return self.output(own + self.merge(others.transpose(0, 1).flatten(1)))
