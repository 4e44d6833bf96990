"""Empirical mode decomposition (Huang et al., 1998) and its ensemble form (Wu and Huang, 2009)."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit, uintp

from nextbell.numerics.kernels.spline import LANES, REVISION, ROWS, TIME, VALUE, draw_spline, inner

_MIRRORED = 2
"""Extrema of each kind that are reflected beyond each end."""

_NEAR = 30
"""Extrema, besides one for each sift, beyond which nothing moves the end of the first IMF."""

_TASKS_PER_THREAD = 32
"""Several small tasks keep every thread busy when the cores run at different speeds."""


def emd(series: np.ndarray, imfs: int, sifts: int) -> np.ndarray:
    """The first IMFs of `series` (n,), fastest first, as (imfs, n).

    Each is sifted exactly `sifts` times. One that runs out of extrema does not exist, and is zero.
    """
    return eemd(np.asarray(series)[None], np.zeros((1, len(series))), 0.0, imfs, sifts, 1)[0]


def eemd(
    windows: np.ndarray, noise: np.ndarray, noise_width: float, imfs: int, sifts: int, threads: int
) -> np.ndarray:
    """The IMFs of each of `windows` (m, n), averaged over the trials, as (m, imfs, n).

    A trial adds one row of `noise` (trials, n), scaled by `noise_width` times the window's range.
    A window's result depends neither on `threads` nor on the other windows.
    """
    scales = noise_width * np.ptp(np.asarray(windows, dtype=np.float64), axis=-1)
    return mean_imfs(windows, noise, scales, imfs, sifts, threads)


def end_of_first_imf(
    windows: np.ndarray, noise: np.ndarray, noise_width: float, sifts: int, threads: int
) -> np.ndarray:
    """(m,): `eemd(...)[:, 0, -1]`, within about 1e-8 of a window's range, in under half the time.

    A knot's pull on a cubic spline falls by a factor of about 3.7 with each knot that follows it.
    So each trial sifts only the stretch that holds its last few dozen extrema.
    """
    scales = noise_width * np.ptp(np.asarray(windows, dtype=np.float64), axis=-1)
    return mean_imfs(windows, noise, scales, 1, sifts, threads, _NEAR + sifts)[:, 0, -1]


def mean_imfs(
    windows: np.ndarray,
    noise: np.ndarray,
    scales: np.ndarray,
    imfs: int,
    sifts: int,
    threads: int,
    last_extrema: int = 0,
) -> np.ndarray:
    """As `eemd`, with the noise of each window multiplied by its own entry in `scales` (m,).

    With `last_extrema`, what comes before so many of a trial's extrema is left out.
    """
    # Fresh copies have one layout whatever came in, so the kernel is compiled only once.
    windows = np.array(windows, dtype=np.float64, order="C")
    noise = np.array(noise, dtype=np.float64, order="C")
    _check(windows, noise, sifts)
    scales = np.array(np.broadcast_to(scales, len(windows)), dtype=np.float64, order="C")
    m, n = windows.shape
    totals = np.zeros((m, imfs, n))
    size = max(1, m // (threads * _TASKS_PER_THREAD))

    def decompose(start: int) -> None:
        part = slice(start, start + size)
        counts = int(sifts), int(last_extrema)
        _add_trials(windows[part], noise, scales[part], *counts, totals[part], _scratch(n))
        totals[part] /= len(noise)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(decompose, range(0, m, size)))
    return totals


def _check(windows: np.ndarray, noise: np.ndarray, sifts: int) -> None:
    """The kernel checks no bounds, so it must get nothing that could lead it out of them."""
    if windows.ndim != 2 or noise.shape[1:] != windows.shape[1:] or noise.size == 0:
        raise ValueError(
            f"Expected windows (m, n) and noise (trials, n), got {windows.shape} and {noise.shape}."
        )
    if not (np.isfinite(windows).all() and np.isfinite(noise).all()):
        raise ValueError("A series with NaN or infinite values cannot be decomposed.")
    if sifts < 1:
        raise ValueError(f"sifts must be at least 1, got {sifts}.")


def _scratch(n: int) -> tuple[np.ndarray, ...]:
    """Residue, mode, envelopes, extrema and knots. Allocating in numba is slow to compile."""
    return (
        np.empty(n),
        np.empty(n),
        np.empty((2, n + LANES)),
        np.empty(n, dtype=np.int64),
        np.empty((ROWS, n // 2 + 2 * _MIRRORED + 1)),
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _add_trials(
    windows: np.ndarray,
    noise: np.ndarray,
    scales: np.ndarray,
    sifts: int,
    last_extrema: int,
    totals: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    _revision: int = REVISION,
) -> None:
    residue, mode, envelopes, extrema, table = scratch
    m, imfs, n = totals.shape
    for window in range(m):
        for trial in range(len(noise)):
            for i in range(n):
                residue[i] = windows[window, i] + noise[trial, i] * scales[window]
            earlier = _find_extrema(residue, extrema) - last_extrema if last_extrema else 0
            first = extrema[earlier - 1] if earlier > 0 else 0
            rest, part = residue[first:], mode[first:]
            for imf in range(imfs):
                total = totals[window, imf, first:]
                for i in range(len(part)):
                    part[i] = rest[i]
                if not _sift(part, sifts, envelopes, extrema, table):
                    break
                for i in range(len(part)):
                    total[i] += part[i]
                    rest[i] -= part[i]


@inner
def _sift(
    mode: np.ndarray, sifts: int, envelopes: np.ndarray, extrema: np.ndarray, table: np.ndarray
) -> bool:
    """Subtract the mean of the two envelopes, `sifts` times. False if too few extrema remain."""
    n = len(mode)
    for _ in range(sifts):
        count = _find_extrema(mode, extrema)
        if count < 3:
            return False
        # Maxima and minima alternate. Only their mean is needed, so which is which is not.
        for parity in range(2):
            knots = _place_knots(mode, extrema, count, parity, table)
            draw_spline(table, knots, envelopes[parity], n)
        for i in range(n):
            mode[i] -= 0.5 * (envelopes[0, i] + envelopes[1, i])
    return True


@inner
def _find_extrema(mode: np.ndarray, extrema: np.ndarray) -> int:
    """Write the positions of the interior extrema, and return how many there are."""
    n = len(mode)
    ties = 0
    for i in range(n - 1):
        ties += mode[i + 1] == mode[i]
    if ties:
        return _find_extrema_among_ties(mode, extrema)
    count = 0
    for i in range(n - 2):
        # Always writing, and advancing only at a turn, avoids a branch that noise makes random.
        extrema[uintp(count)] = i + 1
        count += (mode[i + 1] > mode[i]) != (mode[i + 2] > mode[i + 1])
    return count


@inner
def _find_extrema_among_ties(mode: np.ndarray, extrema: np.ndarray) -> int:
    """A flat peak or trough counts once, at its middle."""
    count, arrived, rising = 0, 0, False
    for i in range(len(mode) - 1):
        if mode[i + 1] != mode[i]:
            rises = mode[i + 1] > mode[i]
            if arrived > 0 and rises != rising:
                extrema[count] = np.rint(0.5 * (arrived + i))
                count += 1
            arrived, rising = i + 1, rises
    return count


@inner
def _place_knots(
    mode: np.ndarray, extrema: np.ndarray, count: int, parity: int, table: np.ndarray
) -> int:
    """Fill `table` with every other extremum and its mirror images; return how many knots."""
    axis, near, far = _mirror(mode, extrema, count, parity, -1)
    knots = 0
    if far != near:
        table[TIME, 0], table[VALUE, 0] = 2 * axis - far, mode[far]
        knots = 1
    table[TIME, knots], table[VALUE, knots] = 2 * axis - near, mode[near]
    knots += 1

    interior = (count - parity + 1) // 2
    for k in range(interior):
        position, column = extrema[uintp(2 * k + parity)], uintp(knots + k)
        table[TIME, column], table[VALUE, column] = position, mode[uintp(position)]
    knots += interior

    axis, near, far = _mirror(mode, extrema, count, (count - 1 - parity) % 2, 1)
    table[TIME, knots], table[VALUE, knots] = 2 * axis - near, mode[near]
    table[TIME, knots + 1], table[VALUE, knots + 1] = 2 * axis - far, mode[far]
    return knots + 1 + (far != near)


@inner
def _mirror(
    mode: np.ndarray, extrema: np.ndarray, count: int, rank: int, side: int
) -> tuple[int, int, int]:
    """Choose what to reflect past the left (`side` -1) or right (1) end, by Rilling's rule.

    `rank` is 0 for the envelope through the outermost extremum and 1 for the other. Returns the
    axis and the two positions to reflect in it, which are equal if there is only one.
    """
    end, edge = (0, 0) if side < 0 else (len(mode) - 1, count - 1)
    outer, second = extrema[edge], extrema[edge - side]
    peak = mode[outer] > mode[second]
    inside = mode[end] > mode[second] if peak else mode[end] < mode[second]
    if not inside and rank == 1:
        # The end point lies beyond this envelope's last extremum, so it serves as one itself.
        return end, end, second

    axis, near = end, rank
    # The outermost extremum is the axis if the images of both kinds then reach past the end.
    shortest = extrema[edge - side * (3 if count > 4 else count - 2)]
    if inside and side * (2 * outer - shortest - end) >= 0:
        axis, near = outer, 2 - rank
    far = near + 2 if near + 2 < count else near
    return axis, extrema[edge - side * near], extrema[edge - side * far]
