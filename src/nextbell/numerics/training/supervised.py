"""Training a network from windows to labels."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn

from nextbell.core.errors import UserError
from nextbell.core.samples import Samples, Task
from nextbell.numerics.training.batching import Examples, in_order, inputs_of
from nextbell.numerics.training.devices import seeded
from nextbell.numerics.training.losses import Loss
from nextbell.numerics.training.trainer import BatchLoss, Trainer, Weights, outputs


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
        inputs, valid_inputs = (inputs_of(build(), part) for part in (train, valid))
    data = Examples(inputs, (train.labels - centre) / spread, train.days)
    y_valid, valid_batches = (valid.labels - centre) / spread, in_order(valid.days, trainer.by_date)
    if trainer.by_date and len(np.unique(data.days)) == len(train):
        raise UserError(
            "batches=by_date compares the stocks of a date, and this data has one. Use "
            "model.trainer.batches=shuffled with another model, or a dataset of many stocks."
        )
    objective = loss.function(task)
    distance = Loss().function(task) if task.classes else objective
    seen: list[tuple[Tensor, Tensor]] = []

    def validate(module: nn.Module) -> dict[str, float]:
        output = outputs(module, valid_inputs, valid_batches)
        ours, true = (torch.tensor(values) for values in (output, y_valid))
        total = sum(len(at) * float(distance(ours[at], true[at])) for at in valid_batches)
        scores = {"validation loss": total / len(valid)}
        if task.classes:
            logits, labels = (torch.cat(part).cpu().numpy() for part in zip(*seen, strict=True))
            seen.clear()
            scores |= _hits("training", logits, labels) | _hits("validation", output, y_valid)
            if objective is not distance:
                like = next(module.parameters())  # A user's loss may hold tensors of this kind.
                total = sum(
                    len(at) * float(objective(ours[at].to(like), true[at].to(like)))
                    for at in valid_batches
                )
                scores["validation objective"] = total / len(valid)
                entropy = distance(torch.tensor(logits), torch.tensor(labels))
                scores["training cross-entropy"] = float(entropy)
        return scores

    return trainer.train(build, batch_loss(loss, task, seen), data, validate, task.on_epoch)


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
    return expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)


def _hits(rows: str, logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
    if logits.shape[1] > 1:
        return {f"{rows} accuracy": float(np.mean(logits.argmax(axis=1) == y[:, 0]))}
    up = logits > 0
    return {
        f"{rows} accuracy": float(np.mean(up == y)),
        f"{rows} F1": float(2 * np.sum(up * y) / max(up.sum() + y.sum(), 1)),
    }
