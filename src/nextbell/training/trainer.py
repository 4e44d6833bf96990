"""The one training loop, for every network and autoencoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from nextbell.core.errors import UserError, choose
from nextbell.core.stage import Stage
from nextbell.training.devices import one_thread, resolve_device, seeded
from nextbell.training.optimizers import OPTIMIZERS, optimizer_step

M = TypeVar("M", bound=nn.Module)
Weights = dict[str, np.ndarray]
Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]
Score = Callable[[nn.Module], dict[str, float]]

CHUNK = 2048  # Samples at a time outside training.


class Diverged(UserError):
    """The loss stopped being a number."""


@dataclass(frozen=True)
class Batches:
    """The samples that a trainer draws its batches from.

    Attributes:
        count: How many there are.
        inputs: Gives the inputs of the samples at these positions, so that only a batch is copied.
        targets: (count, labels).
    """

    count: int
    inputs: Callable[[Any], np.ndarray]
    targets: np.ndarray


class Trainer(Stage):
    """Seeded mini-batch training, for every network and autoencoder.

    Args:
        optimizer: `sgd`, `adam`, `adamw`, `adamax`, `rmsprop`, `adagrad` or `adadelta`.
        lr: The learning rate.
        batch_size: About how many samples a step takes. An epoch's batches are of even size.
        epochs: The most passes over the training samples.
        patience: Stop after so many epochs without a better validation loss, and keep the best
            epoch's weights. None trains for all `epochs`, and keeps the last.
        min_epochs: Never stop before this many.
        max_steps: The most updates.
        weight_decay: The optimizer's.
        clip: The largest norm of a gradient.
        device: `cpu`, `cuda`, `cuda:N`, or `auto`: a GPU if there is one and the work is large.
        seed: For the first weights, the order of the samples and dropout.
        average: Validate and keep a moving average of the weights, over about this many steps. It
            takes out much of the noise of the last batches.
    """

    def __init__(
        self,
        optimizer: str = "adamax",
        lr: float = 2e-3,
        batch_size: int = 64,
        epochs: int = 100,
        patience: int | None = 5,
        min_epochs: int = 0,
        max_steps: int | None = None,
        weight_decay: float = 0.0,
        clip: float | None = 1.0,
        device: str = "auto",
        seed: int = 0,
        average: int | None = None,
    ) -> None:
        self.optimizer = optimizer
        self.lr = lr
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.min_epochs = min_epochs
        self.max_steps = max_steps
        self.weight_decay = weight_decay
        self.clip = clip
        self.device = device
        self.seed = seed
        self.average = average

    def check_parameters(self) -> None:
        for key in ("epochs", "batch_size", "lr", "max_steps", "average", "clip"):
            value = getattr(self, key)
            if value is not None and not 0 < value < np.inf:
                raise UserError(f"A trainer's {key} must be above zero, and is {value}.")
        if not 0 <= self.weight_decay < np.inf or min(self.patience or 0, self.seed) < 0:
            raise UserError("A trainer's weight_decay, patience and seed cannot be negative.")
        choose(OPTIMIZERS, self.optimizer, "optimizer")
        resolve_device(self.device)

    def device_for(self, module: nn.Module) -> torch.device:
        """Where this module trains and forecasts."""
        weights = sum(parameter.numel() for parameter in module.parameters())
        return resolve_device(self.device, weights * self.batch_size)

    def train(
        self,
        build: Callable[[], nn.Module],
        loss: Loss,
        data: Batches,
        validate: Score,
        on_epoch: Callable[[float], None] | None = None,
    ) -> tuple[Weights, dict[str, list[float]]]:
        """Return the weights and, by epoch, the `training loss` and all that `validate` gives.

        `validate` must give a `validation loss`.
        """
        self.check_parameters()
        with seeded(self.seed):
            device = self.device_for(build())
        history: dict[str, list[float]] = {}
        with seeded(self.seed, device):
            module = build().to(device)
            flat, gradient = _flatten(module)
            rng, mean = np.random.default_rng(self.seed), flat.clone()
            update = self._updater(flat, gradient, mean)
            steps_left = self.max_steps or np.inf
            best, best_epoch, weights = np.inf, 0, {}
            for epoch in range(self.epochs):
                # Even batches: batch normalisation cannot take a last batch of one.
                batches = np.array_split(
                    rng.permutation(data.count), max(1, round(data.count / self.batch_size))
                )
                batches = batches[: int(min(steps_left, len(batches)))]
                steps_left -= len(batches)
                scores = {"training loss": _epoch(module, loss, data, batches, update)}
                with torch.no_grad(), _holding(flat, mean if self.average else flat):
                    scores |= validate(module.eval())
                    if not self.patience or scores["validation loss"] < best:
                        best, best_epoch, weights = (
                            scores["validation loss"],
                            epoch,
                            _export(module),
                        )
                for name, value in scores.items():
                    history.setdefault(name, []).append(value)
                if not np.isfinite(scores["training loss"] + scores["validation loss"]):
                    raise Diverged(
                        f"The loss stopped being a number in epoch {epoch + 1}. Lower the "
                        f"trainer's lr (now {self.lr:g}), or use scaler=standard."
                    )
                if on_epoch:
                    on_epoch(scores["validation loss"])
                out_of_patience = self.patience and epoch - best_epoch >= self.patience
                if not steps_left or (out_of_patience and epoch + 1 >= self.min_epochs):
                    break
        return weights, history

    def _updater(self, flat: Tensor, gradient: Tensor, mean: Tensor) -> Callable[[], None]:
        """What follows each batch: clip the gradient, step, average, and clear the gradient."""
        step = optimizer_step(self.optimizer, flat, gradient, self.lr, self.weight_decay)

        def update() -> None:
            if self.clip and (norm := float(gradient.norm())) > self.clip:
                gradient.mul_(self.clip / norm)
            step()
            if self.average:
                mean.lerp_(flat, 1 / self.average)
            gradient.zero_()

        return update


def _epoch(
    module: nn.Module,
    loss: Loss,
    data: Batches,
    batches: list[np.ndarray],
    update: Callable[[], None],
) -> float:
    """Train on each batch in turn, and return the mean loss."""
    module.train()
    device, total = next(module.parameters()).device, 0.0
    for batch in batches:
        x, y = (
            torch.as_tensor(values, dtype=torch.float32, device=device)
            for values in (data.inputs(batch), data.targets[batch])
        )
        value = loss(module, x, y)
        value.backward()
        update()
        total += value.item()
    return total / len(batches)


def restore(build: Callable[[], M], weights: Weights, trainer: Trainer | None = None) -> M:
    """The trained module, in float64 so that a forecast does not depend on its batch.

    It is on the device that `trainer` picks for it, and without one on the CPU.
    """
    with seeded(0):
        module = build()
    module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return module.to(trainer.device_for(module) if trainer else "cpu").double().eval()


def outputs(module: nn.Module, inputs: Callable[[Any], np.ndarray], count: int) -> np.ndarray:
    """The module's outputs for `count` samples, a chunk at a time."""
    like = next(module.parameters())
    with one_thread(), torch.no_grad():
        chunks = [
            module(torch.tensor(inputs(slice(i, i + CHUNK)), dtype=like.dtype, device=like.device))
            for i in range(0, count, CHUNK)
        ]
    return torch.cat(chunks).cpu().numpy().astype(float)


@contextmanager
def _holding(flat: Tensor, values: Tensor) -> Iterator[None]:
    """Give the module these weights for a while."""
    own = flat.clone()
    flat.copy_(values)
    yield
    flat.copy_(own)


def _flatten(module: nn.Module) -> tuple[Tensor, Tensor]:
    """Make the parameters views of one vector and their gradients of another, to step at once."""
    parameters = [p for p in module.parameters() if p.requires_grad]
    flat = torch.cat([p.detach().flatten() for p in parameters])
    gradients = torch.zeros_like(flat)
    sizes = [p.numel() for p in parameters]
    pieces = zip(parameters, flat.split(sizes), gradients.split(sizes), strict=True)
    for parameter, values, gradient in pieces:
        parameter.data = values.view(parameter.shape)
        parameter.grad = gradient.view(parameter.shape)
    return flat, gradients


def _export(module: nn.Module) -> Weights:
    return {name: values.cpu().numpy().copy() for name, values in module.state_dict().items()}
