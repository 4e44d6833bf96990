"""Features as forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from nextbell.data.samples import STANDARD_SCORE, Samples, Task
from nextbell.models.base import Model


@dataclass(eq=False, repr=False)
class Passthrough(Model):
    """The mean of a sample's inputs, with nothing fitted. Higher means more bullish.

    For two classes the mean is a logit, which the calibration then corrects.

    Args:
        reads: The blocks that it takes; by default, all.
    """

    in_labels_unit = False

    reads: list[str] | None = None

    def cannot_learn(self, task: Task) -> str:
        if task.classes == 2 or task.unit == STANDARD_SCORE:
            return ""
        return (
            "passthrough gives a score and no amount. Use target=rank or target=direction, or "
            "model=ridge to fit the amount"
        )

    def size(self) -> int:
        return 0

    @property
    def reads_window(self) -> bool:
        return False

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        mean = samples.reading(self.reads).last().mean(axis=1, dtype=float)
        return expit(mean) if samples.task.classes else mean
