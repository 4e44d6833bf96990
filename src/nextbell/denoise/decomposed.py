"""Denoisers that leave out the noisiest components of a decomposition."""

from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.decomposition import ssa
from nextbell.decomposition.base import Decomposition
from nextbell.denoise.base import TrailingFilter


class DecompositionFilter(TrailingFilter):
    """The sum of a decomposition's components, less the first `drop`, which are the noisiest.

    A subclass takes its decomposition's parameters as its own, so that `denoiser.window` means the
    same for every denoiser.

    Attributes:
        drop: How many components are left out.
        example_: (components, bars), the last training window decomposed.
    """

    drop: int

    def decomposition(self) -> Decomposition:
        """The decomposition with this denoiser's parameters."""
        raise NotImplementedError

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
        # The decomposition's cache entries are shared with features and models.
        last_points = self.decomposition().trailing(close.to_numpy(), 1, self.cache)[..., 0]
        return pd.Series(last_points[:, self.drop :].sum(axis=1), index=close.index)

    def diagnostics(self) -> list[Diagnostic]:
        names = self.decomposition().names
        table = pd.DataFrame(self.example_.T, columns=names).rename_axis("bar")
        table.insert(0, "close", table.sum(axis=1))
        note = f"The denoised close leaves out {', '.join(names[: self.drop])}."
        return [Diagnostic("Components of the last training window", "panels", table, note=note)]


class Ceemdan(DecompositionFilter):
    """The close less its fastest IMFs, by CEEMDAN.

    Args:
        drop: How many IMFs are left out. The other parameters are those of
            `nextbell.decomposition.ceemdan.Ceemdan`.
    """

    def __init__(
        self,
        window: int = 256,
        imfs: int = 5,
        trials: int = 100,
        noise_width: float = 0.005,
        sifts: int = 10,
        drop: int = 1,
    ) -> None:
        self.window = window
        self.imfs = imfs
        self.trials = trials
        self.noise_width = noise_width
        self.sifts = sifts
        self.drop = drop

    def decomposition(self) -> Decomposition:
        from nextbell.decomposition import ceemdan  # It imports numba.

        return ceemdan.Ceemdan(self.window, self.imfs, self.trials, self.noise_width, self.sifts)


class Vmd(DecompositionFilter):
    """The sum of the close's variational modes.

    Args:
        drop: 1 leaves out the remainder, and each one more the fastest mode that is left. The other
            parameters are those of `nextbell.decomposition.vmd.Vmd`.
    """

    def __init__(
        self,
        window: int = 256,
        modes: int = 5,
        alpha: float = 2000.0,
        tolerance: float = 1e-7,
        iterations: int = 500,
        drop: int = 1,
    ) -> None:
        self.window = window
        self.modes = modes
        self.alpha = alpha
        self.tolerance = tolerance
        self.iterations = iterations
        self.drop = drop

    def decomposition(self) -> Decomposition:
        from nextbell.decomposition import vmd  # It imports numba.

        return vmd.Vmd(self.window, self.modes, self.alpha, self.tolerance, self.iterations)


class Ssa(DecompositionFilter):
    """The sum of the close's leading singular components.

    Args:
        drop: 1 leaves out the remainder, and each one more the weakest mode that is left. The other
            parameters are those of `nextbell.decomposition.ssa.Ssa`.
    """

    def __init__(
        self, window: int = 256, modes: int = 4, embedding: int = 20, drop: int = 1
    ) -> None:
        self.window = window
        self.modes = modes
        self.embedding = embedding
        self.drop = drop

    def decomposition(self) -> Decomposition:
        return ssa.Ssa(self.window, self.modes, self.embedding)
