"""A network that attends across the stocks of a date."""

from torch import Tensor, nn
from torch.nn import functional

from nextbell.models.recurrent import Encoder


class CrossStock(nn.Module):
    """A recurrent layer sums up each stock's window, and each stock then reads the others.

    With the summaries H, (stocks, units), each head adds `softmax(Q K' / sqrt(d)) V` to H, where Q,
    K and V are linear in H and d is their width (Vaswani et al., 2017). A feed-forward network
    reads the result. The stocks have no position, so their order and number do not matter.

    It needs a trainer with `batches: by_date`, since it takes a batch for one date.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        cell: `lstm` or `gru`.
        units: The width of a summary; a multiple of `heads`.
        heads: How many heads attend.
        dropout: The share of the feed-forward units that is dropped in training.

    Example:
        >>> Network(CrossStock, Trainer(batches="by_date"), loss="correlation")
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        cell: str = "lstm",
        units: int = 32,
        heads: int = 2,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if heads < 1 or units % heads:
            raise ValueError("its units must be a multiple of its heads")
        self.heads = heads
        self.encoder = Encoder(cell, n_features, units)
        self.project = nn.Sequential(nn.LayerNorm(units), nn.Linear(units, 3 * units))
        self.merge = nn.Linear(units, units)
        self.output = nn.Sequential(
            nn.Linear(units, units), nn.SiLU(), nn.Dropout(dropout), nn.Linear(units, n_outputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        """(stocks, window, features) -> (stocks, outputs)."""
        own = self.encoder.summary(x)
        q, k, v = self.project(own).view(1, len(x), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        others = functional.scaled_dot_product_attention(q, k, v)[0].transpose(0, 1).flatten(1)
        return self.output(own + self.merge(others))
