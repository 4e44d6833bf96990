"""The model's contract, and the checks that a model's outputs keep it."""

from copy import copy, deepcopy
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import RAW
from nextbell.core.stage import Stage
from nextbell.data.samples import Samples, Task

FAR = 30  # Standard deviations of the labels. No honest model is usually that far from their mean.


class Model(Stage):
    """Learns labels from samples. A subclass gives `fit` and `predict`.

    Attributes:
        reads: The blocks of inputs that it takes, such as `denoised` or a feature set's name; by
            default, all. A model that needs only `samples.histories` reads `["raw"]`, and the
            stages before it are then skipped.
        in_labels_unit: Whether numeric outputs are in the labels' unit, which is then checked.

    Example:
        >>> class TrainingMean(nextbell.Model):
        ...     def fit(self, train, valid, task):
        ...         self.mean_ = train.labels.mean(axis=0)
        ...         return self
        ...
        ...     def predict(self, samples):
        ...         return np.tile(self.mean_, (len(samples), 1))
        >>> forecaster = nextbell.Forecaster(nextbell.Direction(), TrainingMean())
        >>> forecaster.fit(nextbell.Market.of(prices), np.arange(300)).model_.mean_.shape
        (1,)
    """

    reads: list[str] | None = None
    in_labels_unit = True

    @property
    def name(self) -> str:
        """What a message calls this model."""
        return type(self).__name__

    @property
    def can_update(self) -> bool:
        """Whether it has an `update`, which `split.update_every` needs."""
        return type(self).update is not Model.update

    @property
    def reads_window(self) -> bool:
        """Whether it reads earlier bars' inputs, and not only those of each sample's own bar."""
        return True

    def wants(self, block: str) -> bool:
        """Whether the model reads this block."""
        if self.reads is None:
            return block != RAW
        return block in self.reads

    def cannot_learn(self, task: Task) -> str:
        """Why the model cannot do `task`, as a clause with a remedy; empty if it can."""
        return ""

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        """Raise `UserError` for parameters that cannot work with these inputs, without training."""

    def warnings(self, test_start: pd.Timestamp) -> list[str]:
        """Sentences that bear on a test that begins on this date. Every output shows them first."""
        return []

    def size(self) -> int | None:
        """How many numbers the fitted model has learned; None if they are not counted."""
        return None

    def start_up(self, train: Samples) -> None:
        """Load what a process needs once for this model, so that it is not timed as training."""

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        """Learn from `train`. The later samples in `valid` are only for deciding when to stop."""
        raise NotImplementedError

    def refit(self, everything: Samples, task: Task) -> None:
        """Learn again from all samples, the validation samples among them. Optional."""

    def update(self, new: Samples, task: Task) -> None:
        """Continue from the last fit, on the samples whose labels have come since. Optional."""

    def updated(self, new: Samples, task: Task) -> Self:
        """A copy that has had an `update`; itself if it needs more samples than these."""
        later = deepcopy(self)
        later.update(new, task)
        return later

    def unmoved(self, later: Self, samples: Samples) -> list[str]:
        """The names of the models in it that an update, which gave `later`, has left as they were.

        That is judged by their forecasts for `samples`.
        """
        if np.array_equal(self.predict(samples), later.predict(samples)):
            return [self.name]
        return []

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        """A copy that has learned `new` too, by `refit` or else by `update`; itself without both.

        Args:
            everything: All training samples.
            new: Those of them that `fit` did not learn from.
            task: What is learned.
            always: Whether the user asked for it. Otherwise a model that seldom gains may decline.
        """
        if type(self).refit is not Model.refit:
            later = copy(self)
            later.refit(everything, task)
            return later
        if self.can_update:
            return self.updated(new, task)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        """(samples, outputs): labels, each class's probability or, for two, that of class 1."""
        raise NotImplementedError


def checked_outputs(model: Model, samples: Samples) -> np.ndarray:
    """`model.predict(samples)` as (samples, outputs). Refuses what the task cannot mean."""
    task = samples.task
    outputs = np.asarray(model.predict(samples), dtype=float)
    shape = (len(samples), task.outputs)
    if task.classes == 2 and outputs.shape == (len(samples), 2):
        if not np.allclose(outputs.sum(axis=1), 1, atol=1e-4):
            raise UserError(f"The model {model.name} gave two probabilities that do not sum to 1.")
        outputs = outputs[:, 1:]
    if outputs.shape != shape and (*outputs.shape, 1) != shape:
        raise UserError(
            f"The model {model.name} gave outputs of the shape {outputs.shape}, and its target "
            f"needs {shape}: a row a sample."
        )
    if not np.isfinite(outputs).all():
        raise UserError(
            f"The model {model.name} gave forecasts that are not numbers. Try scaler=standard."
        )
    if task.classes and not (outputs.min() >= 0 and outputs.max() <= 1):
        raise UserError(
            f"The model {model.name} must give probabilities, between 0 and 1, and gave values "
            f"from {outputs.min():.3g} to {outputs.max():.3g}."
        )
    return outputs.reshape(shape)


def require_label_scale(model: Model, outputs: np.ndarray, training: Samples) -> None:
    """Refuse validation outputs in another unit than the labels, such as prices for returns."""
    centre, spread = training.task.label_scale(training.labels)
    checked = model.in_labels_unit and not training.task.classes
    if checked and np.median(np.abs(outputs - centre) / spread) > FAR:
        unit = f" ({training.task.unit})" if training.task.unit else ""
        raise UserError(
            f"The model {model.name} gives values around {np.median(outputs):.4g}, but the labels"
            f"{unit} lie around {centre[0]:.2g}, give or take {spread[0]:.2g}. A model must "
            "forecast `samples.labels`, in their unit; the target turns those into its forecasts."
        )
