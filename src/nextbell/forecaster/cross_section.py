"""Seeing each stock's numbers beside those of the day's other members."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextbell.core.errors import UserError, choose
from nextbell.core.rounding import TOLERANCE
from nextbell.core.stage import Stage
from nextbell.data.rows import Rows
from nextbell.features.base import FeatureSet
from nextbell.numerics.stats.cross_section import zscores

PARTS = ("features", "labels", "scores")


@dataclass(eq=False, repr=False)
class CrossSection(Stage):
    """Replaces each number by its place among the members of the same day. It learns nothing.

    Args:
        inputs: The blocks to change. By default the denoised close and each feature set that
            takes it. Side data and posts do not, as they are often the same for every stock.
        apply_to: Any of `features`, the `labels` that the model learns, and its `scores`.
        tolerance: Numbers that differ by less than this share of their size are equal.
    """

    inputs: list[str] | None = None
    apply_to: Sequence[str] = ("features",)
    tolerance: float = TOLERANCE

    @property
    def parts(self) -> list[str]:
        """`apply_to`, as a list."""
        return [self.apply_to] if isinstance(self.apply_to, str) else list(self.apply_to)

    def check_parameters(self) -> None:
        for part in self.parts:
            choose(dict.fromkeys(PARTS), part, "cross_section.apply_to")

    def readers(self) -> list[FeatureSet]:
        """The feature sets through which it reads the data."""
        return []

    def transform(self, values: np.ndarray) -> np.ndarray:
        """One day's (members, features), to the same shape. NaN stays missing."""
        raise NotImplementedError

    def apply(self, values: np.ndarray, rows: Rows) -> None:
        """Overwrite (rows, columns) values, which hold whole days."""
        for day in places_by_day(rows):
            values[day] = self.transform(values[day])


class CrossSectionalRank(CrossSection):
    """The rank within the day, scaled to lie between -1 and 1. Equal values share their rank.

    Example:
        >>> nextbell.CrossSectionalRank().transform(np.array([[5.0], [1.0], [9.0], [7.0]]))[:, 0]
        array([-0.25, -0.75,  0.75,  0.25])
    """

    def transform(self, values: np.ndarray) -> np.ndarray:
        from nextbell.numerics.kernels.ranks import row_ranks  # numba is slow to import.

        counts = np.isfinite(values).sum(axis=0).clip(1)
        ranks = row_ranks(values.T, tolerance=float(self.tolerance)).T
        return np.asarray((2 * ranks - 1) / counts - 1)


class CrossSectionalZscore(CrossSection):
    """The distance from the day's mean, in the day's standard deviations.

    Example:
        >>> nextbell.CrossSectionalZscore().transform(np.array([[1.0], [np.nan], [5.0]]))[:, 0]
        array([-1., nan,  1.])
    """

    def transform(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), zscores(values, tolerance=self.tolerance), np.nan)


def places_by_day(rows: Rows) -> list[np.ndarray]:
    """For each day, the positions of its samples among `rows`."""
    if rows.universe.single:
        raise UserError(
            "cross_section compares the stocks of a day, and this data has one. Use "
            "cross_section=none, or a dataset of many stocks."
        )
    days = rows.days
    order = np.argsort(days, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(days[order])) + 1)
