import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from nextbell.core.frame import Frame
from nextbell.data.samples import Samples, Task
from nextbell.experiment.config.build import build
from nextbell.experiment.config.compose import compose, settle
from nextbell.selection.cae import ContractiveAutoencoder
from nextbell.selection.tabnet import smooth_test

INFORMATIVE = [7, 42, 88]


def fitted(name, rows, *overrides):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 100))
    y = (x[:, INFORMATIVE] @ [1, -1, 1] + rng.normal(size=rows) > 0)[:, None] * 1.0
    frame = Frame.of({"block": pd.DataFrame(x)}, rows)
    train, valid = (
        Samples.of(frame.rows(part), y[part])
        for part in np.split(np.arange(rows), [int(0.85 * rows)])
    )
    config = settle(compose([f"feature_selector={name}", *overrides]))
    return build(config, "feature_selector").fit(train, valid, Task(classes=2))


@pytest.mark.parametrize(
    "name", ["tabnet", "hybrid", "lasso", "ridge", "random_forest", "spearman"]
)
def test_three_informative_columns_among_a_hundred_are_kept(name):
    kept = fitted(name, 2500).kept()
    assert len(kept) <= 10
    assert {str(column) for column in INFORMATIVE} <= set(kept)


@pytest.mark.parametrize("rows", [70, 152])
def test_tabnet_trains_on_less_than_a_batch_and_on_a_batch_plus_one(rows):
    longer = "feature_selector.trainer.epochs=30", "feature_selector.trainer.patience=null"
    loss = fitted("tabnet_published", rows, *longer).history_["training loss"]
    assert loss[-1] < 0.7 * loss[0]


def test_tabnet_finds_informative_columns_in_a_short_history():
    assert {str(column) for column in INFORMATIVE} <= set(fitted("tabnet", 250).kept())


def test_a_samples_masks_each_sum_to_one_and_are_shown():
    selector = fitted("tabnet", 300, "budget=smoke")
    assert selector.sample_masks_.shape == (4, 40, 100)
    np.testing.assert_allclose(selector.sample_masks_[:3].sum(axis=2), 1, atol=1e-5)
    tables = {figure.title: figure.table for figure in selector.diagnostics()}
    best = selector.scores_.argmax()
    shown = tables["Masks by sample: step 2"].loc[str(best)]
    np.testing.assert_array_equal(shown, selector.sample_masks_[1, :, best])


@pytest.mark.parametrize("name", ["tabnet_published", "hybrid"])
def test_a_papers_own_selector_can_pass_its_inputs_on_unscaled(name):
    selector = fitted(name, 200, "budget=smoke", "feature_selector.standardise=false")
    frame = Frame.of({"block": pd.DataFrame(np.full((2, 100), 7.0))}, 2)
    assert (selector.transform(frame).values == 7).all()


def test_averaged_ranks_have_a_mean_of_a_half_where_averaged_scores_have_few_high_ones():
    methods = "budget=smoke", "feature_selector.methods=[ridge,rfe]"
    ranks = fitted("hybrid", 1000, *methods, "feature_selector.average=ranks")
    assert ranks.scores_.mean() == pytest.approx(0.5)
    assert fitted("hybrid", 1000, *methods).scores_.mean() < 0.35


def test_slow_inputs_seldom_pass_for_a_signal_of_overlapping_labels():
    p_values, inflations = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        path = rng.normal(size=1530).cumsum()
        slow = lfilter([1], [1, -0.99], rng.normal(size=(1500, 20)), axis=0)
        inputs = np.column_stack([slow, rng.normal(size=1500)])
        p, inflation = smooth_test(inputs, 1.0 * (path[30:] > path[:-30]), 3)
        p_values.append(p)
        inflations.append(inflation)
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.08
    assert np.min(inflations, axis=0)[:-1].min() > 2 > np.max(inflations, axis=0)[-1]


def test_the_contractive_penalty_is_the_squared_norm_of_autograds_jacobian():
    torch.manual_seed(0)
    module, x = ContractiveAutoencoder(9, 4).double(), torch.randn(6, 9, dtype=torch.float64)
    jacobians = torch.stack([torch.autograd.functional.jacobian(module.encode, row) for row in x])
    expected = (jacobians**2).sum(dim=(1, 2))
    torch.testing.assert_close(module.contraction(module.encode(x)), expected)
    torch.testing.assert_close(module(x, 2.0) - module(x, 0.0), 2 * expected.mean())
