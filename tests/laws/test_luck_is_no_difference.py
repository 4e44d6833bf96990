"""Law 5: configurations that differ only in their seeds are rarely called different."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from nextbell.experiment.evaluation.comparison import (
    against_reference,
    confidence_set,
    factor_effects,
    skill_p_values,
)
from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.numerics.stats.seeds import Difference, SeededLoss, pooled
from nextbell.runs.comparison.leaderboard import standings
from nextbell.runs.comparison.paper_table import TableOptions, paper_tables
from nextbell.runs.report.paper_formats import as_markdown

DATES, SWEEPS = 300, 200


def sweep(rng, seeds, spreads, shifts=None, rest=0.2, pool=pooled):
    """Each arm's losses. They swell and calm together, and a seed moves all of its run's dates."""
    swell = np.exp(0.5 * lfilter([0.24], [1, -0.97], rng.standard_normal(DATES)))[:, None]
    shared, arms = swell * rng.chisquare(1, (DATES, 1)), {}
    for i, spread in enumerate(spreads):
        luck = spread * rng.standard_normal(seeds) + (shifts[i] if shifts else 0)
        noise = rest * swell * rng.standard_t(5, (DATES, seeds))
        arms[f"arm{i}"] = SeededLoss.of(pd.DataFrame(shared + luck + noise), lags=1)
    return pool(arms)


def marked(arms):
    return against_reference(arms, "arm0", lags=1)["p_holm"] < 0.05


@pytest.mark.parametrize(
    ("seeds", "spreads"),
    [(3, [0.1] * 6), (2, [0.1] * 4), (5, [0.015] * 5), (3, [0.0] * 5)],
)
def test_arms_that_differ_only_in_their_seeds_are_rarely_told_apart(seeds, spreads):
    rng = np.random.default_rng(0)
    sweeps = [sweep(rng, seeds, spreads) for _ in range(SWEEPS)]
    assert np.mean([marked(arms).any() for arms in sweeps]) <= 0.06
    assert np.mean([not confidence_set(list(arms.values()), 1).all() for arms in sweeps]) <= 0.06


def test_equal_methods_with_unequal_spreads_are_told_apart_only_a_little_more_often():
    rng = np.random.default_rng(0)
    sweeps = [sweep(rng, 3, [0.2, 0.2, 0.05, 0.02]) for _ in range(SWEEPS)]
    assert np.mean([marked(arms).any() for arms in sweeps]) <= 0.1


def test_the_dates_alone_would_tell_them_apart():
    rng = np.random.default_rng(0)
    sweeps = [sweep(rng, 3, [0.1] * 6) for _ in range(20)]
    blind = [{name: SeededLoss(loss.by_date) for name, loss in arms.items()} for arms in sweeps]
    assert np.mean([marked(arms).any() for arms in blind]) > 0.9


@pytest.mark.parametrize("arms", [2, 5])
def test_twice_the_seeds_spread_is_found_with_five_seeds_in_most_sweeps(arms):
    rng, shifts = np.random.default_rng(0), [0, 0.2, 0, 0, 0]
    found = [marked(sweep(rng, 5, [0.1] * arms, shifts))["arm1"] for _ in range(SWEEPS)]
    assert np.mean(found) > 0.5


def test_without_luck_of_the_dates_it_is_welchs_test():
    ours, theirs, dates = [1.0, 1.3, 1.1], [1.5, 2.4, 1.9, 2.1], np.sin(np.arange(50))
    losses = (SeededLoss.of(pd.DataFrame(np.add.outer(dates, one)), 1) for one in (ours, theirs))
    found, welch = Difference.between(*losses, 1), stats.ttest_ind(ours, theirs, equal_var=False)
    assert found.p_value == pytest.approx(welch.pvalue)
    assert found.interval == pytest.approx(tuple(welch.confidence_interval()))


def test_a_factors_interval_holds_although_another_factor_only_copies_the_runs():
    rng, covered = np.random.default_rng(0), []
    cells = {f"{arm} {copy}": (arm, copy) for arm in ("arm0", "arm1") for copy in "abcd"}
    grid = pd.DataFrame(cells, ["model", "costs"]).T
    for _ in range(60):
        arms = sweep(rng, 3, [0.1] * 2)
        losses = {name: arms[arm] for name, (arm, _) in cells.items()}
        effect = factor_effects(losses, grid, {}, lags=1).iloc[0]
        covered.append(effect["low"] < 0 < effect["high"])
    assert np.mean(covered) >= 0.9


def test_lucky_seeds_do_not_beat_a_baseline_that_their_method_only_equals():
    rng, claimed = np.random.default_rng(0), []
    for _ in range(100):
        *ours, baseline = sweep(rng, 3, [0.1] * 5 + [0.0], pool=dict).values()
        ours = pooled(dict(enumerate(ours))).values()
        pairs = [(loss, SeededLoss(baseline.by_date)) for loss in ours]
        claimed.append(skill_p_values([pairs], lags=1)[1].min() < 0.05)
    assert np.mean(claimed) <= 0.08


@pytest.fixture(scope="module")
def network_runs(setup_of):
    """Four arms of one small network, which differ only in the three seeds that each draws."""
    method = "model=mlp", "target=volatility", "features=candles", "split=holdout"
    data = "dataset.rows=1500", "dataset.clustering=0.6"
    return [
        replace(
            evaluate(setup_of(*method, *data, f"seed={3 * arm + seed}")),
            origin=Origin(f"{arm} {seed}", str(arm), seed, {"arm": str(arm)}),
        )
        for arm in range(4)
        for seed in range(3)
    ]


def test_real_runs_dealt_at_random_to_arms_are_rarely_told_apart(network_runs):
    rng, apart = np.random.default_rng(0), []
    for _ in range(20):
        dealt = rng.permutation(len(network_runs))
        (standing,) = standings(
            [
                replace(network_runs[i], origin=run.origin)
                for i, run in zip(dealt, network_runs, strict=True)
            ]
        )
        table = standing.table
        apart.append((table["p_holm"] < 0.05).any() or not table["in_confidence_set"].all())
    assert sum(apart) <= 2


def test_one_seed_of_a_random_method_cannot_be_told(network_runs):
    (standing,) = standings(network_runs[::3])
    assert standing.table[["low", "high", "p_holm"]].isna().all(axis=None)
    assert standing.table["in_confidence_set"].all()
    assert "cannot be told" in standing.notices[0]
    options = TableOptions()
    assert "cannot be told" in as_markdown(paper_tables([standing], options), options)


@pytest.mark.parametrize(
    ("overrides", "random"),
    [
        ("model=ridge", False),
        ("model=logistic feature_selector=pca denoiser=wavelet", False),
        ("model=har target=volatility feature_selector=cae", False),  # It reads no features.
        ("model=random_forest", True),
        ("model=lstm", True),
        ("model=ensemble", True),
        ("model=ridge feature_selector=cae", True),
        ("model=ridge tuner=random", True),
        ("model=ridge test_noise=0.1", True),
    ],
)
def test_a_run_knows_whether_its_seed_matters(setup_of, overrides, random):
    assert evaluate(setup_of(*overrides.split(), "split=holdout")).random == random
