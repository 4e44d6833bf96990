"""Complete ensemble EMD with adaptive noise (Torres et al., 2011; Colominas et al., 2014)."""

from dataclasses import dataclass

import numpy as np

from nextbell.core.errors import UserError
from nextbell.core.threads import allotted
from nextbell.decomposition.base import Decomposition


@dataclass(eq=False, repr=False)
class Ceemdan(Decomposition):
    """CEEMDAN, in the form that PyEMD computes: intrinsic mode functions (IMFs) and a trend.

    Each IMF is the mean over trials of what sifting takes from the residue, once a trial's noise
    mode of the same rank is added to it. A residue with too few extrema is the trend, and the IMFs
    that would follow are zero. Every window gets the same noise, so a value depends on its window
    alone.

    It agrees with PyEMD 1.10 to 1e-9, given the same noise, `FIXE=10` and thresholds of zero.

    Args:
        window: The bars in a window.
        imfs: The IMFs to take, fastest first. All that is slower stays in the trend.
        trials: The draws of noise to average over.
        noise_width: The noise's size, as a share of the residue's standard deviation.
        sifts: How many times each IMF is sifted.
    """

    window: int = 256
    imfs: int = 5
    trials: int = 100
    noise_width: float = 0.005
    sifts: int = 10

    @property
    def names(self) -> list[str]:
        return [*(f"imf_{rank + 1}" for rank in range(self.imfs)), "trend"]

    def check_parameters(self) -> None:
        counts = [self.imfs, self.trials, self.sifts]
        if self.window < 16 or min(counts) < 1 or not 0 <= self.noise_width < np.inf:
            raise UserError(
                "CEEMDAN needs a window of 16 or more; imfs, trials and sifts of 1 or more; and a "
                "noise_width of 0 or more."
            )

    def split(self, windows: np.ndarray) -> np.ndarray:
        residue = np.array(windows, dtype=float, order="C")
        components = np.zeros((len(residue), self.imfs + 1, residue.shape[1]))
        sifting = np.arange(len(residue))  # The windows whose residue still has an IMF.
        for rank, noise in enumerate(self._noise_modes(residue.shape[1])):
            sifting = sifting[self._plain_imfs(residue[sifting], 1).any(axis=(1, 2))]
            scales = self.noise_width * residue[sifting].std(axis=1)
            imf = self._mean_imfs(residue[sifting], noise, scales, 1)[:, 0]
            if rank > 0:
                # From the second IMF on, the next residue is the mean of the trials' own residues.
                imf -= scales[:, None] * noise.mean(axis=0)
            components[sifting, rank] = imf
            residue[sifting] -= imf
        components[:, -1] = residue
        return components

    def _noise_modes(self, bars: int) -> np.ndarray:
        """(imfs, trials, bars): the modes of white noise, in units of its first mode's spread."""
        noise = np.random.default_rng(0).standard_normal((self.trials, bars))
        modes = self._plain_imfs(noise, self.imfs)
        for draw, own_modes in zip(noise, modes, strict=True):
            # A draw that runs out of IMFs has its trend as its last mode.
            count = own_modes.any(axis=1).sum()
            if count < self.imfs:
                own_modes[count] = draw - own_modes.sum(axis=0)
        return (modes / modes[:, :1].std(axis=2, keepdims=True)).transpose(1, 0, 2)

    def _plain_imfs(self, series: np.ndarray, count: int) -> np.ndarray:
        """(series, count, bars): the first IMFs of each series, with no noise added."""
        silence = np.zeros((1, series.shape[1]))
        return self._mean_imfs(series, silence, np.zeros(len(series)), count)

    def _mean_imfs(
        self, series: np.ndarray, noise: np.ndarray, scales: np.ndarray, count: int
    ) -> np.ndarray:
        from nextbell.numerics.kernels.sifting import mean_imfs  # numba is slow to import.

        return mean_imfs(series, noise, scales, count, self.sifts, allotted())
