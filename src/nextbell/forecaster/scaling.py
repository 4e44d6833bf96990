"""Cleaning and scaling the columns, by what the training rows show."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.core.frame import Frame, chunks
from nextbell.core.stage import Stage

COLUMNS = 16  # That are summed up at a time: one line of the processor's cache in each row.


@dataclass(eq=False, repr=False)
class Scaler(Stage):
    """Cleans the inputs and puts them on one scale, by what the training rows show.

    It drops the columns that are constant or mostly missing, fills gaps with the mean, clips, and
    then applies `method`.

    Args:
        method: Any scikit-learn scaler; None leaves the scale as it is.
        clip: Clip at this many interquartile ranges beyond the quartiles.
        max_missing: The largest share of a column that may be missing.

    Attributes:
        given_: The block and name of each column that it was fitted on.
        kept_: The positions among those of the columns that it keeps.
        mean_: Each kept column's mean, which fills its gaps.
        low_: The lower bound that each is clipped to.
        high_: The upper bound.
        method_: The fitted `method`, or None.

    Example:
        >>> from nextbell.core.frame import Frame
        >>> table = pd.DataFrame({"gappy": [1.0, np.nan, 3.0], "constant": 7.0})
        >>> frame = Frame.of({"mine": table}, length=3)
        >>> scaler = nextbell.Scaler().fit(frame)
        >>> scaler.transform(frame).values[:, 0].tolist(), scaler.dropped()
        ([1.0, 2.0, 3.0], ['constant'])
    """

    method: Any = None
    clip: float | None = None
    max_missing: float = 0.5

    def fit(self, frame: Frame) -> Self:
        """Learn from the training rows in `frame`."""
        self.given_ = frame.columns
        # Some columns at a time, so that a large table is never copied whole.
        starts = range(0, len(frame.names), COLUMNS)
        parts = [self._summary(frame.values[:, at : at + COLUMNS]) for at in starts]
        kept, mean, low, high = np.hstack([np.empty((4, 0)), *parts])
        self.kept_ = np.flatnonzero(kept)
        self.mean_ = mean[self.kept_]
        self.low_ = low[self.kept_]
        self.high_ = high[self.kept_]
        self.method_ = None
        if self.method is not None and len(self.kept_):
            self.method_ = self._fit_method(frame.values)
        return self

    def transform(self, frame: Frame) -> Frame:
        """The kept columns of `frame`, cleaned and scaled."""
        frame = self.kept(frame)
        if self.method_ is None:  # Filling and clipping round alike in single precision.
            return replace(frame, values=self._clean(frame.values, np.float32))
        x = self.method_.transform(self._clean(frame.values))
        return replace(frame, values=x.astype(np.float32))

    def kept(self, frame: Frame) -> Frame:
        """The kept columns of `frame` as they are. Other data may give them in another order."""
        columns = frame.columns
        if columns == self.given_:
            return frame.take(self.kept_)
        wanted = [self.given_[i] for i in self.kept_]
        lacking = [name for block, name in wanted if (block, name) not in columns]
        if lacking:
            raise UserError(
                f"The features differ from those of training: {', '.join(lacking[:8])} cannot be "
                "made from this data. Give data with the same columns, or refit."
            )
        return frame.take(np.array([columns.index(column) for column in wanted], dtype=int))

    def dropped(self) -> list[str]:
        """The names of the columns that are not kept."""
        kept = set(self.kept_)
        return [name for position, (_, name) in enumerate(self.given_) if position not in kept]

    def _fit_method(self, values: np.ndarray) -> Any:
        method = clone(self.method)
        if hasattr(method, "partial_fit"):
            for part in chunks(*values.shape):
                method.partial_fit(self._clean(values[part].take(self.kept_, axis=1)))
        else:
            method.fit(self._clean(values.take(self.kept_, axis=1)))
        return method

    def _summary(self, values: np.ndarray) -> np.ndarray:
        """(4, columns): whether each is kept, its mean, and the bounds that it is clipped to."""
        x = np.array(values.T, order="C")
        known = np.isfinite(x)
        x[~known] = np.nan
        varies = np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1)
        kept = varies & ((~known).mean(axis=1) <= self.max_missing)
        mean = np.zeros(len(kept))
        low = np.full(len(kept), -np.inf)
        high = np.full(len(kept), np.inf)
        x = x[kept]
        mean[kept] = np.mean(x, axis=1, dtype=float, where=known[kept])
        if self.clip is not None and kept.any():
            q1, q3 = np.nanquantile(x, [0.25, 0.75], axis=1)
            # A column that is mostly one value, like cases before a pandemic, would go flat.
            reach = np.where(q3 > q1, self.clip * (q3 - q1), np.inf)
            low[kept] = q1 - reach
            high[kept] = q3 + reach
        return np.array([kept, mean, low, high])

    def _clean(self, x: np.ndarray, kind: type = float) -> np.ndarray:
        """A copy of the kept columns `x` with gaps filled and outliers clipped."""
        missing = ~np.isfinite(x)
        x = x.astype(kind)
        np.copyto(x, self.mean_, "same_kind", missing)
        if self.clip is not None:
            np.clip(x, self.low_.astype(kind), self.high_.astype(kind), out=x)
        return x
