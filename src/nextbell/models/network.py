"""Any torch module as a model."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import scale
from torch import nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data.samples import STANDARD_SCORE, Samples, Task
from nextbell.models.base import Model
from nextbell.numerics.training.autoencoder import loss_curves
from nextbell.numerics.training.batching import Examples, in_order, inputs_of, joined
from nextbell.numerics.training.devices import one_thread, seeded
from nextbell.numerics.training.supervised import Loss, batch_loss, fit_supervised, probabilities
from nextbell.numerics.training.trainer import Trainer, outputs, restore

LEAST_CORRELATION = 0.01  # Outputs keep their order, even if validation does not bear it out.
WIDE = 64  # Samples a date, from which a batch of one date wastes little time.
FEW = 8  # Samples for the step that starts torch up.
MOST_WEIGHTS = 2_000_000_000  # With their gradients and the optimizer's state, these take 32 GB.


@dataclass(eq=False, repr=False)
class Network(Model):
    """Any torch module as a model, fitted by nextbell's one trainer.

    Args:
        network: Builds a module from (batch, window, features) to (batch, outputs), which are
            logits for classes. It is given those of `n_features`, `n_outputs`, `window` and
            `blocks` (each column's block) that it names as parameters. If the module has
            `attention(x)`, giving (batch, window) weights, the report draws them. A
            `penalty` that its forward pass leaves on it is added to the loss.
        trainer: The optimizer and when to stop.
        loss: For classes `binary_crossentropy`, `hinge` or `squared_hinge`. For numbers
            `squared_error`, `absolute`, `huber`, `quantile`, `correlation` or `pairwise`. `auto`
            is the first of either. Or a function of the outputs and the standardised labels,
            both (batch, n), which gives their mean loss.
        reads: The blocks that it takes; by default, all.
        quantile: Which quantile the `quantile` loss aims at.

    Attributes:
        date_by_date_: Whether each date is forecast alone, in single precision. That is several
            times as fast as double precision, and no more depends on the other dates.

    Example:
        >>> from torch import nn
        >>> def linear(n_features, n_outputs, window):
        ...     return nn.Sequential(nn.Flatten(), nn.Linear(window * n_features, n_outputs))
        >>> nextbell.Network(linear, nextbell.Trainer(optimizer="adam"), loss="huber").name
        'linear'
    """

    date_by_date_ = False

    network: Callable[..., nn.Module]
    trainer: Trainer | None = None
    loss: str | Callable[..., Any] = "auto"
    reads: list[str] | None = None
    quantile: float = 0.5

    @property
    def name(self) -> str:
        return str(self._factory.__name__)

    @property
    def can_update(self) -> bool:
        return self._trainer.update_epochs > 0

    @property
    def _trainer(self) -> Trainer:
        return self.trainer or Trainer()

    @property
    def _loss(self) -> Loss:
        return Loss(self.loss, self.quantile)

    @property
    def _factory(self) -> Any:
        return self.network.func if isinstance(self.network, partial) else self.network

    def idle_parameters(self) -> dict[str, str]:
        """The parameters that do nothing with the others as they are, each with the reason."""
        return {} if self.loss == "quantile" else {"quantile": "only model.loss=quantile reads it"}

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        self._loss.function(task)
        # A user's module may need its true number of inputs, which is not yet known.
        if not self._factory.__module__.startswith("nextbell."):
            return
        try:
            with seeded(0), torch.device("meta"):  # Shapes only: nothing is allocated.
                module = self._build(_shape(2 * blocks, window, task))
            count = sum(weights.numel() for weights in module.parameters())
            if count > MOST_WEIGHTS:
                raise ValueError(f"it has {count:,} weights, and the limit is {MOST_WEIGHTS:,}")
        except (TypeError, ValueError, RuntimeError) as error:
            given = self.network.keywords if isinstance(self.network, partial) else {}
            settings = " ".join(f"{key}={value}" for key, value in given.items())
            raise UserError(f"model.network cannot be built ({settings}): {error}") from error

    def start_up(self, train: Samples) -> None:
        """torch loads much on a first step, and so do compiled cells. Take one, and drop it."""
        weight = torch.zeros(1, requires_grad=True)
        torch.optim.SGD([weight]).step()
        own = self._trainer
        one_step = Trainer(max_steps=1, device=own.device, batches=own.batches)
        few = train.take(train.days <= train.days[min(FEW, len(train)) - 1])
        with suppress(Exception):  # `fit` says what is wrong.
            Network(self.network, one_step, reads=self.reads).fit(few, few, few.task).predict(few)

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        train = train.reading(self.reads)
        valid = valid.reading(self.reads)
        self.shape_ = _shape(list(train.frame.blocks), train.window, task)
        self.classifies_ = bool(task.classes)
        self.date_by_date_ = len(train) >= WIDE * len(np.unique(train.days))
        self.centre_, self.spread_ = task.label_scale(train.labels)
        self.weights_, self.history_ = fit_supervised(
            self._trainer, self._build, self._loss, train, valid, task
        )
        if not self._loss.sets_scale:
            self._fit_scale(valid)
        self.attention_ = self._attention(valid)
        return self

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        # A pass over `new` alone hurts about as often as it helps, except in a ranking.
        if always or task.unit == STANDARD_SCORE:
            return super().refitted(everything, new, task, always)
        return self

    def update(self, new: Samples, task: Task) -> None:
        trainer = self._trainer
        stretches = [new]
        if trainer.replay and new.earlier:
            stretches += new.earlier(trainer.replay, trainer.seed)
        module = restore(self._build, self.weights_)
        parts = []
        for samples in stretches:
            inputs = inputs_of(module, samples.reading(self.reads))
            labels = (samples.labels - self.centre_) / self.spread_
            parts.append(Examples(inputs, labels, samples.days))
        loss = batch_loss(self._loss, task, [])
        self.weights_ = trainer.update(self._build, self.weights_, loss, joined(parts))

    def predict(self, samples: Samples) -> np.ndarray:
        output = self._outputs(samples.reading(self.reads))
        if self.classifies_:
            return probabilities(output)
        return output * self.spread_ + self.centre_

    def size(self) -> int:
        return sum(one.numel() for one in restore(self._build, self.weights_).parameters())

    def diagnostics(self) -> list[Diagnostic]:
        curves = dict(self.history_)
        if "validation objective" in curves:  # So that each figure has one measure.
            curves["validation cross-entropy"] = curves["validation loss"]
            curves["validation loss"] = curves.pop("validation objective")
        diagnostics = [
            loss_curves(f"Model {measure} by epoch", curves, measure)
            for measure in ("loss", "cross-entropy", "accuracy", "F1")
            if f"validation {measure}" in curves
        ]
        if self.attention_ is not None:
            bars = pd.RangeIndex(1 - len(self.attention_), 1, name="bars from the window's end")
            table = pd.DataFrame({"mean on the validation rows": self.attention_}, index=bars)
            even = (0, 2 / len(table))  # So that weights which are all but uniform look so.
            diagnostics.append(Diagnostic("Attention weights", "lines", table, "weight", "", even))
        return diagnostics

    def _outputs(self, samples: Samples) -> np.ndarray:
        module = restore(self._build, self.weights_, self.trainer)
        batches = in_order(samples.days, self._trainer.by_date or self.date_by_date_)
        if self.date_by_date_:
            module = module.float()
        return outputs(module, inputs_of(module, samples), batches)

    def _fit_scale(self, valid: Samples) -> None:
        """Put outputs that have only an order into the labels' unit, by a rising straight line."""
        output = self._outputs(valid)
        correlation = (scale(output) * scale(valid.labels)).mean(axis=0)
        slope = correlation.clip(LEAST_CORRELATION) / output.std(axis=0).clip(1e-9)
        self.spread_ = self.spread_ * slope
        self.centre_ = self.centre_ - self.spread_ * output.mean(axis=0)

    def _attention(self, valid: Samples) -> np.ndarray | None:
        attention = getattr(restore(self._build, self.weights_).float(), "attention", None)
        if not inspect.ismethod(attention):
            return None
        with one_thread(), torch.no_grad():
            windows = torch.tensor(valid.windows(slice(-256, None)), dtype=torch.float32)
            return attention(windows).double().mean(0).numpy()

    def _build(self, shape: dict[str, Any] | None = None) -> nn.Module:
        named = inspect.signature(self.network).parameters
        return self.network(**{k: v for k, v in (shape or self.shape_).items() if k in named})


def _shape(blocks: list[str], window: int, task: Task) -> dict[str, Any]:
    sizes = {"n_features": len(blocks), "n_outputs": task.outputs, "window": window}
    return {**sizes, "blocks": blocks}
