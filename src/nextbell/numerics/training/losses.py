"""What a network minimises."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from nextbell.core.errors import UserError, choose
from nextbell.core.samples import Task

Distance = Callable[[Tensor, Tensor], Tensor]
AUTO = "auto"
CROSS_ENTROPY = "binary_crossentropy"


def correlation(outputs: Tensor, labels: Tensor) -> Tensor:
    """1 less Pearson's correlation over the batch, averaged over the labels' columns.

    With a batch a date, that is 1 less the day's information coefficient.
    """
    ours, true = outputs - outputs.mean(dim=0), labels - labels.mean(dim=0)
    return 1 - functional.cosine_similarity(ours, true, dim=0, eps=1e-6).mean()


def pairwise(outputs: Tensor, labels: Tensor) -> Tensor:
    """RankNet's loss (Burges et al., 2005): the mean of `log(1 + exp(s_j - s_i))`.

    s are the outputs, and the mean is over the batch's pairs in which i has the higher label.
    """
    higher = labels[:, None] > labels
    return functional.softplus((outputs - outputs[:, None])[higher]).sum() / higher.sum().clamp(1)


OF_ORDER: dict[str, Distance] = {"correlation": correlation, "pairwise": pairwise}


@dataclass(frozen=True)
class Loss:
    """A loss by name. `auto` is the cross-entropy for classes, and the squared error for numbers.

    Attributes:
        name: The value of `model.loss`: a name, or a function of (outputs, labels).
        quantile: Which quantile the `quantile` loss aims at.
    """

    name: str | Distance = AUTO
    quantile: float = 0.5

    @property
    def sets_scale(self) -> bool:
        """Whether it draws the outputs to the labels, and not only into their order."""
        return callable(self.name) or self.name not in OF_ORDER

    def function(self, task: Task) -> Distance:
        """From a batch's outputs and its (batch, labels) standardised labels to their mean loss."""
        if callable(self.name):
            return self.name
        for_classes: dict[str, Distance] = {
            AUTO: _cross_entropy,
            CROSS_ENTROPY: _cross_entropy,
            "hinge": lambda logits, y: _margins(logits, y).mean(),
            "squared_hinge": lambda logits, y: (_margins(logits, y) ** 2).mean(),
        }
        for_numbers: dict[str, Distance] = {
            AUTO: functional.mse_loss,
            "squared_error": functional.mse_loss,
            "absolute": functional.l1_loss,
            "huber": functional.huber_loss,  # Squared within one standard deviation of the labels.
            "quantile": self._pinball,
            **OF_ORDER,
        }
        if task.classes:
            labels = "classes"
            fitting = for_classes
        else:
            labels = "numbers"
            fitting = for_numbers
        if self.name not in fitting and self.name in for_classes | for_numbers:
            raise UserError(
                f"model.loss={self.name} is no loss for {labels}, which this model has to learn. "
                f"Use one of: {', '.join(fitting)}."
            )
        if not 0 < self.quantile < 1:
            raise UserError(f"model.quantile={self.quantile} must lie between 0 and 1.")
        return choose(fitting, self.name, "model.loss")

    def _pinball(self, outputs: Tensor, labels: Tensor) -> Tensor:
        errors = labels - outputs
        return torch.maximum(self.quantile * errors, (self.quantile - 1) * errors).mean()


def _cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits, y)
    return functional.cross_entropy(logits, y[:, 0].long())


def _margins(logits: Tensor, y: Tensor) -> Tensor:
    """Each class against the rest."""
    if logits.shape[1] > 1:
        y = functional.one_hot(y[:, 0].long(), logits.shape[1])
    return torch.relu(1 - (2 * y - 1) * logits)
