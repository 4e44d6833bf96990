"""The contractive autoencoder of PLSTM-TAL."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor, nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.samples import Samples, Task
from nextbell.numerics.training.autoencoder import fit_autoencoder, loss_curves
from nextbell.numerics.training.trainer import Trainer
from nextbell.selection.base import Selector


class ContractiveAutoencoder(nn.Module):
    """An autoencoder that is penalised when its codes are sensitive to small changes of the input.

    A sigmoid layer gives the codes h, and a linear layer rebuilds the input from them. The
    equation numbers are those of the PLSTM-TAL paper.

    Args:
        n_features: The inputs of a row.
        codes: The width of h.
    """

    def __init__(self, n_features: int, codes: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(n_features, codes)
        self.decoder = nn.Linear(codes, n_features)

    def encode(self, x: Tensor) -> Tensor:
        """(batch, features) -> the codes h, (batch, codes)."""
        return torch.sigmoid(self.encoder(x))

    def contraction(self, h: Tensor) -> Tensor:
        """(batch,): the squared Frobenius norm of the encoder's Jacobian at the codes `h` (eq. 2).

        A sigmoid layer's Jacobian is diag(h (1 - h)) W, so no derivative has to be taken.
        """
        return (h * (1 - h)) ** 2 @ (self.encoder.weight**2).sum(dim=1)

    def forward(self, x: Tensor, weight: float) -> Tensor:
        """The batch's mean loss (eq. 3): the squared error plus `weight` times the contraction."""
        h = self.encode(x)
        return (((self.decoder(h) - x) ** 2).sum(dim=1) + weight * self.contraction(h)).mean()


@dataclass(eq=False, repr=False)
class Cae(Selector):
    """Replaces the features with the codes of a `ContractiveAutoencoder`. It reads no labels.

    It minimises `|x - g(h(x))|^2 + weight |dh/dx|^2`, in which the second norm is Frobenius' (Rifai
    et al., 2011; eq. 3 of PLSTM-TAL's paper).

    Args:
        codes: How many codes to make; never more than there are inputs.
        weight: How much the contraction counts beside the reconstruction error: the paper's lambda.
        trainer: The optimizer and when to stop; by default Adam, for at most 40 epochs.
        inputs: The blocks that it replaces, as for `Selector`.

    Attributes:
        weights_: The autoencoder's parameters by name.
        history_: Its losses by epoch.
        recent_: (rows, codes), the codes of the last 120 training rows, for the report.

    Example:
        >>> nextbell.Cae(codes=8, inputs=["ta40"]).output_names(2)
        ['code_1', 'code_2']
    """

    supervised = False

    codes: int = 16
    weight: float = 1e-3
    trainer: Trainer | None = None
    inputs: list[str] | None = None

    def learn(self, train: Samples, valid: Samples, task: Task) -> None:
        x = train.last()
        self.weights_, self.history_ = fit_autoencoder(
            self.trainer or Trainer("adam", 1e-2, batch_size=128, epochs=40, max_steps=1500),
            lambda: ContractiveAutoencoder(x.shape[1], min(self.codes, x.shape[1])),
            lambda module, batch: module(batch, self.weight),
            x,
        )
        self.recent_ = self.project(x[-120:])

    def project(self, x: np.ndarray) -> np.ndarray:
        return expit(x @ self.weights_["encoder.weight"].T + self.weights_["encoder.bias"])

    def diagnostics(self) -> list[Diagnostic]:
        codes = (self.recent_ - self.mean_) / self.scale_
        table = pd.DataFrame(codes.T, index=self.output_names(codes.shape[1]))
        return [
            loss_curves("Contractive autoencoder loss", self.history_),
            Diagnostic(
                "Autoencoder codes on the last training rows",
                "heatmap",
                table.rename_axis(columns="row"),
                "standard deviations",
            ),
        ]
