"""The contract that every stage follows, and the values that pass between stages."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator

from nextbell.core.cache import Cache
from nextbell.core.diagnostic import Diagnostic

RAW, DENOISED, SELECTED = "raw", "denoised", "selected"
TaskKind = Literal["classification", "price", "volatility", "path"]


class Stage(BaseEstimator):
    """A scikit-learn estimator: the constructor stores its arguments, fitted state ends in `_`.

    To go into a bundle, fitted state holds only arrays, plain Python values and estimators.
    """

    cache: Cache | None = None

    @property
    def warmup(self) -> int:
        """Bars at the start of a history for which the output is not yet defined."""
        return 0

    @property
    def memory(self) -> int:
        """Bars after which the output no longer depends on where the history starts."""
        return self.warmup

    def diagnostics(self) -> list[Diagnostic]:
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "cache"}


@dataclass(frozen=True)
class Task:
    """What a model is asked to learn.

    Output `i` looks `steps[i]` bars ahead. For prices it is a log return, or with `levels` the
    price. A network reports its validation loss to `on_epoch`, which may raise to end a trial.
    """

    kind: TaskKind
    steps: tuple[int, ...] = (1,)
    levels: bool = False
    on_epoch: Callable[[float], None] | None = field(default=None, compare=False)

    @property
    def classifies(self) -> bool:
        return self.kind == "classification"

    def label_scale(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the spread that standardise labels. Classes stay as they are."""
        if self.classifies:
            return np.zeros(y.shape[1]), np.ones(y.shape[1])
        return y.mean(axis=0), np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)


@dataclass(frozen=True)
class Frame:
    """Named blocks of columns, side by side: `values` is (bars, columns)."""

    values: np.ndarray
    blocks: tuple[str, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, blocks: dict[str, pd.DataFrame], length: int) -> Self:
        parts = [block.to_numpy(dtype=np.float32) for block in blocks.values()]
        return cls(
            np.hstack([np.empty((length, 0), np.float32), *parts]),
            tuple(key for key, block in blocks.items() for _ in block.columns),
            tuple(str(name) for block in blocks.values() for name in block.columns),
        )

    def take(self, columns: np.ndarray) -> Self:
        """The columns at these positions, or where this mask is true."""
        positions = np.arange(len(self.names))[columns]
        return type(self)(
            self.values.take(positions, axis=1),
            tuple(self.blocks[i] for i in positions),
            tuple(self.names[i] for i in positions),
        )

    def within(self, blocks: tuple[str, ...] | list[str]) -> np.ndarray:
        return np.array([block in blocks for block in self.blocks], dtype=bool)

    def join(self, other: Self) -> Self:
        values = np.hstack([self.values, other.values])
        return type(self)(values, self.blocks + other.blocks, self.names + other.names)


@dataclass(frozen=True)
class Samples:
    """The rows that a model learns from or forecasts, each with its trailing window.

    `bars` is the raw block. `y` is (rows, outputs), and absent when forecasting.
    """

    frame: Frame
    bars: pd.DataFrame
    rows: np.ndarray
    window: int
    y: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        if self.y is None:
            raise AttributeError("these samples have no labels")
        return self.y

    def last(self) -> np.ndarray:
        """(rows, columns): each window's last bar."""
        return self.frame.values[self.rows]

    def windows(self, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, window, columns). Only the samples asked for are copied."""
        view = sliding_window_view(self.frame.values, self.window, axis=0).transpose(0, 2, 1)
        return view[self.rows[which] - self.window + 1]

    def reading(self, blocks: tuple[str, ...] | list[str] | None) -> Self:
        if blocks is None:
            return self
        return replace(self, frame=self.frame.take(self.frame.within([*blocks, SELECTED])))
