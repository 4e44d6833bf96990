import numpy as np
import pytest
from arch.bootstrap import SPA
from scipy import stats

from nextbell.experiment.evaluation import comparison
from nextbell.numerics.stats.seeds import SeededLoss


def skill_p_values(gains, lags):
    """Of configurations that are not random, from their (dates, configurations) gains."""
    contests = [[(SeededLoss(-own), SeededLoss(0 * own)) for own in gain.T] for gain in gains]
    return comparison.skill_p_values(contests, lags)


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def test_alone_a_configuration_gets_students_test_against_its_hardest_baseline():
    easy, hard = noise(300, 3) + 0.5, noise(300, 3, seed=1) + 0.1
    alone, _ = skill_p_values([easy, hard], lags=1)
    assert alone == pytest.approx(stats.ttest_1samp(hard, 0, alternative="greater").pvalue)


@pytest.mark.parametrize("seed", range(2))
def test_the_corrected_p_value_of_the_best_is_that_of_archs_spa(seed):
    """Half of the configurations are far behind, and must not count against it."""
    gains = noise(343, 20, seed) + 0.7 * noise(343, 1, seed + 9)
    gains = (gains - gains.mean(axis=0)) / gains.std(axis=0, ddof=1)
    gains += np.r_[0.11, np.zeros(9), np.full(10, -0.5)]
    spa = SPA(np.zeros(343), -gains, 7, bootstrap="circular", studentize=False, seed=0)
    spa.compute()
    _, corrected = skill_p_values([gains], lags=1)
    assert corrected[0] == pytest.approx(spa.pvalues["consistent"], abs=0.01)
    assert corrected[0] < spa.pvalues["upper"] - 0.02


def test_the_best_of_40_coin_flips_is_often_significant_alone_and_seldom_once_corrected():
    found = [skill_p_values([noise(250, 40, seed)], lags=1) for seed in range(40)]
    alone, corrected = (np.min(found, axis=2) < 0.05).sum(axis=0)
    assert alone >= 28  # 1 - 0.95 ** 40 is 87%.
    assert corrected <= stats.binom.ppf(0.99, 40, 0.05)


def test_independent_configurations_get_about_sidaks_correction():
    gains = noise(1000, 10)
    gains -= gains.mean(axis=0)
    gains[:, 0] += 2.2 * stats.sem(gains[:, 0])
    _, corrected = skill_p_values([gains], lags=1)
    assert corrected[0] == pytest.approx(1 - stats.norm.cdf(2.2) ** 10, abs=0.04)


def test_copies_of_one_configuration_count_as_one_try():
    gain = noise(1000, 1)
    gain += 2.2 * stats.sem(gain) - gain.mean()
    _, corrected = skill_p_values([np.tile(gain, 20)], lags=1)
    assert corrected == pytest.approx(stats.norm.sf(2.2), abs=0.015)


def test_a_real_gain_among_40_survives_the_correction():
    gains = noise(500, 40)
    gains[:, 7] += 0.25
    assert list(np.flatnonzero(skill_p_values([gains], lags=1)[1] < 0.05)) == [7]


def test_a_series_too_short_to_resample_gets_bonferronis_bound():
    gains = noise(20, 4) + 0.6
    expected = stats.ttest_1samp(gains, 0, alternative="greater").pvalue * 4
    assert skill_p_values([gains], lags=1)[1] == pytest.approx(np.minimum(1, expected))


def test_a_copy_of_the_baseline_or_an_undefined_loss_has_no_skill():
    gains = np.column_stack([np.zeros(200), np.full(200, np.nan), noise(200, 1) + 1])
    assert list(skill_p_values([gains], lags=1)[1] < 0.05) == [False, False, True]


def test_the_confidence_set_keeps_the_best_and_its_equals():
    best, other, worse = noise(400, 3).T
    equal = other - other.mean() + best.mean() + 0.01
    losses = map(
        SeededLoss, [best, best, equal, worse + 1, best + 0.001 * (1 + other), best * np.nan]
    )
    inside = comparison.confidence_set(list(losses), lags=1)
    assert list(inside) == [True, True, True, False, False, False]
