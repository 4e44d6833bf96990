"""pytorch-tabnet's network, in the shape that the trainer and the selector need."""

import torch
from pytorch_tabnet.tab_network import TabNet
from torch import Tensor, nn


class TabNetModule(nn.Module):
    """TabNet (Arik and Pfister, 2021), which reads only the last bar of each window.

    Step i has the mask `M_i = sparsemax(P_i * h_i(a))`, where a is what the step before passed on,
    and `P_i` the product of `gamma - M_j` over the earlier steps j.

    It decides in several steps. At each, a sparse *mask* picks the inputs that the step reads.

    Args:
        n_features: The inputs at each bar.
        n_outputs: The numbers that it gives for a sample.
        units: The width of a step's decision and of its attention: the library's `n_d` and `n_a`.
        steps: How many steps there are.
        gamma: How freely later steps reuse an input. At 1, one that a step used in full is spent.
        sparsity: The weight of the masks' entropy in the loss. More gives sparser masks.
        columns: How many columns each input has, which share its weight in a mask. All the inputs'
            first columns come before their second ones.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        units: int = 8,
        steps: int = 3,
        gamma: float = 1.3,
        sparsity: float = 1e-3,
        columns: int = 1,
    ) -> None:
        super().__init__()
        self.sparsity = sparsity
        self.n_features = n_features
        groups = torch.eye(n_features).repeat(1, columns)
        self.net = TabNet(
            n_features * columns,
            n_outputs,
            n_d=units,
            n_a=units,
            n_steps=steps,
            gamma=gamma,
            virtual_batch_size=128,
            momentum=0.1,
            group_attention_matrix=groups,
        )
        # The library keeps this matrix as a plain attribute, which `.to()` and `.double()` miss.
        encoder = self.net.tabnet.encoder
        del encoder.group_attention_matrix
        encoder.register_buffer("group_attention_matrix", groups, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs). It sets `penalty` too."""
        output, negative_entropy = self.net(x[:, -1])
        self.penalty = -self.sparsity * negative_entropy
        return output

    def masks(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The aggregate mask (batch, features), and those of the steps (steps, batch, features)."""
        aggregate, steps = self.net.forward_masks(x[:, -1])
        by_step = torch.stack(list(steps.values()))
        return aggregate[:, : self.n_features], by_step[:, :, : self.n_features]
