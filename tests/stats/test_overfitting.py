from itertools import combinations

import numpy as np
import pytest
from scipy.stats import rankdata

from nextbell.numerics.stats.overfitting import (
    deflated_sharpes,
    luckiest_sharpe,
    overfitting_probability,
    probable_sharpe,
)


@pytest.mark.parametrize(
    ("trials", "skew", "kurtosis", "published"),
    [(100, -3, 10, 0.9004), (46, -3, 10, 0.9505), (88, 0, 3, 0.9505)],
)
def test_the_worked_example_of_bailey_and_lopez_de_prado(trials, skew, kurtosis, published):
    bar = luckiest_sharpe(trials, 0.5 / 250)
    deflated = probable_sharpe(2.5 / np.sqrt(250), bar, 1250, skew, kurtosis)
    assert deflated == pytest.approx(published, abs=1e-4)


def returns(seed, trials=20, bars=960):
    rng = np.random.default_rng(seed)
    return 0.01 * (rng.standard_t(4, (bars, trials)) + 0.3 * rng.standard_t(4, (bars, 1)))


def test_the_probability_of_overfitting_is_the_share_of_negative_logits():
    table, logits = returns(0), []
    parts = np.split(table, 8)
    for half in combinations(range(8), 4):
        first, second = (
            np.vstack([part for i, part in enumerate(parts) if (i in half) == inside])
            for inside in (True, False)
        )
        best = np.argmax(first.mean(axis=0) / first.std(axis=0))
        place = rankdata(second.mean(axis=0) / second.std(axis=0))[best] / 21
        logits.append(np.log(place / (1 - place)))
    assert overfitting_probability(table, 8) == pytest.approx(np.mean(np.array(logits) < 0))


def test_the_best_of_many_worthless_trials_is_luck_and_a_real_one_is_not():
    tables = [returns(seed) for seed in range(20)]
    assert sum(deflated_sharpes(table).max() > 0.95 for table in tables) <= 1
    assert np.mean([overfitting_probability(table) for table in tables]) == pytest.approx(
        0.5, abs=0.12
    )
    tables[0][:, 3] += 0.004
    assert deflated_sharpes(tables[0])[3] > 0.95 and overfitting_probability(tables[0]) < 0.02
