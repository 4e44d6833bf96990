"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct

from nextbell.core.errors import UserError
from nextbell.core.threads import allotted
from nextbell.decomposition.base import Decomposition


@dataclass(eq=False, repr=False)
class Vmd(Decomposition):
    """VMD: narrow-band modes, of which the slowest is the trend, and the remainder that they leave.

    In the spectrum, mode k is repeatedly set to `(x - other modes) / (1 + alpha (f - f_k)^2)`, and
    its centre `f_k` to its mean frequency by power (Dragomiretskiy and Zosso, 2014).

    The trend's centre frequency is held at zero. Each window is standardised first, so that the
    tolerance does not depend on the unit of the prices.

    It agrees with vmdpy 0.2 (`tau=0`, `DC=True`, `init=1`) to 0.003 of the window's standard
    deviation.

    Args:
        window: The bars in a window.
        modes: The number of modes, the trend among them.
        alpha: The penalty on a mode's bandwidth. A larger one gives smoother modes.
        tolerance: Iteration ends once the mean squared change of the spectra is no larger.
        iterations: The most rounds of iteration.
    """

    window: int = 256
    modes: int = 5
    alpha: float = 2000.0
    tolerance: float = 1e-7
    iterations: int = 500

    @property
    def names(self) -> list[str]:
        return ["remainder", *(f"mode_{rank}" for rank in range(self.modes, 1, -1)), "trend"]

    def check_parameters(self) -> None:
        if self.window < 16 or min(self.modes, self.iterations) < 1 or not 0 < self.alpha < np.inf:
            raise UserError(
                "VMD needs a window of 16 or more, modes and iterations of 1 or more, and an alpha "
                "above 0."
            )

    def split(self, windows: np.ndarray) -> np.ndarray:
        from nextbell.numerics.kernels.variational import mode_spectra  # numba is slow to import.

        windows = np.array(windows, dtype=float, order="C")
        level = windows.mean(axis=1, keepdims=True)
        spread = windows.std(axis=1, keepdims=True)
        spread[spread == 0] = 1.0
        # One window at a time: a batch is transformed in vectors, which may round differently.
        spectra = np.array([dct(window) for window in (windows - level) / spread])
        shares = mode_spectra(
            spectra, self.modes, self.alpha, self.tolerance, self.iterations, allotted()
        )
        modes = np.array([idct(own_shares[::-1]) for own_shares in shares]) * spread[:, None]
        modes[:, -1] += level
        remainder = windows - modes.sum(axis=1)
        return np.concatenate([remainder[:, None], modes], axis=1)
