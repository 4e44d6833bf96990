import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from nextbell.numerics.stats.comparison import (
    diebold_mariano,
    holm,
    interval,
    pesaran_timmermann,
    resamples,
)

RNG = np.random.default_rng(0)
LOSS, RIVAL = RNG.random(300), RNG.random(300) + 0.03


def test_one_bar_ahead_is_the_paired_t_test():
    expected = stats.ttest_rel(LOSS, RIVAL, alternative="less").pvalue
    assert diebold_mariano(LOSS, RIVAL) == pytest.approx(expected)


def test_longer_horizons_use_the_flat_kernel_with_harveys_correction():
    n, h = len(LOSS), 5
    options = {"maxlags": h - 1, "kernel": "uniform", "use_correction": False}
    t = sm.OLS(RIVAL - LOSS, np.ones(n)).fit(cov_type="HAC", cov_kwds=options).tvalues[0]
    corrected = t * np.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n)
    assert diebold_mariano(LOSS, RIVAL, h) == pytest.approx(stats.t.sf(corrected, n / 17 - 1))


def test_a_variance_that_is_not_positive_gives_one():
    assert diebold_mariano(LOSS, LOSS + 1) == 1
    assert diebold_mariano(np.zeros(100), np.tile([3.0, -1.0], 50), horizon=2) == 1


def test_pesaran_timmermann_is_the_test_of_correlation():
    truth = (LOSS > 0.4) * 1
    said = np.where(RIVAL > 0.9, truth, RIVAL > 0.5)
    z = np.corrcoef(truth, said)[0, 1] * len(truth) / np.sqrt(len(truth) - 1)
    assert pesaran_timmermann(truth, said) == pytest.approx(stats.norm.sf(z))
    assert pesaran_timmermann(truth, np.ones(300)) == 1


def test_intervals_widen_for_overlapping_labels():
    sums = np.convolve(RNG.normal(size=6000), np.ones(30), "valid")
    low, high = interval([sums[rows].mean() for rows in resamples(len(sums), 30)])
    assert high - low == pytest.approx(2 * 1.96 * 30 / np.sqrt(len(sums)), rel=0.25)


def test_holms_correction_equals_statsmodels():
    p_values = np.array([0.04, 0.001, 0.7, 0.04, 0.3, 0.012])
    np.testing.assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])
