"""The decomposition's contract."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import track
from nextbell.core.storable import Storable

CHUNK = 500
"""Windows that are decomposed, and saved, at a time."""

CACHED_POINTS = 8
"""The last points of each component that the cache keeps. Uses that need no more share entries."""

SUM_TOLERANCE = 1e-5
"""How far the components' sum may be from the close, as a share of it. Single precision passes."""


class Decomposition(Storable, BaseEstimator):
    """A way to split a window of closes into a fixed number of components that sum to it.

    A subclass gives `names` and `split`. It may be two-sided, since it is only ever handed windows
    that end at the bar in question. It learns nothing, so it has no `fit`.

    Attributes:
        window: The bars in a window.

    Example:
        >>> from nextbell.decomposition.ssa import Ssa
        >>> Ssa(window=64, modes=2).trailing(np.linspace(100, 120, 300), points=2).shape
        (300, 3, 2)
    """

    window: int

    @property
    def names(self) -> list[str]:
        """The components' names, from the noisiest to the trend, which holds the price's level."""
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Raise `UserError` for parameters that cannot work."""

    def split(self, windows: np.ndarray) -> np.ndarray:
        """Decompose each window on its own: (windows, bars) -> (windows, components, bars).

        `bars` need not be `window`.
        """
        raise NotImplementedError

    def checked_split(self, windows: np.ndarray) -> np.ndarray:
        """`split(windows)`, which is refused unless it has its shape and sums to the windows."""
        components = self.split(windows.copy())
        name = type(self).__name__
        shape = (len(windows), len(self.names), windows.shape[1])
        if np.shape(components) != shape:
            raise UserError(
                f"The decomposition {name} gave the shape {np.shape(components)}, and must give "
                f"{shape}: for each window, a row for each of its names and a value for each bar."
            )
        components = np.asarray(components, dtype=float)
        size = np.abs(windows).max(axis=1, keepdims=True).clip(min=1e-12)
        miss = np.abs(components.sum(axis=1) - windows) / size
        if not (miss <= SUM_TOLERANCE).all():
            cause = f"miss it by up to {miss.max():.3%}" if np.isfinite(miss).all() else "hold NaN"
            raise UserError(
                f"The components of the decomposition {name} must sum to the close, and they "
                f"{cause}. Give what is left over as a component of its own."
            )
        return components

    def tails(self, windows: np.ndarray, points: int, cache: Cache | None = None) -> np.ndarray:
        """The last points of each window's components.

        Args:
            windows: Closes, as (windows, bars).
            points: How many points to give, at most `bars`.
            cache: Keeps each result under its own window, so that folds and jobs share it.

        Returns:
            (windows, components, points). A window that lacks a close gives NaN.
        """
        self.check_parameters()
        windows = np.asarray(windows, dtype=float)
        kept = max(points, CACHED_POINTS)
        tails = np.full((len(windows), len(self.names), points), np.nan)
        complete = np.isfinite(windows).all(axis=1)
        if not complete.any():
            return tails
        if not complete.all():
            windows = windows[complete]

        def compute(which: list[int]) -> Iterator[np.ndarray]:
            for start in track(range(0, len(which), CHUNK), "Decomposing"):
                chunk = windows[which[start : start + CHUNK]]
                yield self.checked_split(chunk)[..., -kept:].copy()

        if cache:
            computed = cache.rows(type(self).__name__, fingerprint(self, kept), windows, compute)
        else:
            computed = np.concatenate(list(compute(list(range(len(windows))))))
        tails[complete] = computed[..., -points:]
        return tails

    def trailing(self, close: np.ndarray, points: int, cache: Cache | None = None) -> np.ndarray:
        """`tails` of the window that ends at each bar of `close`, as (bars, components, points).

        The bars before the first full window give NaN.
        """
        self.check_parameters()
        tails = np.full((len(close), len(self.names), points), np.nan)
        if len(close) >= self.window:
            windows = sliding_window_view(np.ascontiguousarray(close, dtype=float), self.window)
            tails[self.window - 1 :] = self.tails(windows, points, cache)
        return tails
