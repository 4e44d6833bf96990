import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PyEMD import EMD

from nextbell.denoise import reference
from nextbell.numerics.kernels.sifting import eemd, emd, end_of_first_imf


def walk(n, seed=0):
    return 100 + np.random.default_rng(seed).normal(size=n).cumsum()


def noise(trials, n):
    return np.random.default_rng(99).normal(size=(trials, n))


def assert_equals_pyemd(series, imfs, sifts):
    oracle = EMD(FIXE=sifts)
    oracle.emd(series, max_imf=imfs)
    expected = np.zeros((imfs, len(series)))
    expected[: len(oracle.imfs)] = oracle.imfs
    assert_allclose(emd(series, imfs, sifts), expected, rtol=0, atol=1e-9 * np.ptp(series))


@pytest.mark.parametrize("sifts", [1, 10])
def test_imfs_of_noisy_walks_equal_pyemd(sifts):
    for seed, draw in enumerate(noise(40, 256)):
        series = walk(256, seed)
        assert_equals_pyemd(series + 0.05 * np.ptp(series) * draw, 3, sifts)


def test_short_series_with_few_extrema_equal_pyemd():
    for seed in range(200):
        assert_equals_pyemd(walk(5 + seed % 25, seed), 3, 3)


def test_a_long_series_equals_pyemd_down_to_its_trend():
    assert_equals_pyemd(walk(5000), 12, 10)


def test_flat_peaks_equal_pyemd():
    for seed in range(20):
        # PyEMD mishandles a tie among the first three points.
        assert_equals_pyemd(np.r_[90.0, 95.5, walk(100, seed).round()], 1, 1)


def test_a_series_that_turns_at_every_point_is_its_own_imf():
    zigzag = (-1.0) ** np.arange(101)
    assert_allclose(emd(zigzag + 5, 2, 10), [zigzag, np.zeros(101)], atol=1e-12)


def test_the_faster_of_two_tones_comes_out_first():
    t = np.arange(1024)
    fast, slow = np.sin(2 * np.pi * t / 16), 2 * np.sin(2 * np.pi * t / 128)
    assert_allclose(emd(fast + slow, 1, 10)[0, 256:-256], fast[256:-256], atol=0.01)


@pytest.mark.parametrize(
    "series",
    [np.ones(50), np.arange(50), np.arange(50) // 7, np.hanning(50), np.ones(1), np.arange(2)],
    ids=["flat", "rising", "stairs", "one peak", "one point", "two points"],
)
def test_a_series_without_oscillation_has_zero_imfs(series):
    assert_array_equal(emd(series, 3, 10), np.zeros((3, len(series))))


def test_the_unit_of_the_prices_does_not_matter():
    assert_array_equal(emd(walk(256) * 2.0**-40, 4, 10), emd(walk(256), 4, 10) * 2.0**-40)


@pytest.mark.parametrize("series", [walk(66), np.ones(66), np.arange(66.0)])
def test_ensemble_equals_the_reference_engine(series):
    arguments = sliding_window_view(series, 64), noise(4, 64), 0.05, 6, 5, 1
    assert_allclose(eemd(*arguments), reference.eemd(*arguments), rtol=0, atol=1e-9)


def test_noise_is_scaled_by_each_windows_range():
    zigzag = (-1.0) ** np.arange(41)
    imfs = eemd(np.array([zigzag, 10 * zigzag]), np.array([zigzag, 3 * zigzag]), 0.25, 1, 5, 1)
    assert_allclose(imfs[:, 0], [2 * zigzag, 20 * zigzag])


def test_a_window_depends_on_neither_threads_nor_its_neighbours():
    windows, draws = sliding_window_view(walk(180), 128), noise(5, 128)
    alone = [eemd(window[None], draws, 0.05, 6, 10, 1)[0] for window in windows]
    for threads in (1, 2, 3):
        assert_array_equal(eemd(windows, draws, 0.05, 6, 10, threads), alone)
    assert_array_equal(eemd(windows[::-2], draws, 0.05, 6, 10, 2), alone[::-2])


@pytest.mark.parametrize("engine", [eemd, reference.eemd])
def test_no_windows_give_no_imfs(engine):
    assert engine(np.empty((0, 16)), noise(2, 16), 0.05, 3, 10, 2).shape == (0, 3, 16)


@pytest.mark.parametrize(
    ("windows", "draws", "sifts", "message"),
    [
        (np.ones((2, 16)), noise(2, 15), 10, "Expected windows"),
        (np.ones((2, 16)), noise(0, 16), 10, "Expected windows"),
        (np.full((2, 16), np.nan), noise(2, 16), 10, "NaN"),
        (np.ones((2, 16)), noise(2, 16), 0, "sifts"),
    ],
)
def test_bad_input_is_refused(windows, draws, sifts, message):
    with pytest.raises(ValueError, match=message):
        eemd(windows, draws, 0.05, 3, sifts, 1)


@pytest.mark.parametrize("sifts", [1, 10, 50])
def test_the_end_of_the_first_imf_needs_only_the_last_extrema(sifts):
    rng = np.random.default_rng(sifts)
    # Heavy tails, stale closes and a coarse tick.
    moves = rng.standard_t(2, (60, 256)) * (rng.random((60, 256)) > 0.3)
    windows, noise = (100 + moves.cumsum(axis=1)).round(), rng.normal(size=(10, 256))
    whole = eemd(windows, noise, 0.005, 1, sifts, 1)[:, 0, -1]
    errors = np.abs(end_of_first_imf(windows, noise, 0.005, sifts, 1) - whole)
    assert 0 < (errors / np.ptp(windows, axis=1)).max() < 1e-7
