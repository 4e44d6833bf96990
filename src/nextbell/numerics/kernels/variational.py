"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014), on cosine spectra.

VMD mirrors a series at both ends and filters its Fourier transform with real gains. That transform
is the series' DCT-II times a fixed phase, so the iteration runs on half as many numbers, all real.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit


def mode_spectra(
    spectra: np.ndarray, modes: int, alpha: float, tolerance: float, iterations: int, threads: int
) -> np.ndarray:
    """Share each spectrum among narrow-band modes, of which the first stays at frequency zero.

    The centre frequencies start evenly spaced. The modes need not add up to the spectrum: there is
    no Lagrange multiplier, as the paper advises for noisy series.

    Args:
        spectra: (m, n), each row the real spectrum at 0, 1 / 2n, 2 / 2n, ... cycles a bar.
        modes: The number of modes.
        alpha: The penalty on a mode's bandwidth.
        tolerance: A row is done once a round's squared changes, summed and over 2n, are no larger.
        iterations: The most rounds.
        threads: The threads to use. A row's result depends neither on them nor on other rows.

    Returns:
        (m, modes, n), from the lowest centre frequency to the highest.
    """
    spectra = np.array(spectra, dtype=np.float64, order="C")
    m, n = spectra.shape
    shares = np.zeros((m, modes, n))
    centres = np.tile(np.arange(modes) / (2 * modes), (m, 1))
    frequencies = np.arange(n) / (2 * n)
    settings = float(alpha), 2 * n * float(tolerance), int(iterations)

    def solve(thread: int) -> None:
        for row in range(thread, m, threads):
            _iterate(spectra[row], shares[row], centres[row], frequencies, *settings)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(solve, range(threads)))
    return shares[np.arange(m)[:, None], np.argsort(centres, axis=1, kind="stable")]


# Reassociation lets the three sums be vectorised. Their order is then fixed by the compiled code.
@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _iterate(
    remainder: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    frequencies: np.ndarray,
    alpha: float,
    limit: float,
    iterations: int,
) -> None:
    """Move the spectrum from `remainder` into `shares`, and each centre to its mode's mean."""
    for _ in range(iterations):
        change = 0.0
        for k in range(len(centres)):
            share, centre = shares[k], centres[k]
            power = moment = 0.0
            for i in range(len(remainder)):
                unclaimed = remainder[i] + share[i]
                claimed = unclaimed / (1.0 + alpha * (frequencies[i] - centre) ** 2)
                change += (claimed - share[i]) ** 2
                power += claimed * claimed
                moment += claimed * claimed * frequencies[i]
                share[i], remainder[i] = claimed, unclaimed - claimed
            if k > 0 and power > 0.0:
                centres[k] = moment / power
        if change <= limit:
            return
