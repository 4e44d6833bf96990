"""Time the decompositions and the peephole LSTM beside their peers."""

import math
import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from nextbell.core.threads import allotted
from nextbell.decomposition.base import Decomposition
from nextbell.decomposition.ceemdan import Ceemdan
from nextbell.decomposition.ssa import Ssa
from nextbell.decomposition.vmd import Vmd
from nextbell.denoise import reference
from nextbell.models.peephole import PeepholeLstm
from nextbell.numerics.kernels import sifting

WINDOW, TRIALS, SIFTS, NOISE_WIDTH, WINDOWS = 256, 100, 10, 0.05, 256
BARS = 4000
BATCH, STEPS, FEATURES, UNITS = 64, 20, 17, 64

Row = tuple[str, str]


def eemd_rows() -> list[Row]:
    """EEMD of one window, on the same noise and threads as PyEMD and pyemd-rs."""
    rng = np.random.default_rng(0)
    walk = rng.normal(size=WINDOW + WINDOWS - 1).cumsum()
    windows = np.lib.stride_tricks.sliding_window_view(walk, WINDOW)
    noise = rng.normal(size=(TRIALS, WINDOW))
    with threadpool_limits(1):
        return [row for imfs in (1, 3, 5) for row in _eemd_rows(windows, noise, imfs)]


def decomposition_rows() -> list[Row]:
    """Each decomposition of every trailing window of a random walk, at its default settings."""
    close = 100 * np.exp(0.01 * np.random.default_rng(0).normal(size=BARS).cumsum())
    return [
        *_decomposition_rows("CEEMDAN", Ceemdan(), close, "PyEMD", _pyemd_ceemdan, samples=2),
        *_decomposition_rows("VMD", Vmd(), close, "vmdpy", _vmdpy, samples=40),
        *_decomposition_rows("SSA", Ssa(), close, "pyts", _pyts, samples=40),
    ]


