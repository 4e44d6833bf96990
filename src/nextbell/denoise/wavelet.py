"""Wavelet shrinkage."""

from dataclasses import dataclass

import numpy as np
import pywt

from nextbell.core.errors import UserError
from nextbell.denoise.base import TrailingFilter


@dataclass(eq=False, repr=False)
class Wavelet(TrailingFilter):
    """Wavelet shrinkage, with Donoho and Johnstone's universal threshold applied softly.

    Each detail coefficient d becomes `sign(d) max(|d| - s sqrt(2 log n), 0)`, where n is the
    window's length and s the finest details' median size over 0.6745 (Donoho and Johnstone, 1994).

    Args:
        window: The bars in a window.
        wavelet: The name of a discrete wavelet in PyWavelets.
        level: How many levels of detail are shrunk.
    """

    window: int = 128
    wavelet: str = "db4"
    level: int = 2

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise UserError(f"denoiser.wavelet={self.wavelet} is not known. Try db4, sym8 or haar.")

    def filter(self, windows: np.ndarray) -> np.ndarray:
        length = windows.shape[1]
        trend, *details = pywt.wavedec(np.array(windows), self.wavelet, level=self.level)
        noise = np.median(np.abs(details[-1]), axis=1, keepdims=True) / 0.6745
        limit = noise * np.sqrt(2 * np.log(length))
        shrunk = [detail - np.clip(detail, -limit, limit) for detail in details]
        return pywt.waverec([trend, *shrunk], self.wavelet)[:, :length]
