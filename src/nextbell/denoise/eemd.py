"""Ensemble empirical mode decomposition, less its most irregular mode."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError, choose
from nextbell.core.threads import allotted
from nextbell.denoise import reference
from nextbell.denoise.base import TrailingFilter
from nextbell.numerics.kernels import entropy, sifting

ENGINES = {
    "fast": (sifting.eemd, entropy.sample_entropy),
    "reference": (reference.eemd, reference.sample_entropy),
}


@dataclass(eq=False, repr=False)
class Eemd(TrailingFilter):
    """EEMD of each trailing window, less the intrinsic mode function (IMF) of highest entropy.

    IMF k is `mean_j EMD_k(x + noise_j)` over the trials j (Wu and Huang, 2009). Its sample entropy
    is `-log(A / B)`, where B counts the pairs of stretches that match, and A those that still do
    one bar later (Richman and Moorman, 2000).

    Every window gets the same noise, so a value depends on its window alone, not on its position,
    the run's seed or the number of workers.

    Args:
        window: The bars in a window.
        trials: The draws of noise to average over.
        noise_width: The noise's standard deviation, as a share of the window's range.
        sifts: How many times each IMF is sifted.
        probes: The training windows over which each IMF's sample entropy is averaged.
        engine: `fast` for the compiled kernels, or `reference` for PyEMD and antropy.

    Attributes:
        entropies_: The mean sample entropy of each IMF, fastest first.
        dropped_: The position of the IMF that is subtracted.
        example_: The last training window, its IMFs and its residue, a row each.

    Example:
        >>> eemd = nextbell.Eemd(window=32, trials=2).fit(prices["close"][:100])
        >>> int(eemd.transform(prices["close"][:40]).count())  # From the 32nd bar on.
        9
    """

    window: int = 256
    trials: int = 100
    noise_width: float = 0.005
    sifts: int = 10
    probes: int = 8
    engine: str = "fast"

    def fit(self, close: pd.Series) -> Self:
        if self.window < 16 or min(self.trials, self.sifts, self.probes) < 1:
            raise UserError("EEMD needs denoiser.window of 16 or more, and at least one trial.")
        self.require_window(close)
        windows = sliding_window_view(close.to_numpy(dtype=float), self.window)
        probes = windows[np.unique(np.linspace(len(windows) - 1, 0, self.probes).astype(int))]
        imfs = self._decompose(probes, count=min(int(np.log2(self.window)) - 2, 9))
        _, sample_entropy = choose(ENGINES, self.engine, "denoiser.engine")
        entropies = np.array([[sample_entropy(imf) for imf in probe] for probe in imfs])
        # An IMF that is flat, or too short to repeat a pattern, has no finite entropy.
        self.entropies_ = np.ma.masked_invalid(entropies).mean(axis=0).filled(0.0)
        self.dropped_ = int(self.entropies_.argmax())
        self.example_ = np.vstack([probes[-1], imfs[-1], probes[-1] - imfs[-1].sum(axis=0)])
        return self

    def filter(self, windows: np.ndarray) -> np.ndarray:
        return windows - self._decompose(windows, self.dropped_ + 1)[:, self.dropped_]

    def last_points(self, windows: np.ndarray) -> np.ndarray:
        if self.dropped_ or self.engine != "fast" or type(self).filter is not Eemd.filter:
            return super().last_points(windows)
        noise = self._noise(windows)
        end = sifting.end_of_first_imf(windows, noise, self.noise_width, self.sifts, allotted())
        return np.asarray(windows[:, -1] - end)

    def identity(self) -> object:
        return self.get_params(), self.dropped_

    def diagnostics(self) -> list[Diagnostic]:
        names = [f"IMF {i + 1}" for i in range(len(self.entropies_))]
        example = pd.DataFrame(self.example_.T, columns=["close", *names, "residue"])
        entropies = pd.DataFrame({"sample entropy": self.entropies_}, index=names)
        note = f"{names[self.dropped_]} has the highest entropy and is subtracted."
        return [
            Diagnostic("IMFs of the last training window", "panels", example.rename_axis("bar")),
            Diagnostic("Sample entropy of each IMF", "bars", entropies, "sample entropy", note),
        ]

    def _decompose(self, windows: np.ndarray, count: int) -> np.ndarray:
        eemd, _ = choose(ENGINES, self.engine, "denoiser.engine")
        return eemd(windows, self._noise(windows), self.noise_width, count, self.sifts, allotted())

    def _noise(self, windows: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((self.trials, windows.shape[1]))
