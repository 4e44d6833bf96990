"""Cleaning and scaling the columns, by what the training rows show."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.stage import Frame, Stage

SHOWN = 50  # Columns in a figure.


class Scaler(Stage):
    """Drops the columns that are constant or more than `max_missing` missing, fills gaps with the
    mean, clips at `clip` interquartile ranges beyond the quartiles, then applies `method`, any
    scikit-learn scaler.
    """

    def __init__(
        self, method: Any = None, clip: float | None = None, max_missing: float = 0.5
    ) -> None:
        self.method = method
        self.clip = clip
        self.max_missing = max_missing

    def fit(self, frame: Frame, rows: np.ndarray) -> Self:
        x = frame.values[rows]
        x[~np.isfinite(x)] = np.nan
        varies = np.fmax.reduce(x, axis=0) > np.fmin.reduce(x, axis=0)
        kept = varies & (np.isnan(x).mean(axis=0) <= self.max_missing)
        self.given_ = list(zip(frame.blocks, frame.names, strict=True))
        self.kept_ = np.flatnonzero(kept)
        x = x[:, kept]
        self.mean_ = np.nanmean(x, axis=0, dtype=float)
        self.low_, self.high_ = np.full_like(self.mean_, -np.inf), np.full_like(self.mean_, np.inf)
        if self.clip is not None and kept.any():
            q1, q3 = np.nanquantile(x, [0.25, 0.75], axis=0)
            # A column that is mostly one value, like cases before a pandemic, would go flat.
            reach = np.where(q3 > q1, self.clip * (q3 - q1), np.inf)
            self.low_, self.high_ = q1 - reach, q3 + reach
        self.method_ = None
        if self.method is not None and kept.any():
            self.method_ = clone(self.method).fit(self._clean(x))
        return self

    def transform(self, frame: Frame) -> Frame:
        frame = frame.take(self.kept_)
        x = self._clean(frame.values)
        if self.method_ is not None:
            x = self.method_.transform(x)
        return replace(frame, values=x.astype(np.float32))

    def dropped(self) -> list[str]:
        return [
            name for _, name in np.delete(np.array(self.given_, dtype=object), self.kept_, axis=0)
        ]

    def describe(self, frame: Frame, rows: np.ndarray) -> list[Diagnostic]:
        """The spread of the training rows, before clipping."""
        frame = frame.take(self.kept_[:SHOWN])
        if not frame.names:
            return []
        x = pd.DataFrame(frame.values[rows], columns=list(frame.names))
        x = (x - x.min()) / (x.max() - x.min())
        boxes = x.quantile([0, 0.25, 0.5, 0.75, 1]).set_axis(["min", "q1", "median", "q3", "max"]).T
        spread = pd.DataFrame({"standard deviation": x.std(), "variance": x.var()})
        note = f"Training rows; {len(frame.names)} of {len(self.kept_)} features."
        return [
            Diagnostic("Feature spread", "bars", spread, "on a scale of 0 to 1", note),
            Diagnostic(
                "Feature quartiles and extremes", "boxes", boxes, "on a scale of 0 to 1", note
            ),
        ]

    def _clean(self, x: np.ndarray) -> np.ndarray:
        x = np.where(np.isfinite(x), x, self.mean_)
        return np.clip(x, self.low_, self.high_, out=x)
