"""The model's contract."""

from copy import copy, deepcopy
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.cache import Cache
from nextbell.core.frame import RAW
from nextbell.core.samples import Samples, Task
from nextbell.core.stage import Stage


class Model(Stage):
    """Learns labels from samples. A subclass gives `fit` and `predict`.

    Attributes:
        reads: The blocks of inputs that it takes, such as `denoised` or a feature set's name; by
            default, all. A model that needs only `samples.histories` reads `["raw"]`, and the
            stages before it are then skipped.
        in_labels_unit: Whether numeric outputs are in the labels' unit, which is then checked.

    Example:
        ```python
        class TrainingMean(nextbell.Model):
            def fit(self, train, valid, task):
                self.mean_ = train.labels.mean(axis=0)
                return self

            def predict(self, samples):
                return np.tile(self.mean_, (len(samples), 1))
        ```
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
        return block != RAW if self.reads is None else block in self.reads

    def using(self, cache: Cache | None) -> Self:
        """Let the model keep results in `cache`."""
        self.cache = cache
        return self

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
        later = deepcopy(self).using(self.cache)
        later.update(new, task)
        return later

    def unmoved(self, later: Self, samples: Samples) -> list[str]:
        """The names of the models in it that an update, which gave `later`, has left as they were.

        That is judged by their forecasts for `samples`.
        """
        return [self.name] if np.array_equal(self.predict(samples), later.predict(samples)) else []

    def caught_up(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        """A copy that has learned `new` too, by `refit` or else by `update`; itself without both.

        Args:
            everything: All training samples.
            new: Those of them that `fit` did not learn from.
            task: What is learned.
            always: Whether the user asked for it. Otherwise a model that seldom gains may decline.
        """
        if type(self).refit is Model.refit:
            return self.updated(new, task) if self.can_update else self
        later = copy(self).using(self.cache)
        later.refit(everything, task)
        return later

    def predict(self, samples: Samples) -> np.ndarray:
        """(samples, outputs): labels, each class's probability or, for two, that of class 1."""
        raise NotImplementedError