def peephole_rows() -> list[Row]:
    """One training step of the peephole LSTM, and of torch's LSTM."""
    x = torch.randn(BATCH, STEPS, FEATURES, generator=torch.Generator().manual_seed(0))
    ours, peer = PeepholeLstm(FEATURES, UNITS), torch.nn.LSTM(FEATURES, UNITS, batch_first=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        best = _best_seconds(
            {
                "ours": lambda: ours(x).sum().backward(),
                "peer": lambda: peer(x)[0].sum().backward(),
            },
            repeats=300,
        )
    finally:
        torch.set_num_threads(threads)
    shape = f"batch {BATCH}, {STEPS} steps, {FEATURES} inputs, {UNITS} units"
    return [
        (f"Peephole LSTM, forward and backward, one thread ({shape})", _ms(best["ours"])),
        (
            "`nn.LSTM`, which has no peepholes and so does less work",
            f"{_ms(best['peer'])}; nextbell takes {best['ours'] / best['peer']:.2f} times that",
        ),
    ]


def _decomposition_rows(
    name: str,
    method: Decomposition,
    close: np.ndarray,
    peer_name: str,
    peer: Callable[[np.ndarray], np.ndarray],
    samples: int,
) -> list[Row]:
    """The peer gets `samples` windows, evenly spaced, since it may need hours for them all."""
    windows = np.lib.stride_tricks.sliding_window_view(close, method.window)
    sampled = windows[np.linspace(0, len(windows) - 1, samples).astype(int)]
    sampled = sampled / sampled.std(axis=1, keepdims=True)
    trends = method.split(sampled)[:, -1]  # This compiles the kernel, too.
    wall, cpu = time.perf_counter(), time.process_time()
    method.trailing(close, 1)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    ours = f"{wall:.1f} s; {cpu:.1f} s of CPU time, or {_ms(cpu / len(windows))} a window"
    rows = [(f"{name} of {len(close):,} bars, threads: {allotted()}", ours)]
    if not find_spec(peer_name):
        return [*rows, (f"{name}, {peer_name}", "not measured: install the extra `dev`")]

    peer(sampled[0, :48].copy())  # Imports and compiles.
    with threadpool_limits(1):
        start = time.process_time()
        peer_trends = [peer(window.copy()) for window in sampled]
        each = (time.process_time() - start) / samples
    figure = (
        f"{_ms(each)} of CPU time a window, {each * len(windows) / cpu:.0f} times as long; "
        f"the trends differ by {np.abs(trends - peer_trends).max():.0e} standard deviations"
    )
    return [*rows, (f"{name}, {peer_name}", figure)]


def _pyemd_ceemdan(window: np.ndarray) -> np.ndarray:
    from PyEMD import CEEMDAN

    peer = CEEMDAN(TRIALS, parallel=False, FIXE=SIFTS, range_thr=0, total_power_thr=0)
    peer.random = np.random.default_rng(0)
    return peer.ceemdan(window, max_imf=5)[-1]


def _vmdpy(window: np.ndarray) -> np.ndarray:
    from vmdpy import VMD

    return VMD(window, alpha=2000, tau=0, K=5, DC=True, init=1, tol=1e-7)[0][0]


def _pyts(window: np.ndarray) -> np.ndarray:
    from pyts.decomposition import SingularSpectrumAnalysis

    groups = [[0], [1], [2], [3], list(range(4, 20))]
    return SingularSpectrumAnalysis(20, groups=groups).transform(window[None])[0, 0]


def _eemd_rows(windows: np.ndarray, noise: np.ndarray, imfs: int) -> list[Row]:
    def ours(threads: int) -> np.ndarray:
        return sifting.eemd(windows, noise, NOISE_WIDTH, imfs, SIFTS, threads)

    # The peers are slow, so they get one window, and every figure is for one window.
    peers = {"PyEMD": lambda: reference.eemd(windows[:1], noise, NOISE_WIDTH, imfs, SIFTS, 1)[0]}
    if find_spec("pyemd_rs"):
        peers["pyemd-rs"] = lambda: _pyemd_rs(windows[0], noise, imfs)
    best = _best_seconds({"one": lambda: ours(1), "two": lambda: ours(2), **peers}, repeats=5)
    single, double = best["one"] / len(windows), best["two"] / len(windows)

    work = f"EEMD to IMF {imfs}"
    rows = [
        (f"{work}, one thread ({WINDOW} bars, {TRIALS} trials, {SIFTS} sifts)", _ms(single)),
        (f"{work}, two threads", f"{_ms(double)}; {single / double:.2f} times as fast as one"),
    ]
    expected = ours(1)[0]
    for name, peer in peers.items():
        figure = f"{_ms(best[name])}; nextbell is {best[name] / single:.1f} times as fast"
        if not np.allclose(peer(), expected, rtol=0, atol=1e-6 * np.ptp(windows[0])):
            figure += " (its IMFs differ, so the work may not be equal)"
        rows.append((f"{work}, {name}, one thread", figure))
    if "pyemd-rs" not in peers:
        rows.append((f"{work}, pyemd-rs", "not measured: install the extra `benchmark`"))
    return rows


def _pyemd_rs(window: np.ndarray, noise: np.ndarray, imfs: int) -> np.ndarray:
    """pyemd-rs has no EEMD and no fixed sift count: zero thresholds make it sift to its limit."""
    import pyemd_rs

    tests = ("svar", "energy_ratio", "std", "range", "total_power")
    never = {f"{test}_thresh": 0.0 for test in tests}
    total = np.zeros((imfs, len(window)))
    for noisy in window + noise * (NOISE_WIDTH * np.ptp(window)):
        sifted, _ = pyemd_rs.emd(noisy, max_imf=imfs, max_iteration=SIFTS + 1, **never)
        total[: len(sifted)] += sifted
    return total / len(noise)


def _best_seconds(jobs: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The jobs take turns, so that a busy spell on the machine slows them alike."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms"


if __name__ == "__main__":
    for work, figure in eemd_rows() + decomposition_rows() + peephole_rows():
        print(f"{work}: {figure}")
