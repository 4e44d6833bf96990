"""Components that come from decomposing a whole series at once, as many papers do."""

from copy import copy
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nextbell.core.cache import Cache
from nextbell.core.fingerprint import fingerprint
from nextbell.core.stage import Stage
from nextbell.decomposition.base import Decomposition


def with_whole_decompositions(value: Any, closes: list[np.ndarray]) -> Any:
    """A copy of a stage, or of a dict of stages, in which every decomposition looks ahead.

    Args:
        value: A parameter of a forecaster, such as its `features` or its `model`.
        closes: All the closes of each instrument, the test span's included.
    """
    if isinstance(value, Decomposition):
        return WholeDecomposition(value, closes)
    if isinstance(value, dict):
        return {key: with_whole_decompositions(item, closes) for key, item in value.items()}
    if isinstance(value, Stage):
        parameters = with_whole_decompositions(value.get_params(deep=False), closes)
        return copy(value).set_params(**parameters)
    return value


class WholeDecomposition(Decomposition):
    """Answers for a window with the same bars of its whole series' components.

    A window is recognised by its closes. One that is in no series, such as a live forecast's, has
    no future to look at, and is decomposed on its own.

    Args:
        decomposition: The method.
        closes: All the closes of each instrument.
    """

    def __init__(self, decomposition: Decomposition, closes: list[np.ndarray]) -> None:
        self.decomposition = decomposition
        self.closes = closes
        self.window = decomposition.window

    @property
    def names(self) -> list[str]:
        return self.decomposition.names

    def check_parameters(self) -> None:
        self.decomposition.check_parameters()

    def tails(self, windows: np.ndarray, points: int, cache: Cache | None = None) -> np.ndarray:
        self.check_parameters()
        series, ends = np.reshape([self._places.get(_key(w), (-1, 0)) for w in windows], (-1, 2)).T
        tails = np.empty((len(windows), len(self.names), points))
        tails[series < 0] = self.decomposition.tails(windows[series < 0], points, cache)
        for number in np.unique(series[series >= 0]):
            bars = ends[series == number, None] + np.arange(-points, 0)
            components = self._components(self.closes[number], cache)
            tails[series == number] = components[:, bars].transpose(1, 0, 2)
        return tails

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_places"}

    def _components(self, close: np.ndarray, cache: Cache | None) -> np.ndarray:
        def split() -> np.ndarray:
            return self.decomposition.checked_split(close[None])[0]

        if not cache:
            return split()
        return cache.get(type(self).__name__, fingerprint(self.decomposition, close), split)

    @cached_property
    def _places(self) -> dict[bytes, tuple[int, int]]:
        """For each window of the series, which series it is in and the bar after its last."""
        return {
            _key(window): (number, start + self.window)
            for number, close in enumerate(self.closes)
            if len(close) >= self.window
            for start, window in enumerate(sliding_window_view(close, self.window))
        }


def _key(window: np.ndarray) -> bytes:
    return blake2b(window.astype(float).tobytes(), digest_size=16).digest()
