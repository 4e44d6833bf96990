"""Training a network from windows to labels."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from nextbell.core.errors import choose
from nextbell.core.stage import Samples, Task
from nextbell.training.trainer import Batches, Trainer, Weights, outputs


def _margin(logits: Tensor, y: Tensor) -> Tensor:
    return torch.relu(1 - (2 * y - 1) * logits)


CLASS_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "binary_crossentropy": functional.binary_cross_entropy_with_logits,
    "hinge": lambda logits, y: _margin(logits, y).mean(),
    "squared_hinge": lambda logits, y: (_margin(logits, y) ** 2).mean(),
}


def fit_supervised(
    trainer: Trainer | None,
    build: Callable[[], nn.Module],
    class_loss: str,
    train: Samples,
    valid: Samples,
    task: Task,
) -> tuple[Weights, dict[str, list[float]]]:
    """The module gives logits, or labels standardised by `Task.label_scale`.

    A module that leaves a `penalty` attribute after its forward pass has it added to the loss. The
    validation loss is the log loss or the squared error, whatever loss trains, so trials compare.
    """
    centre, spread = task.label_scale(train.labels)
    y, y_valid = ((samples.labels - centre) / spread for samples in (train, valid))
    distance = choose(CLASS_LOSSES, class_loss, "loss") if task.classifies else functional.mse_loss
    seen: list[tuple[Tensor, Tensor]] = []

    def loss(module: nn.Module, x: Tensor, labels: Tensor) -> Tensor:
        output = module(x).reshape(labels.shape)
        if task.classifies:
            seen.append((output.detach(), labels))
        return distance(output, labels) + getattr(module, "penalty", 0.0)

    def validate(module: nn.Module) -> dict[str, float]:
        output = outputs(module, valid.windows, len(valid)).reshape(y_valid.shape)
        if not task.classifies:
            return {"validation loss": float(np.mean((output - y_valid) ** 2))}
        logits, labels = (torch.cat(part).cpu().numpy() for part in zip(*seen, strict=True))
        seen.clear()
        log_loss = float(np.mean(np.logaddexp(0, output) - y_valid * output))
        scores = _hits("training", logits, labels) | _hits("validation", output, y_valid)
        return {"validation loss": log_loss} | scores

    data = Batches(len(train), train.windows, y.astype(np.float32))
    return (trainer or Trainer()).train(build, loss, data, validate, task.on_epoch)


def _hits(rows: str, logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
    up = expit(logits) > 0.5
    return {
        f"{rows} accuracy": float(np.mean(up == y)),
        f"{rows} F1": float(2 * np.sum(up * y) / max(up.sum() + y.sum(), 1)),
    }
