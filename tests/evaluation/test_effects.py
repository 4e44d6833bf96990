from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nextbell.experiment.evaluation.comparison import against_reference, factor_effects
from nextbell.numerics.stats.seeds import SeededLoss

ROWS = 600


def exact(losses):
    """Each column as the loss of a configuration that is not random."""
    return {name: SeededLoss(column.to_numpy()) for name, column in losses.items()}


def test_changes_are_paired_and_their_p_values_follow_holm():
    rng = np.random.default_rng(0)
    shared = 50 * rng.standard_normal(ROWS)
    changes = pd.DataFrame(rng.standard_normal((ROWS, 3)), columns=list("abc"))
    changes += [-0.15, 0.09, 0.02] - changes.mean()
    found = against_reference(
        exact(changes.add(shared, axis=0).assign(base=shared)), "base", lags=1
    )

    alone = stats.ttest_1samp(changes, 0).pvalue
    assert list(found["change"]) == pytest.approx([-0.15, 0.09, 0.02])
    assert list(found["p_holm"]) == pytest.approx(alone * [3, 2, 1])
    assert list(found["high"] - found["low"]) == pytest.approx(3.92 * stats.sem(changes), rel=0.25)


def test_a_copy_of_the_reference_does_not_differ_from_it():
    loss = np.arange(100.0)
    found = against_reference({"base": SeededLoss(loss), "copy": SeededLoss(loss)}, "base", lags=1)
    assert list(found.loc["copy"]) == [0, 0, 0, 1]


def grid(cells):
    """Losses in which eemd takes off 0.3, and gru adds 1."""
    rng = np.random.default_rng(0)
    settings = pd.DataFrame(cells, [" ".join(one) for one in cells], ["denoiser", "model"])
    means = -0.3 * (settings["denoiser"] == "eemd") + (settings["model"] == "gru")
    noise = pd.DataFrame(rng.standard_normal((ROWS, len(cells))), columns=settings.index)
    return exact(noise - noise.mean() + means), settings


def test_each_factors_effect_is_measured_from_the_references_level():
    losses, settings = grid(list(product(["eemd", "none"], ["gru", "lstm"])))
    found = factor_effects(losses, settings, {"denoiser": "none", "model": "lstm"}, lags=1)
    assert found[["level", "base", "pairs"]].to_numpy().tolist() == [
        ["eemd", "none", 2],
        ["gru", "lstm", 2],
    ]
    assert list(found["change"]) == pytest.approx([-0.3, 1])
    assert list(found["high"] - found["low"]) == pytest.approx([3.92 / ROWS**0.5] * 2, rel=0.25)


def test_a_hole_in_the_grid_does_not_mix_one_factors_effect_into_anothers():
    losses, settings = grid([("none", "lstm"), ("eemd", "lstm"), ("eemd", "gru")])
    found = factor_effects(losses, settings, {"denoiser": "none", "model": "lstm"}, lags=1)
    assert list(found["change"]) == pytest.approx([-0.3, 1])
    assert list(found["pairs"]) == [1, 1]
