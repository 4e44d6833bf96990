"""Denoisers that leave out the noisiest components of a decomposition."""

from dataclasses import dataclass
from inspect import signature
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.decomposition import ceemdan, ssa, vmd
from nextbell.decomposition.base import Decomposition
from nextbell.denoise.base import TrailingFilter


@dataclass(eq=False, repr=False)
class DecompositionFilter(TrailingFilter):
    """The sum of a decomposition's components, less the first `drop`, which are the noisiest.

    A denoiser inherits from this class and from its decomposition, whose parameters become its
    own. So `denoiser.window` means the same for every denoiser.

    Args:
        drop: How many components are left out.

    Attributes:
        example_: (components, bars), the last training window decomposed.
    """

    drop: int = 1

    def decomposition(self) -> Decomposition:
        """The decomposition alone, whose cache entries are shared with features and models."""
        kind = next(
            base
            for base in type(self).__mro__
            if issubclass(base, Decomposition) and not issubclass(base, DecompositionFilter)
        )
        return kind(**{name: getattr(self, name) for name in signature(kind).parameters})

    def fit(self, close: pd.Series) -> Self:
        decomposition = self.decomposition()
        decomposition.check_parameters()
        if not 1 <= self.drop < len(decomposition.names):
            raise UserError(
                f"denoiser.drop={self.drop} must be from 1 to {len(decomposition.names) - 1}, "
                f"since there are {len(decomposition.names)} components and the trend stays."
            )
        self.require_window(close)
        last_window = close.to_numpy(dtype=float)[None, -self.window :]
        self.example_ = decomposition.checked_split(last_window)[0]
        return self

    def filter(self, windows: np.ndarray) -> np.ndarray:
        return self.decomposition().checked_split(windows)[:, self.drop :].sum(axis=1)

    def transform(self, close: pd.Series) -> pd.Series:
        last_points = self.decomposition().trailing(close.to_numpy(), 1, self.cache)[..., 0]
        return pd.Series(last_points[:, self.drop :].sum(axis=1), index=close.index)

    def diagnostics(self) -> list[Diagnostic]:
        names = self.decomposition().names
        table = pd.DataFrame(self.example_.T, columns=names).rename_axis("bar")
        table.insert(0, "close", table.sum(axis=1))
        note = f"The denoised close leaves out {', '.join(names[: self.drop])}."
        return [Diagnostic("Components of the last training window", "panels", table, note=note)]


@dataclass(eq=False, repr=False)
class Ceemdan(DecompositionFilter, ceemdan.Ceemdan):
    """The close less its `drop` fastest IMFs, by CEEMDAN."""


@dataclass(eq=False, repr=False)
class Vmd(DecompositionFilter, vmd.Vmd):
    """The sum of the close's variational modes.

    `drop=1` leaves out the remainder, and each one more the fastest mode that is left.
    """


@dataclass(eq=False, repr=False)
class Ssa(DecompositionFilter, ssa.Ssa):
    """The sum of the close's leading singular components.

    `drop=1` leaves out the remainder, and each one more the weakest mode that is left.
    """
