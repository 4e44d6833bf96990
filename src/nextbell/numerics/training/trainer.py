"""The one training loop, for every network and autoencoder."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from nextbell.core.errors import UserError, choose
from nextbell.core.progress import track
from nextbell.core.stage import Stage
from nextbell.numerics.training import batching
from nextbell.numerics.training.batching import Examples
from nextbell.numerics.training.devices import exactly, resolve_device, seeded
from nextbell.numerics.training.optimizers import (
    OPTIMIZERS,
    SCHEDULES,
    Schedule,
    built,
    sets_own_rate,
)

M = TypeVar("M", bound=nn.Module)
Weights = dict[str, np.ndarray]
BatchLoss = Callable[[nn.Module, Tensor, Tensor], Tensor]
Score = Callable[[nn.Module], dict[str, float]]
AUTO_SIZES = (64, 128, 256, 512)
AUTO_STEPS = 200  # In an epoch, which a larger batch must leave.
AUTO_PATIENCE = 3
PATIENT_SAMPLES = 50_000
POSITIVE = ("epochs", "batch_size", "lr", "max_steps", "average", "clip", "half_life", "update_lr")


class Diverged(UserError):
    """The loss stopped being a number, as it does when the learning rate is too high."""


@dataclass(eq=False, repr=False)
class Trainer(Stage):
    """Seeded mini-batch training, for every network and autoencoder.

    Args:
        optimizer: `sgd`, `adam`, `adamw`, `adamax`, `rmsprop`, `adagrad` or `adadelta`; or what
            makes one from the parameters, such as a class of `torch.optim`. It is given `lr` and
            `weight_decay`, unless it has its own.
        lr: The learning rate.
        batch_size: About how many samples a step takes. An epoch's batches are of even size.
            `auto` is 64, doubled up to 512 for as long as that leaves an epoch 200 steps.
        epochs: The most passes over the training samples.
        patience: Stop after so many epochs without a better validation loss, and keep the best
            epoch's weights. None trains for all `epochs`, and keeps the last. `auto` is 3, or as
            few as hold 50,000 samples.
        min_epochs: Never stop before this many.
        max_steps: The most updates.
        weight_decay: The optimizer's.
        clip: The largest norm of a gradient.
        device: `cpu`, `cuda`, `cuda:N`, or `auto`: a GPU if there is one and the work is large.
        seed: For the first weights, the order of the samples and dropout.
        average: Validate and keep a moving average of the weights, over about this many steps. It
            takes out much of the noise of the last batches.
        batches: `shuffled` mixes all dates. With `by_date` a batch is one date's instruments, in
            training, validation and forecasting, whatever `batch_size` is.
        schedule: None; `cosine`, which takes `lr` to 0 over all `epochs`; or what makes a scheduler
            from the optimizer. That steps each epoch or, if it takes `total_steps`, each batch.
        half_life: A sample is drawn half as often as one that is this many dates later.
        update_epochs: The passes over the new samples in an update. With 0 there are no updates.
        update_lr: The learning rate of an update; by default a tenth of `lr`.
        replay: How many earlier dates an update draws, in stretches of five, and mixes with the
            new ones. Without them it can unlearn years for the luck of a month.

    Example:
        >>> trainer = nextbell.Trainer(optimizer="adam", lr=1e-3, epochs=20, batches="by_date")
        >>> trainer.by_date
        True
    """

    optimizer: str | Callable[..., Any] = "adamax"
    lr: float = 2e-3
    batch_size: int | str = "auto"
    epochs: int = 100
    patience: int | str | None = 5
    min_epochs: int = 0
    max_steps: int | None = None
    weight_decay: float = 0.0
    clip: float | None = 1.0
    device: str = "auto"
    seed: int = 0
    average: int | None = None
    batches: str = "shuffled"
    schedule: str | Callable[..., Any] | None = None
    half_life: float | None = None
    update_epochs: int = 1
    update_lr: float | None = None
    replay: int = 0

    @property
    def by_date(self) -> bool:
        """Whether a batch is one date's instruments."""
        return choose({"shuffled": False, "by_date": True}, self.batches, "trainer.batches")

    def check_parameters(self) -> None:
        for key in POSITIVE:
            value = getattr(self, key)
            if (key, value) == ("batch_size", "auto"):
                continue
            if value is not None and (isinstance(value, str) or not 0 < value < np.inf):
                raise UserError(f"A trainer's {key} must be above zero, and is {value}.")
        counts = [self._patience(1), self.update_epochs, self.replay, self.seed]
        if not 0 <= self.weight_decay < np.inf or min(counts) < 0:
            raise UserError(
                "A trainer's weight_decay, patience, update_epochs, replay and seed cannot be "
                "negative."
            )
        resolve_device(self.device)
        _ = self.by_date, self._optimizer, self._schedule  # Each refuses a name that it lacks.

    def idle_parameters(self) -> dict[str, str]:
        own = self.optimizer.keywords if isinstance(self.optimizer, partial) else {}
        overruled: list[str] = [name for name in ("lr", "weight_decay") if name in own]
        if "lr" in own:
            overruled.append("update_lr")
        return dict.fromkeys(overruled, "the optimizer is given its own")

    def idle_without_updates(self) -> dict[str, str]:
        """The parameters that count only in an update, beyond those that are named for it."""
        if sets_own_rate(self._schedule):
            return {"lr": "the schedule sets the learning rate itself, up to its max_lr"}
        return {}

    def without_dates(self) -> Self:
        """This trainer, for a denoiser or a selector, whose samples have no dates."""
        if self.by_date or self.half_life:
            raise UserError("Only the model's trainer takes batches=by_date and half_life.")
        return self

    def device_for(self, module: nn.Module) -> torch.device:
        """Where this module trains and forecasts."""
        weights = sum(parameter.numel() for parameter in module.parameters())
        return resolve_device(self.device, weights * self._batch_size(0))

    def train(
        self,
        build: Callable[[], nn.Module],
        loss: BatchLoss,
        data: Examples,
        validate: Score,
        on_epoch: Callable[[float], None] | None = None,
    ) -> tuple[Weights, dict[str, list[float]]]:
        """Train a new module until its epochs, its steps or its patience run out.

        Args:
            build: Makes the module.
            loss: From the module, a batch's inputs and its labels to their mean loss.
            data: The training samples.
            validate: Scores the module after each epoch. It must give a `validation loss`.
            on_epoch: Is given each epoch's validation loss, so that a tuner can stop the trial.

        Returns:
            The weights by name and, by epoch, the `training loss` and all that `validate` gives.
        """
        self.check_parameters()
        history: dict[str, list[float]] = {}
        with self._started(build) as (module, rng):
            per_epoch = len(self._batches(data, np.random.default_rng(0)))
            most_steps = self.max_steps or sys.maxsize
            steps_left = min(most_steps, self.epochs * per_epoch)
            descent = _Descent(self, module, self.lr, self._schedule, steps_left)
            patience = self._patience(len(data.days))
            best_loss = np.inf
            best_epoch = 0
            weights: Weights = {}

            def fewest_epochs() -> int:
                """How many there will be if none improves on the best so far."""
                waited = max(self.min_epochs, best_epoch + 1 + (patience or self.epochs))
                return min(waited, most_steps // per_epoch + 1)

            for epoch in track(range(self.epochs), "Epochs", fewest_epochs):
                batches = self._batches(data, rng)[:steps_left]
                steps_left -= len(batches)
                scores = {"training loss": descent.epoch(module.train(), loss, data, batches)}
                with torch.no_grad(), descent.averaged():
                    scores |= validate(module.eval())
                    held_out = scores["validation loss"]
                    if not patience or held_out < best_loss:
                        best_loss = held_out
                        best_epoch = epoch
                        weights = _export(module)

                for name, value in scores.items():
                    history.setdefault(name, []).append(value)
                _require_finite(scores["training loss"] + held_out, f"epoch {epoch + 1}", self.lr)
                descent.schedule.after_epoch(held_out)
                if on_epoch:
                    on_epoch(held_out)
                out_of_patience = patience and epoch - best_epoch >= patience
                if not steps_left or (out_of_patience and epoch + 1 >= self.min_epochs):
                    break
        return weights, history

    def update(
        self, build: Callable[[], nn.Module], weights: Weights, loss: BatchLoss, data: Examples
    ) -> Weights:
        """Continue from `weights` for `update_epochs`, with a new optimizer and no schedule."""
        lr = self.update_lr or self.lr / 10
        with self._started(build) as (module, rng):
            _load(module, weights).train()
            for layer in module.modules():
                if hasattr(layer, "running_mean"):  # A few samples would spoil its statistics.
                    layer.eval()
            descent = _Descent(self, module, lr, None, 0)
            for _ in range(self.update_epochs):
                mean_loss = descent.epoch(module, loss, data, self._batches(data, rng))
                _require_finite(mean_loss, "an update", lr)
            return _export(module)

    @property
    def _optimizer(self) -> Callable[..., Any]:
        if callable(self.optimizer):
            return self.optimizer
        return choose(OPTIMIZERS, self.optimizer, "optimizer")

    @property
    def _schedule(self) -> Callable[..., Any] | None:
        if self.schedule is None or callable(self.schedule):
            return self.schedule
        return choose(SCHEDULES, self.schedule, "trainer.schedule")

    @contextmanager
    def _started(
        self, build: Callable[[], nn.Module]
    ) -> Iterator[tuple[nn.Module, np.random.Generator]]:
        """A new module on its device, with every source of chance seeded."""
        with seeded(self.seed):
            device = self.device_for(build())
        with seeded(self.seed, device):
            yield build().to(device), np.random.default_rng(self.seed)

    def _batches(self, data: Examples, rng: np.random.Generator) -> list[np.ndarray]:
        size = self._batch_size(len(data.days))
        return batching.epoch(data.days, self.by_date, size, self.half_life, rng)

    def _patience(self, samples: int) -> int:
        """0 for a trainer that never stops early."""
        if not isinstance(self.patience, str):
            return self.patience or 0
        most = choose({"auto": AUTO_PATIENCE}, self.patience, "trainer.patience")
        return min(most, math.ceil(PATIENT_SAMPLES / samples))

    def _batch_size(self, samples: int) -> int:
        if not isinstance(self.batch_size, str):
            return self.batch_size
        fitting = [size for size in AUTO_SIZES if samples >= AUTO_STEPS * size]
        return max(fitting, default=AUTO_SIZES[0])


class _Descent:
    """A module's optimizer, its schedule, and the moving average of its weights."""

    def __init__(
        self,
        trainer: Trainer,
        module: nn.Module,
        lr: float,
        schedule: Callable[..., Any] | None,
        total_steps: int,
    ) -> None:
        self.clip = trainer.clip
        self.average = trainer.average
        parameters = [p for p in module.parameters() if p.requires_grad]
        self.flat, self.gradient = _flatten(parameters)
        self.mean = self.flat.clone()
        self.flat.grad = self.gradient
        # The named optimizers treat each weight alike, so one vector is the same and is quicker.
        stepped = parameters if callable(trainer.optimizer) else [self.flat]
        try:
            self.optimizer = built(
                trainer._optimizer, stepped, lr=lr, weight_decay=trainer.weight_decay
            )
            self.schedule = Schedule(schedule, self.optimizer, total_steps)
        except (TypeError, ValueError) as error:
            raise UserError(f"The optimizer or its schedule cannot be built: {error}") from error

    def epoch(
        self, module: nn.Module, loss: BatchLoss, data: Examples, batches: list[np.ndarray]
    ) -> float:
        """Train on each batch in turn, and return the mean loss."""
        total = 0.0
        for batch in track(batches, "Batches"):
            x = torch.as_tensor(data.inputs(batch), dtype=torch.float32, device=self.flat.device)
            y = torch.as_tensor(data.targets[batch], dtype=torch.float32, device=self.flat.device)
            value = loss(module, x, y)
            value.backward()
            self._step()
            total += value.item()
        return total / len(batches)

    def _step(self) -> None:
        """Clip the gradient, move the weights and their average, and clear the gradient."""
        if self.clip:
            norm = float(torch.linalg.vector_norm(self.gradient))
            if norm > self.clip:
                self.gradient.mul_(self.clip / norm)
        self.optimizer.step()
        self.schedule.after_batch()
        if self.average:
            self.mean.lerp_(self.flat, 1 / self.average)
        self.gradient.zero_()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the module its averaged weights for a while, if the trainer averages."""
        own = self.flat.clone()
        if self.average:
            self.flat.copy_(self.mean)
        yield
        self.flat.copy_(own)


def restore(build: Callable[[], M], weights: Weights, trainer: Trainer | None = None) -> M:
    """The trained module, in float64 so that a forecast does not depend on its batch.

    It is on the device that `trainer` picks for it, and without one on the CPU.
    """
    with seeded(0):
        module = build()
    device = trainer.device_for(module) if trainer else "cpu"
    return _load(module, weights).to(device).double().eval()


def outputs(
    module: nn.Module, inputs: Callable[[Any], np.ndarray], batches: list[np.ndarray]
) -> np.ndarray:
    """The module's outputs in the samples' own order. `batches` hold each position once."""
    like = next(module.parameters())
    with exactly(like.device), torch.no_grad():
        parts = [
            module(torch.as_tensor(inputs(batch), dtype=like.dtype, device=like.device))
            for batch in batches
        ]
        rows = [part.reshape(len(batch), -1) for part, batch in zip(parts, batches, strict=True)]
    return torch.cat(rows).cpu().numpy().astype(float)[np.concatenate(batches).argsort()]


def _require_finite(loss: float, when: str, lr: float) -> None:
    if not np.isfinite(loss):
        raise Diverged(
            f"The loss stopped being a number in {when}. Lower the trainer's lr (now {lr:g}), or "
            "use scaler=standard."
        )


def _flatten(parameters: list[nn.Parameter]) -> tuple[Tensor, Tensor]:
    """Make the parameters views of one vector and their gradients of another, to step at once."""
    flat = torch.cat([p.detach().flatten() for p in parameters])
    gradients = torch.zeros_like(flat)
    sizes = [p.numel() for p in parameters]
    pieces = zip(parameters, flat.split(sizes), gradients.split(sizes), strict=True)
    for parameter, values, gradient in pieces:
        parameter.data = values.view(parameter.shape)
        parameter.grad = gradient.view(parameter.shape)
    return flat, gradients


def _load(module: M, weights: Weights) -> M:
    module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return module


def _export(module: nn.Module) -> Weights:
    return {name: values.cpu().numpy().copy() for name, values in module.state_dict().items()}
