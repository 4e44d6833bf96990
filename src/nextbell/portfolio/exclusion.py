"""The stocks that a portfolio may not buy: a list of tickers, or a formula."""

from collections.abc import Sequence

import numpy as np

from nextbell.core.errors import UserError, listing
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet

FORMULA_MARKS = ("$", "(", "<", ">", "=")  # An entry with one of these is no ticker.


class Exclusion:
    """What `portfolio.exclude` names.

    Args:
        entries: Each is a ticker, or a formula that is true where a stock is excluded, such as
            `$is_st`. A formula that has no value for a stock does not exclude it.
    """

    def __init__(self, entries: str | Sequence[str] | None) -> None:
        if entries is None:
            entries = []
        if isinstance(entries, str | int):
            entries = [entries]
        self.entries = tuple(map(str, entries))
        self.formulas = [text for text in self.entries if _is_formula(text)]
        self.tickers = [text for text in self.entries if not _is_formula(text)]

    def readers(self) -> list[FeatureSet]:
        """The feature set through which the formulas read the data, if there are any."""
        if not self.formulas:
            return []
        from nextbell.features.formulas.feature_set import Formulas  # It brings numba, slowly.

        return [Formulas(self.formulas)]

    def table(self, universe: Universe) -> np.ndarray:
        """(days, instruments): True where a stock is excluded, by what was known on that day.

        Raises:
            UserError: For a ticker that the data lacks, and a formula that cannot be computed.
        """
        excluded = np.zeros((len(universe), len(universe.tickers)), dtype=bool)
        excluded[:] = np.isin(universe.tickers, self._listed(universe))
        for reader in self.readers():
            for values in reader.transform_panel(universe):
                samples = values.index[(values.fillna(0) != 0).any(axis="columns")].to_numpy(int)
                excluded[universe.sample_days[samples], universe.sample_instruments[samples]] = True
        return excluded

    def _listed(self, universe: Universe) -> list[str]:
        found = matches(self.tickers, universe.tickers)
        unknown = [name for name in self.tickers if name not in found]
        if unknown:
            raise UserError(
                f"portfolio.exclude names {listing(unknown)}, which {universe.name} lacks. Give "
                "its tickers, or a formula such as $is_st."
            )
        return list(found.values())


def _is_formula(text: str) -> bool:
    return any(mark in text for mark in FORMULA_MARKS)
