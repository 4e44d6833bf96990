"""Seeing each stock's numbers beside those of the day's other members."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, choose
from nextbell.core.stage import Stage
from nextbell.data.rows import Rows
from nextbell.features.base import FeatureSet
from nextbell.features.formulas import Formulas
from nextbell.forecaster import feature_table
from nextbell.formulas.panel import spelt
from nextbell.kernels.ranks import row_ranks
from nextbell.stats.neutral import residuals

PARTS = ("features", "labels", "scores")


class CrossSection(Stage):
    """Replaces each number by its place among the members of the same day. It learns nothing.

    Args:
        inputs: The blocks to change. By default the denoised close and each feature set that
            takes it. Side data and posts do not, as they are often the same for every stock.
        apply_to: Any of `features`, the `labels` that the model learns, and its `scores`.
    """

    apply_to: Sequence[str] = ("features",)

    def __init__(
        self, inputs: list[str] | None = None, apply_to: Sequence[str] = ("features",)
    ) -> None:
        self.inputs = inputs
        self.apply_to = apply_to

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
        for day in _days(rows):
            values[day] = self.transform(values[day])


class CrossSectionalRank(CrossSection):
    """The rank within the day, scaled to lie between -1 and 1. Equal values share their rank."""

    def transform(self, values: np.ndarray) -> np.ndarray:
        counts = np.isfinite(values).sum(axis=0).clip(1)
        return np.asarray((2 * row_ranks(values.T).T - 1) / counts - 1)


class CrossSectionalZscore(CrossSection):
    """The distance from the day's mean, in the day's standard deviations."""

    def transform(self, values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        counts = known.sum(axis=0).clip(1)
        centred = values - np.sum(values, axis=0, where=known, dtype=float) / counts
        spread = np.sqrt(np.sum(centred**2, axis=0, where=known) / counts)
        return np.where(known, centred / np.where(spread > 0, spread, 1), np.nan)


class Neutral(CrossSection):
    """The residual of each day's least-squares regression on some attributes or formulas.

    A class, such as a sector, has a constant for each of its values, and one for the stocks
    without any. A stock that lacks a number counts as average in it.

    Args:
        by: Each is the name of an attribute, or a formula such as `Log($float_value)`.
        inputs: As for `CrossSection`.
        apply_to: As for `CrossSection`.

    Example:
        >>> Neutral(["sector", "Log($float_value)"], apply_to=["scores"]).parts
        ['scores']
    """

    def __init__(
        self,
        by: Sequence[str] = ("sector",),
        inputs: list[str] | None = None,
        apply_to: Sequence[str] = ("features",),
    ) -> None:
        self.by = by
        self.inputs = inputs
        self.apply_to = apply_to

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.by:
            raise UserError("cross_section.by is empty. Name an attribute, such as [sector].")
        self.readers()[0].check_parameters()

    def readers(self) -> list[FeatureSet]:
        return [Formulas(self._formulas())]

    def apply(self, values: np.ndarray, rows: Rows) -> None:
        universe, days = rows.universe, _days(rows)
        texts = {
            f"${spelt(name)}": universe.attribute(name)
            for name, table in universe.attributes.items()
            if table.iloc[:0].to_numpy().dtype == object
        }
        tables = [texts.get(f"${spelt(text)}") for text in self._formulas()]
        classes = [
            pd.factorize(rows.pick(table), use_na_sentinel=False)[0]
            for table in tables
            if table is not None
        ]
        numbers = np.empty((len(rows), 0))
        if formulas := [
            x for x, table in zip(self._formulas(), tables, strict=True) if table is None
        ]:
            since = int(rows.days.min())
            block = feature_table.block("by", Formulas(formulas).transform_panel, universe, since)
            numbers = block.values[rows.numbers - universe.first_sample(since)]
        for day in days:
            values[day] = residuals(values[day], numbers[day], [codes[day] for codes in classes])

    def _formulas(self) -> list[str]:
        given = [self.by] if isinstance(self.by, str) else map(str, self.by)
        return [text if "$" in text or "(" in text else f"${spelt(text)}" for text in given]


def _days(rows: Rows) -> list[np.ndarray]:
    """For each day, the positions of its samples among `rows`."""
    if rows.universe.single:
        raise UserError(
            "cross_section compares the stocks of a day, and this data has one. Use "
            "cross_section=none, or a dataset of many stocks."
        )
    days = rows.days
    order = np.argsort(days, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(days[order])) + 1)
