"""The contract of a model that forecasts a series' path, and so serves many targets."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from nextbell.core.frame import RAW
from nextbell.core.paths import Paths
from nextbell.data.samples import Samples, Task
from nextbell.models.base import Model

OFFSET_SAMPLES = 250  # Training samples from which a constant miss of the labels is learned.
MOST_RETURNS = 20_000  # That parameters are estimated from, once the first instrument is in.


class SeriesModel(Model):
    """Forecasts quantile paths from closes alone. A subclass gives `paths`, and perhaps `estimate`.

    The target turns the paths into its own forecast, so one such model serves direction, price,
    volatility and path alike.

    Attributes:
        history: How many closes `paths` is given for each sample.

    Example:
        >>> class RandomWalk(nextbell.SeriesModel):
        ...     history = 60
        ...
        ...     def paths(self, closes, steps):
        ...         daily = np.nanstd(np.diff(np.log(closes)), axis=1, keepdims=True)
        ...         deviation = daily * np.sqrt(np.arange(1, steps + 1))
        ...         return nextbell.Paths.normal(np.zeros_like(deviation), deviation)
        >>> RandomWalk().paths(prices["close"].to_numpy()[None, -60:], steps=5).quantiles.shape
        (1, 5, 9)
    """

    history: int
    offset_: float = 0.0

    @property
    def memory(self) -> int:
        return self.history

    @property
    def reads_window(self) -> bool:
        return False

    def wants(self, block: str) -> bool:
        return block == RAW

    def cannot_learn(self, task: Task) -> str:
        if task.from_paths:
            return ""
        return "it forecasts a path of closes, and this target cannot be read from one"

    def estimate(self, train: Samples) -> None:
        """Learn parameters from the training samples. A pretrained model has none to learn."""

    def paths(self, closes: np.ndarray, steps: int) -> Paths:
        """The next `steps` bars after each row of `closes`, which is (samples, at most history).

        A row ends at its sample's own bar, and starts with NaN if the history is shorter.
        """
        raise NotImplementedError

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        self.estimate(train)
        self.offset_ = 0.0
        if task.paths_need_offset:
            examples = train.take(slice(None, None, len(train) // OFFSET_SAMPLES + 1))
            self.offset_ = float(np.mean(examples.labels - self.predict(examples)))
        return self

    def refit(self, everything: Samples, task: Task) -> None:
        self.fit(everything, everything, task)

    def predict(self, samples: Samples) -> np.ndarray:
        task = samples.task
        outputs = []
        assert task.from_paths
        length = min(self.history, int(samples.days.max()) + 1)
        for part in samples.in_parts(length):
            paths = self.paths(part.histories("close", length), max(task.steps))
            outputs.append(task.from_paths(paths, part))
        return np.concatenate(outputs) + self.offset_


def training_returns(train: Samples) -> Iterator[np.ndarray]:
    """The training log returns of the instruments with the most samples, in percent."""
    count = 0
    for closes in train.spans("close"):
        yield 100 * np.diff(np.log(closes))
        count += len(closes)
        if count >= MOST_RETURNS:
            return
