"""What a model is given: its task, and samples that each end at their own bar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import SELECTED, Frame, LazyFrame, chunks
from nextbell.core.paths import Paths
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe

STANDARD_SCORE = "standard score"  # The unit of labels of which only the order counts.


@dataclass(frozen=True)
class Task:
    """What a target asks a model to learn.

    Attributes:
        steps: For each column of the labels, how many bars ahead it becomes known.
        classes: How many classes the one label column has, numbered from 0; 0 for numbers.
        unit: What numeric labels measure, such as `log return`.
        from_paths: Turns a series model's paths into outputs; None if no path can answer.
        paths_need_offset: Whether those outputs miss the labels by a constant that must be learned.
        on_epoch: A network reports its validation loss here. It may raise, to end a tuner's trial.

    Example:
        >>> nextbell.Direction().task.classes, nextbell.Task(steps=(1, 2, 3)).outputs
        (2, 3)
    """

    steps: tuple[int, ...] = (1,)
    classes: int = 0
    unit: str = ""
    from_paths: Callable[[Paths, "Samples"], np.ndarray] | None = field(default=None, compare=False)
    paths_need_offset: bool = False
    on_epoch: Callable[[float], None] | None = field(default=None, compare=False)

    @property
    def outputs(self) -> int:
        """How many numbers a model gives for a sample. Two classes need only that of class 1."""
        if self.classes > 2:
            return self.classes
        return len(self.steps)

    def label_scale(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the spread that standardise labels. Classes stay as they are."""
        if self.classes:
            return np.zeros(labels.shape[1]), np.ones(labels.shape[1])
        spread = labels.std(axis=0)
        return labels.mean(axis=0), np.where(spread > 0, spread, 1.0)

    def loss(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        """The mean log loss of probabilities, or the mean squared error of numbers."""
        if self.classes:
            return log_loss(outputs, labels[:, 0])
        return float(np.mean((outputs - labels) ** 2))


def log_loss(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """The mean of minus the log of the probability that was given to the true class.

    Args:
        probabilities: (samples, classes), or (samples, 1) with that of class 1.
        classes: (samples,), numbered from 0.
    """
    return float(log_losses(probabilities, classes).mean())


def log_losses(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(samples,): each one's `log_loss`."""
    if probabilities.shape[1] == 1:
        given = np.where(classes == 1, probabilities[:, 0], 1 - probabilities[:, 0])
    else:
        given = probabilities[np.arange(len(classes)), classes.astype(int)]
    return np.asarray(-np.log(given.clip(1e-6, 1 - 1e-6)))


@dataclass(frozen=True)
class Samples:
    """What a model learns from or forecasts. A sample is an instrument on a date.

    Everything that a sample offers ends at its own bar. The next sample holds the next bar, so a
    forecast may read only samples of its own date. Every run checks that.

    Attributes:
        frame: The inputs' `names` and `blocks`.
        rows: The samples' numbers. For a single market, they are the positions of their bars.
        window: How many bars `windows` gives.
        y: (samples, labels); None when forecasting.
        task: What is being learned or forecast.
        earlier: In an update, `earlier(count, seed)` draws so many of the dates that were learned
            before, or all if there are fewer, as a list of stretches. Otherwise it is None.

    Example:
        >>> rows = nextbell.Rows.on(nextbell.Market.of(prices), np.array([100, 101]))
        >>> nextbell.Samples.at(rows).histories("close", length=30).shape
        (2, 30)
    """

    frame: LazyFrame
    rows: np.ndarray
    window: int
    y: np.ndarray | None = None
    task: Task = field(default_factory=Task)
    _past: "Histories | None" = None
    earlier: Callable[[int, int], list["Samples"]] | None = None

    @classmethod
    def of(cls, frame: Frame, labels: np.ndarray | None = None) -> Self:
        """Each row of `frame` as a sample with a window of one bar, and without price histories."""
        return cls(LazyFrame.of(frame), np.arange(len(frame.values)), 1, labels)

    @classmethod
    def at(cls, rows: Rows, frame: LazyFrame | None = None, window: int = 1) -> Self:
        """The samples of `rows`, without labels. With no `frame` they offer only their bars."""
        if frame is None:
            frame = LazyFrame.of(Frame.of({}, 1))
        return cls(frame, rows.numbers, window, _past=Histories(rows.universe))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        """(samples, labels). Samples that are being forecast have none."""
        if self.y is None:
            raise AttributeError("These samples are being forecast, so they have no labels.")
        return self.y

    @property
    def days(self) -> np.ndarray:
        """Each sample's position on the clock. The samples of one date share it."""
        return self._past.days(self.rows) if self._past else self.rows

    def groups(self, attribute: str) -> np.ndarray:
        """A number for each sample's class on its date, such as its `sector`; -1 if it has none.

        The numbers tell only which of these samples are alike. Another call may give others.
        """
        return self._past.groups(attribute, self.rows) if self._past else np.full(len(self), -1)

    def last(self) -> np.ndarray:
        """(samples, inputs): the inputs at each sample's own bar."""
        return self.frame.at(self.rows)

    def windows(self, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(samples, window, inputs), oldest bar first, for the samples at positions `which`.

        A date on which the instrument had no bar, or was no member, is a row of zeros.
        """
        rows = self.rows[which]
        if self._past:
            return self.frame.gather(self._past.window_rows(rows, self.window))
        return self.frame.gather(rows[:, None] + np.arange(1 - self.window, 1))

    def histories(self, column: str, length: int, ahead: int = 0) -> np.ndarray:
        """(samples, length): the instrument's last bars in `column`, such as `close`, oldest first.

        A history that is shorter starts with NaN. Training samples may ask for the histories that
        end `ahead` dates later, up to their label's last step, to make labels of their own from.
        """
        if ahead and (self.y is None or not 0 < ahead <= max(self.task.steps)):
            raise ValueError(
                "Only training samples can look ahead, and only as far as their label."
            )
        return self._bars().values(column, self.rows, length, ahead)

    def spans(self, column: str) -> Iterator[np.ndarray]:
        """For each instrument, `column` from the bar before its first sample up to its last one.

        The instrument with the most samples comes first. Only training samples have spans.
        """
        if self.y is None:
            raise ValueError("Only training samples have spans. Use histories to forecast.")
        return self._bars().spans(column, self.rows)

    def take(self, which: np.ndarray | slice) -> Self:
        """The samples at positions `which`."""
        return replace(self, rows=self.rows[which], y=None if self.y is None else self.y[which])

    def in_parts(self, width: int) -> Iterator[Self]:
        """The samples in order, in parts small enough to hold `width` numbers for each."""
        return (self.take(part) for part in chunks(len(self), width))

    def reading(self, blocks: Sequence[str] | None) -> Self:
        """With the inputs of `blocks` and the selector's only; all of them for None."""
        if blocks is None:
            return self
        frame = self.frame.only([*blocks, SELECTED])
        if not frame.names:
            raise UserError(
                f"A model reads only {', '.join(blocks)}, and the run has no such input. Add them "
                "to features=[...], or set the model's `reads` to null."
            )
        return replace(self, frame=frame)

    def _bars(self) -> "Histories":
        if self._past is None:
            raise ValueError("These samples have inputs only, and no bars.")
        return self._past


class Histories:
    """Looks up the bars that precede samples.

    Args:
        universe: Where the samples are. The methods take `rows`, which are their numbers in it.
    """

    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._columns: dict[str, np.ndarray] = {}

    def days(self, rows: np.ndarray) -> np.ndarray:
        """Each sample's day."""
        return self._universe.sample_days[rows]

    def groups(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """A number that the samples with one value of `attribute` share; -1 where it is unknown."""
        if (table := self._universe.attribute(attribute)) is None:
            return np.full(len(rows), -1)
        instruments = self._universe.sample_instruments[rows]
        return np.asarray(pd.factorize(table.to_numpy()[self.days(rows), instruments])[0])

    def window_rows(self, rows: np.ndarray, window: int) -> np.ndarray:
        """(rows, window): the instrument's samples on the last `window` days; -1 for none."""
        days = self.days(rows)[:, None] + np.arange(1 - window, 1)
        instruments = self._universe.sample_instruments[rows, None]
        return np.where(days < 0, -1, self._universe.grid[np.maximum(days, 0), instruments])

    def values(self, column: str, rows: np.ndarray, length: int, ahead: int) -> np.ndarray:
        """(rows, length): the instrument's own last bars as of `ahead` days after each sample."""
        instruments = self._universe.sample_instruments[rows]
        positions = self._latest[self.days(rows) + ahead, instruments, None]
        positions = positions + np.arange(1 - length, 1)
        listed = positions >= self._starts[instruments, None]
        return np.where(listed, self._column(column)[positions.clip(0)], np.nan)

    def spans(self, column: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Each instrument's bars from the one before its first sample, most samples first."""
        instruments = self._universe.sample_instruments[rows]
        positions = self._latest[self.days(rows), instruments]
        counts = np.bincount(instruments)
        for instrument in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            own = positions[instruments == instrument]
            yield self._column(column)[max(own.min() - 1, self._starts[instrument]) : own.max() + 1]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each instrument begins when all their bars are put end to end."""
        return np.cumsum([0, *map(len, self._universe.bar_days)])[:-1]

    @cached_property
    def _latest(self) -> np.ndarray:
        """(days, instruments): the place, in that order, of the last bar up to each day."""
        traded = np.zeros(self._universe.members.shape, dtype=bool)
        for instrument, days in enumerate(self._universe.bar_days):
            traded[days, instrument] = True
        return traded.cumsum(axis=0) - 1 + self._starts

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            tables = [market.bars for market in self._universe.markets.values()]
            if not any(name in bars for bars in tables):
                raise UserError(f"The model needs the column {name}, and this data has none.")
            self._columns[name] = np.concatenate(
                [bars[name] if name in bars else np.full(len(bars), np.nan) for bars in tables]
            )
        return self._columns[name]
