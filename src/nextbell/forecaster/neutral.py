"""Taking sectors, size or any formula out of a day's numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.rounding import TOLERANCE
from nextbell.data.rows import Rows
from nextbell.features.base import FeatureSet
from nextbell.features.formulas.feature_set import Formulas
from nextbell.features.formulas.fields import spelt
from nextbell.forecaster import feature_table
from nextbell.forecaster.cross_section import CrossSection, places_by_day
from nextbell.numerics.stats.cross_section import residuals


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
        universe = rows.universe
        days = places_by_day(rows)
        text_attributes = {
            f"${spelt(name)}": universe.attribute(name)
            for name, table in universe.attributes.items()
            if table.iloc[:0].to_numpy().dtype == object
        }
        classes = []
        formulas = []
        for text in self._formulas():
            table = text_attributes.get(f"${spelt(text)}")
            if table is None:
                formulas.append(text)
            else:
                classes.append(pd.factorize(rows.pick(table), use_na_sentinel=False)[0])
        exposures = self._exposures(formulas, rows)
        for day in days:
            values[day] = residuals(values[day], exposures[day], [codes[day] for codes in classes])

    def _exposures(self, formulas: list[str], rows: Rows) -> np.ndarray:
        """(rows, formulas): each formula's value."""
        if not formulas:
            return np.empty((len(rows), 0))
        since = int(rows.days.min())
        feature_set = Formulas(formulas, tolerance=self.tolerance)
        block = feature_table.block("by", feature_set.transform_panel, rows.universe, since)
        return block.values[rows.numbers - rows.universe.first_sample(since)]

    def _formulas(self) -> list[str]:
        given = [self.by] if isinstance(self.by, str) else map(str, self.by)
        return [text if "$" in text or "(" in text else f"${spelt(text)}" for text in given]
