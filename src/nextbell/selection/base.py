"""The feature selector's contract."""

from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.frame import SELECTED, Frame
from nextbell.core.stage import Stage
from nextbell.data.samples import Samples, Task


class Selector(Stage):
    """A stage that turns many input columns into few, before the model reads them.

    It may pick columns, as a `Ranker` does, or make new ones, as an autoencoder does. Its outputs
    are standardised on the training rows, and replace its inputs as one block. A subclass gives
    `learn` and `project`.

    Attributes:
        inputs: The blocks that it replaces. None means every feature set that is no embedding.
        supervised: Whether it reads labels. One that does not is fitted once for all targets.
        standardise: Whether its outputs are standardised. If not, they keep the scaler's scale.
        names_: The names of its input columns.
        mean_: (outputs,), each output's mean on the training rows.
        scale_: (outputs,), each output's standard deviation there, or 1 if it is constant.

    Example:
        >>> class RowMean(nextbell.Selector):
        ...     supervised = False
        ...
        ...     def learn(self, train, valid, task):
        ...         pass
        ...
        ...     def project(self, x):
        ...         return x.mean(axis=1, keepdims=True)
        >>> RowMean().project(np.array([[1.0, 3.0]])).tolist()
        [[2.0]]
    """

    inputs: list[str] | None = None
    supervised = True
    standardise = True

    def learn(self, train: Samples, valid: Samples, task: Task) -> None:
        """Fit whatever `project` needs on `train`. `valid` is for stopping early."""
        raise NotImplementedError

    def project(self, x: np.ndarray) -> np.ndarray:
        """(rows, inputs) -> (rows, outputs), each row on its own."""
        raise NotImplementedError

    def output_names(self, count: int) -> list[str]:
        """The names of its `count` output columns."""
        return [f"code_{i + 1}" for i in range(count)]

    def kept(self) -> list[str]:
        """The inputs that pass through unchanged."""
        return []

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        """`learn`, and then measure the outputs' mean and spread on `train`."""
        self.names_ = list(train.frame.names)
        self.learn(train, valid, task)
        projected = self._projected(train.last())
        self.mean_ = np.zeros(projected.shape[1])
        self.scale_ = np.ones(projected.shape[1])
        if self.standardise:
            spread = projected.std(axis=0)
            self.mean_ = projected.mean(axis=0)
            self.scale_ = np.where(spread > 1e-9, spread, 1.0)
        return self

    def transform(self, frame: Frame) -> Frame:
        """The block of standardised outputs, for the same rows as `frame`."""
        values = (self._projected(frame.values) - self.mean_) / self.scale_
        count = values.shape[1]
        return Frame(
            values.astype(np.float32), (SELECTED,) * count, tuple(self.output_names(count))
        )

    def _projected(self, x: np.ndarray) -> np.ndarray:
        """`project(x)`, which is refused unless it is a table of numbers with the rows of `x`."""
        name = type(self).__name__
        projected = np.asarray(self.project(x.astype(float)))
        if projected.ndim != 2 or len(projected) != len(x) or not projected.shape[1]:
            raise UserError(
                f"The feature selector {name} gave the shape {projected.shape} for {len(x):,} "
                "rows. It must give (rows, outputs), with at least one output."
            )
        if not np.isfinite(projected).all():
            raise UserError(f"The feature selector {name} gave values that are not numbers.")
        names = self.output_names(projected.shape[1])
        if len(names) != projected.shape[1]:
            raise UserError(
                f"The feature selector {name} names {len(names)} outputs, and gives "
                f"{projected.shape[1]}."
            )
        return projected


class Ranker(Selector):
    """A selector that scores each input and keeps the best. A subclass gives `score`.

    Attributes:
        keep: How many inputs to keep.
        scores_: (inputs,), each input's score.
        columns_: The positions of the kept inputs, the best first.

    Example:
        >>> class Correlated(nextbell.Ranker):
        ...     keep = 2
        ...
        ...     def score(self, train, valid, task):
        ...         return abs(train.last().T @ (train.labels[:, -1] - train.labels[:, -1].mean()))
        >>> Correlated().choose(np.array([0.1, 0.9, 0.5])).tolist()
        [1, 2]
    """

    keep: int

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        """(inputs,): how useful each input is. Higher is better, and NaN counts as 0."""
        raise NotImplementedError

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """The positions of the inputs to keep, the best first. A tie goes to the earlier input."""
        if self.keep < 1:
            raise UserError("feature_selector.keep must be at least 1.")
        return np.argsort(-scores, kind="stable")[: self.keep]

    def learn(self, train: Samples, valid: Samples, task: Task) -> None:
        scores = self.score(train, valid, task)
        inputs = len(train.frame.names)
        if np.shape(scores) != (inputs,):
            raise UserError(
                f"The feature selector {type(self).__name__} gave scores of the shape "
                f"{np.shape(scores)}, and must give one for each of its {inputs} inputs."
            )
        self.scores_ = np.nan_to_num(np.asarray(scores, dtype=float))
        self.columns_ = self.choose(self.scores_)

    def project(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns_]

    def kept(self) -> list[str]:
        return [self.names_[i] for i in self.columns_]

    def output_names(self, count: int) -> list[str]:
        return self.kept()

    def diagnostics(self) -> list[Diagnostic]:
        top = pd.DataFrame({"score": self.scores_[self.columns_]}, index=self.kept())
        return [Diagnostic("Selected features", "bars", top, "score")]


def standardised(train: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The samples as a plain regression problem, with every column at mean 0 and variance 1.

    Returns:
        The inputs at each sample's own bar, (samples, inputs), and its furthest label, (samples,).
        A constant column is all 0.
    """
    both = np.column_stack([train.last(), train.labels[:, -1]])
    spread = both.std(axis=0)
    both = (both - both.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return both[:, :-1], both[:, -1]
