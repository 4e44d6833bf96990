"""The model's contract."""

from typing import Self

import numpy as np

from nextbell.core.stage import RAW, Samples, Stage, Task


class Model(Stage):
    """`reads` names the blocks that the model takes; by default, all but `raw`."""

    reads: list[str] | None = None

    def wants(self, block: str) -> bool:
        return block != RAW if self.reads is None else block in self.reads

    def serves(self, task: Task) -> bool:
        return True

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        """Raise `UserError` for parameters that cannot work, without training."""

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        """Learn from `train`. The later rows in `valid` are only for deciding when to stop."""
        raise NotImplementedError

    def absorb(self, everything: Samples, task: Task) -> None:
        """Learn from the validation rows too, once they have served for calibration."""

    def predict(self, samples: Samples) -> np.ndarray:
        """(rows, outputs): the probability of class 1, or the labels."""
        raise NotImplementedError
