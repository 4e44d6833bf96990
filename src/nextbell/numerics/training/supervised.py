"""Training a network from windows to labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn
from torch.nn import functional

from nextbell.core.errors import UserError, choose
from nextbell.data.samples import Samples, Task
from nextbell.numerics.training.batching import Examples, in_order, inputs_of
from nextbell.numerics.training.devices import seeded
from nextbell.numerics.training.trainer import BatchLoss, Trainer, Weights, outputs

Distance = Callable[[Tensor, Tensor], Tensor]
AUTO = "auto"
CROSS_ENTROPY = "binary_crossentropy"


def correlation(outputs: Tensor, labels: Tensor) -> Tensor:
    """1 less Pearson's correlation over the batch, averaged over the labels' columns.

    With a batch a date, that is 1 less the day's information coefficient.
    """
    centred_outputs = outputs - outputs.mean(dim=0)
    centred_labels = labels - labels.mean(dim=0)
    return 1 - functional.cosine_similarity(centred_outputs, centred_labels, dim=0, eps=1e-6).mean()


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
        name: The value of `model.loss`: a name, a function of (outputs, labels), or a partial
            of a class whose instances are such functions.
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
        if isinstance(self.name, partial) and isinstance(self.name.func, type):
            instance: Distance = self.name()
            return instance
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


def fit_supervised(
    trainer: Trainer,
    build: Callable[[], nn.Module],
    loss: Loss,
    train: Samples,
    valid: Samples,
    task: Task,
) -> tuple[Weights, dict[str, list[float]]]:
    """Train the module that `build` makes. Returns its weights, and its scores by epoch.

    The module gives logits, or labels standardised by `Task.label_scale`. For classes the
    validation loss is the cross-entropy whatever loss trains, so that a tuner's trials compare.
    Where another one trains, each gets its counterpart on the other rows: the `validation
    objective` goes with the training loss, and the `training cross-entropy` with the validation
    loss.
    """
    centre, spread = task.label_scale(train.labels)
    with seeded(0):
        inputs = inputs_of(build(), train)
        valid_inputs = inputs_of(build(), valid)
    data = Examples(inputs, (train.labels - centre) / spread, train.days)
    valid_data = Examples(valid_inputs, (valid.labels - centre) / spread, valid.days)
    if trainer.by_date and len(np.unique(data.days)) == len(train):
        raise UserError(
            "batches=by_date compares the stocks of a date, and this data has one. Use "
            "model.trainer.batches=shuffled with another model, or a dataset of many stocks."
        )
    validate = _Validation(valid_data, trainer.by_date, loss, task)
    of_batch = batch_loss(loss, task, validate.seen)
    return trainer.train(build, of_batch, data, validate, task.on_epoch)


class _Validation:
    """Scores a module after each epoch, as `fit_supervised` describes.

    Attributes:
        seen: For classes, the logits and labels of the epoch's training batches. `batch_loss`
            fills it, and each validation empties it.
    """

    def __init__(self, data: Examples, by_date: bool, loss: Loss, task: Task) -> None:
        self.data = data
        self.batches = in_order(data.days, by_date)
        self.classifies = bool(task.classes)
        self.objective = loss.function(task)
        self.distance = _cross_entropy if self.classifies else self.objective
        self.seen: list[tuple[Tensor, Tensor]] = []

    def __call__(self, module: nn.Module) -> dict[str, float]:
        output = outputs(module, self.data.inputs, self.batches)
        predicted = torch.tensor(output)
        labels = torch.tensor(self.data.targets)
        scores = {"validation loss": self._mean(self.distance, predicted, labels)}
        if not self.classifies:
            return scores

        train_logits = torch.cat([logits for logits, _ in self.seen]).cpu()
        train_labels = torch.cat([y for _, y in self.seen]).cpu()
        self.seen.clear()
        scores |= _hits("training", train_logits.numpy(), train_labels.numpy())
        scores |= _hits("validation", output, self.data.targets)
        if self.objective is not self.distance:
            like = next(module.parameters())  # A user's loss may hold tensors of this kind.
            objective = self._mean(self.objective, predicted.to(like), labels.to(like))
            scores["validation objective"] = objective
            scores["training cross-entropy"] = float(self.distance(train_logits, train_labels))
        return scores

    def _mean(self, distance: Distance, predicted: Tensor, labels: Tensor) -> float:
        """The mean of `distance` over the batches, each weighted by its size."""
        total = sum(len(at) * float(distance(predicted[at], labels[at])) for at in self.batches)
        return total / len(labels)


def batch_loss(loss: Loss, task: Task, seen: list[tuple[Tensor, Tensor]]) -> BatchLoss:
    """`loss` on a batch, plus the `penalty` that the module's forward pass may leave on it.

    For classes, each batch's logits and labels are added to `seen`.
    """
    distance = loss.function(task)

    def of_batch(module: nn.Module, x: Tensor, labels: Tensor) -> Tensor:
        output = module(x)
        if output.numel() != len(x) * task.outputs:
            raise UserError(
                f"The network {type(module).__name__} gave the shape {tuple(output.shape)}, and "
                f"its target needs {(len(x), task.outputs)}. Name n_outputs among its parameters."
            )
        output = output.reshape(len(x), -1)
        if task.classes:
            seen.append((output.detach(), labels))
        value = distance(output, labels)
        if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
            raise UserError(
                "model.loss must give one number for a batch, as a tensor that torch computed from "
                "the outputs, such as ((outputs - labels) ** 2).mean()."
            )
        return value + getattr(module, "penalty", 0.0)

    return of_batch


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Of class 1 from one logit a row, or of each class from a logit for each."""
    if logits.shape[1] == 1:
        return expit(logits)
    return softmax(logits, axis=1)


def _hits(part: str, logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The accuracy, and for two classes the F1 score, under names that start with `part`."""
    if logits.shape[1] > 1:
        return {f"{part} accuracy": float(np.mean(logits.argmax(axis=1) == y[:, 0]))}
    up = logits > 0
    return {
        f"{part} accuracy": float(np.mean(up == y)),
        f"{part} F1": float(2 * np.sum(up * y) / max(up.sum() + y.sum(), 1)),
    }
