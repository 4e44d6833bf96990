"""The denoiser's contract."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import track
from nextbell.core.stage import Stage

CHUNK = 500  # Windows at a time.


class Denoiser(Stage):
    """A filter of the close, which may learn from one instrument and then serve any other.

    A subclass gives `transform`, and `fit` if it learns. The model gets the filtered close in the
    block `denoised`. For a filter that looks both ways, subclass `TrailingFilter` instead.

    Example:
        >>> class MovingAverage(nextbell.Denoiser):
        ...     warmup = 2
        ...
        ...     def transform(self, close):
        ...         return close.rolling(3).mean()
        >>> MovingAverage().transform(pd.Series([1.0, 2.0, 6.0, 7.0])).tolist()
        [nan, nan, 3.0, 5.0]
    """

    def fit(self, close: pd.Series) -> Self:
        """Learn from the closes of the training span."""
        return self

    def transform(self, close: pd.Series) -> pd.Series:
        """The filtered close. Each value may depend only on closes up to its own bar.

        The first `warmup` values are NaN, and so are all those of a history no longer than that.
        """
        raise NotImplementedError

    def require_window(self, close: pd.Series) -> None:
        """Raise `UserError` if `close` is too short to give one filtered value to learn from."""
        if len(close) <= self.warmup:
            raise UserError(
                f"The denoiser needs {self.warmup + 1} bars to learn from, and has {len(close)}. "
                "Give more history, or a denoiser with a shorter window."
            )


class TrailingFilter(Denoiser):
    """A two-sided filter made causal: each bar takes the last point of its own filtered window.

    A subclass gives `filter`. Results are cached by window, so folds and jobs share them.

    Attributes:
        window: How many bars each window holds. `lookahead=[denoiser]` sets it to the whole
            series' length, so give the width of a kernel a parameter of its own.

    Example:
        >>> class Median(nextbell.TrailingFilter):
        ...     window = 3
        ...
        ...     def filter(self, windows):
        ...         return np.median(windows, axis=1, keepdims=True).repeat(windows.shape[1], 1)
        >>> Median().transform(pd.Series([1.0, 9.0, 2.0, 3.0])).tolist()
        [nan, nan, 2.0, 3.0]
    """

    window: int = 64

    @property
    def warmup(self) -> int:
        return self.window - 1

    @property
    def lookback(self) -> int | None:
        if type(self).transform is TrailingFilter.transform:
            return self.warmup
        return None  # A subclass's own `transform` may read any bar.

    def filter(self, windows: np.ndarray) -> np.ndarray:
        """(windows, bars) -> (windows, bars), each window on its own.

        The next row holds the next bar, so a filter that mixes rows looks ahead.
        """
        raise NotImplementedError

    def last_points(self, windows: np.ndarray) -> np.ndarray:
        """(windows,): the last point of each filtered window. A filter may know a quicker way."""
        return self.filtered(windows)[:, -1].copy()

    def filtered(self, windows: np.ndarray) -> np.ndarray:
        """`filter(windows)`, which is refused unless it has the shape of `windows`."""
        return self._checked(self.filter(windows), windows.shape, "filter")

    def identity(self) -> object:
        """What `filter` depends on besides its input and its code."""
        return self.__getstate__()

    def transform(self, close: pd.Series) -> pd.Series:
        filtered = np.full(len(close), np.nan)
        if len(close) >= self.window:
            windows = sliding_window_view(np.ascontiguousarray(close, dtype=float), self.window)
            filtered[self.warmup :] = self._cached_last_points(windows)
        return pd.Series(filtered, index=close.index)

    def _cached_last_points(self, windows: np.ndarray) -> np.ndarray:
        def compute(which: list[int]) -> Iterator[np.ndarray]:
            for start in track(range(0, len(which), CHUNK), "Denoising"):
                chunk = windows[which[start : start + CHUNK]]
                yield self._checked(self.last_points(chunk), (len(chunk),), "last_points")

        if not self.cache:
            return np.concatenate(list(compute(list(range(len(windows))))))
        key = fingerprint(type(self), self.identity())
        return self.cache.rows(type(self).__name__, key, windows, compute)

    def _checked(self, values: np.ndarray, shape: tuple[int, ...], method: str) -> np.ndarray:
        if np.shape(values) != shape:
            raise UserError(
                f"The denoiser {type(self).__name__} gave the shape {np.shape(values)} from "
                f"`{method}`, and must give {shape}. Each filtered window has to end at its "
                "own last bar."
            )
        return np.asarray(values, dtype=float)
