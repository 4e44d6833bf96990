"""Cleaning and scaling the columns, by what the training rows show."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.core.frame import Frame, chunks
from nextbell.core.stage import Stage

COLUMNS = 16  # That are summed up at a time: one line of the processor's cache in each row.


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
    """

    def __init__(
        self, method: Any = None, clip: float | None = None, max_missing: float = 0.5
    ) -> None:
        self.method = method
        self.clip = clip
        self.max_missing = max_missing

    def fit(self, frame: Frame) -> Self:
        """Learn from the training rows in `frame`."""
        self.given_ = frame.columns
        # Some columns at a time, so that a large table is never copied whole.
        starts = range(0, len(frame.names), COLUMNS)
        parts = [self._summary(frame.values[:, at : at + COLUMNS]) for at in starts]
        kept, *figures = np.hstack([np.empty((4, 0)), *parts])
        self.kept_ = np.flatnonzero(kept)
        self.mean_, self.low_, self.high_ = (figure[self.kept_] for figure in figures)
        self.method_ = None
        if self.method is not None and len(self.kept_):
            self.method_ = clone(self.method)
            stepwise = hasattr(self.method_, "partial_fit")
            for at in chunks(*frame.values.shape) if stepwise else [slice(None)]:
                x = self._clean(frame.values[at].take(self.kept_, axis=1))
                (self.method_.partial_fit if stepwise else self.method_.fit)(x)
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
        if lacking := [name for block, name in wanted if (block, name) not in columns]:
            raise UserError(
                f"The features differ from those of training: {', '.join(lacking[:8])} cannot be "
                "made from this data. Give data with the same columns, or refit."
            )
        return frame.take(np.array([columns.index(column) for column in wanted], dtype=int))

    def dropped(self) -> list[str]:
        """The names of the columns that are not kept."""
        return [
            name for _, name in np.delete(np.array(self.given_, dtype=object), self.kept_, axis=0)
        ]

    def _summary(self, values: np.ndarray) -> np.ndarray:
        """(4, columns): whether each is kept, its mean, and the bounds that it is clipped to."""
        x = np.array(values.T, order="C")
        known = np.isfinite(x)
        x[~known] = np.nan
        varies = np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1)
        kept = varies & ((~known).mean(axis=1) <= self.max_missing)
        summary = np.array([kept, 0 * kept, kept - np.inf, kept + np.inf])
        x, known = x[kept], known[kept]
        summary[1, kept] = np.mean(x, axis=1, dtype=float, where=known)
        if self.clip is not None and kept.any():
            q1, q3 = np.nanquantile(x, [0.25, 0.75], axis=1)
            # A column that is mostly one value, like cases before a pandemic, would go flat.
            reach = np.where(q3 > q1, self.clip * (q3 - q1), np.inf)
            summary[2:, kept] = q1 - reach, q3 + reach
        return summary

    def _clean(self, x: np.ndarray, kind: type = float) -> np.ndarray:
        missing, x = ~np.isfinite(x), x.astype(kind)
        np.copyto(x, self.mean_, "same_kind", missing)
        if self.clip is not None:
            np.clip(x, self.low_.astype(kind), self.high_.astype(kind), out=x)
        return x
