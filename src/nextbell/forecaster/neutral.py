"""Taking sectors, size or any formula out of a day's numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.rounding import TOLERANCE
from nextbell.data.rows import Rows
from nextbell.features.base import FeatureSet
from nextbell.features.formulas.feature_set import Formulas
from nextbell.features.formulas.panel import spelt
from nextbell.forecaster import feature_table
from nextbell.forecaster.cross_section import CrossSection, places_by_day
from nextbell.numerics.stats.neutral import residuals


class Neutral(CrossSection):
    """The residual of each day's least-squares regression on some attributes or formulas.

    A class, such as a sector, has a constant for each of its values, and one for the stocks
    without any. A stock that lacks a number counts as average in it.

    Args:
        by: Each is the name of an attribute, or a formula such as `Log($float_value)`.
        inputs: As for `CrossSection`.
        apply_to: As for `CrossSection`.
        tolerance: As for `Formulas`.

    Example:
        >>> Neutral(["sector", "Log($float_value)"], apply_to=["scores"]).parts
        ['scores']
    """

    def __init__(
        self,
        by: Sequence[str] = ("sector",),
        inputs: list[str] | None = None,
        apply_to: Sequence[str] = ("features",),
        tolerance: float = TOLERANCE,
    ) -> None:
        self.by = by
        self.inputs = inputs
        self.apply_to = apply_to
        self.tolerance = tolerance

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.by:
            raise UserError("cross_section.by is empty. Name an attribute, such as [sector].")
        self.readers()[0].check_parameters()

    def readers(self) -> list[FeatureSet]:
        return [Formulas(self._formulas())]

    def apply(self, values: np.ndarray, rows: Rows) -> None:
        universe, days = rows.universe, places_by_day(rows)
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
            exposures = Formulas(formulas, tolerance=self.tolerance)
            block = feature_table.block("by", exposures.transform_panel, universe, since)
            numbers = block.values[rows.numbers - universe.first_sample(since)]
        for day in days:
            values[day] = residuals(values[day], numbers[day], [codes[day] for codes in classes])

    def _formulas(self) -> list[str]:
        given = [self.by] if isinstance(self.by, str) else map(str, self.by)
        return [text if "$" in text or "(" in text else f"${spelt(text)}" for text in given]
