import numpy as np
import pandas as pd
import pytest
import torch

from nextbell.config.build import build
from nextbell.config.compose import compose, settle
from nextbell.core.frame import Frame
from nextbell.core.samples import Samples, Task
from nextbell.selection.cae import ContractiveAutoencoder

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


@pytest.mark.parametrize("name", ["tabnet", "hybrid", "lasso", "random_forest", "spearman"])
def test_three_informative_columns_among_a_hundred_are_kept(name):
    kept = fitted(name, 2500).kept()
    assert len(kept) <= 10
    assert {str(column) for column in INFORMATIVE} <= set(kept)


@pytest.mark.parametrize("rows", [70, 152])
def test_tabnet_trains_on_less_than_a_batch_and_on_a_batch_plus_one(rows):
    longer = "feature_selector.trainer.epochs=30", "feature_selector.networks=1"
    loss = fitted("tabnet", rows, *longer).history_["training loss"]
    assert loss[-1] < 0.7 * loss[0]


def test_the_contractive_penalty_is_the_squared_norm_of_autograds_jacobian():
    torch.manual_seed(0)
    module, x = ContractiveAutoencoder(9, 4).double(), torch.randn(6, 9, dtype=torch.float64)
    jacobians = torch.stack([torch.autograd.functional.jacobian(module.encode, row) for row in x])
    expected = (jacobians**2).sum(dim=(1, 2))
    torch.testing.assert_close(module.contraction(module.encode(x)), expected)
    torch.testing.assert_close(module(x, 2.0) - module(x, 0.0), 2 * expected.mean())
