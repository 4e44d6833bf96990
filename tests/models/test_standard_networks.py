import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import ndtr

from nextbell.core.errors import UserError
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.run import evaluate
from nextbell.models.dlinear import DLinear

each_network = pytest.mark.parametrize("name", ["dlinear", "tcn", "transformer", "patchtst"])


@each_network
def test_every_bar_and_feature_of_any_window_reaches_the_outputs(name):
    network = build(settle(compose([f"model={name}"])), "model").network
    for window, features in [(1, 1), (2, 3), (8, 1), (9, 2), (30, 7)]:
        torch.manual_seed(0)
        module = network(n_features=features, n_outputs=3, window=window).double().eval()
        x = torch.randn(16, window, features, dtype=torch.double, requires_grad=True)
        outputs = module(x)
        outputs.sum().backward()
        assert outputs.shape == (16, 3)
        assert x.grad.abs().sum(dim=0).min() > 0
        torch.testing.assert_close(module(x[:1]), outputs[:1])


def test_dlinear_maps_the_centred_moving_average_and_what_it_leaves():
    series = pd.Series([1.0, 4.0, 2.0, 8.0, 5.0])
    trend = pd.Series([1.0, *series, 5.0]).rolling(3).mean().dropna().to_numpy()
    module = DLinear(n_features=1, n_outputs=5, window=5, kernel=3)
    module.trend.data, module.remainder.data = torch.eye(5)[None], 10 * torch.eye(5)[None]
    outputs = module(torch.tensor(series.tolist())[None, :, None])[0].tolist()
    assert outputs == pytest.approx((trend + 10 * (series - trend)).tolist(), rel=1e-5)


@each_network
def test_a_planted_signal_is_found_at_the_default_window(name, setup_of):
    once = "split=holdout", "split.test_fraction=0.25", "budget=full"
    setup = setup_of("dataset=planted", "dataset.rows=2000", f"model={name}", "window=20", *once)
    forecasts = evaluate(setup).predictions.set_index("date")
    up = ndtr(0.4 * np.log(setup.universe.market.close).diff().shift(1)[forecasts.index] / 0.01)
    assert np.where(forecasts["y_pred"], up, 1 - up).mean() > np.maximum(up, 1 - up).mean() - 0.04


@pytest.mark.parametrize(
    "mistake", ["dlinear kernel=0", "tcn kernel=1", "transformer heads=3", "patchtst stride=17"]
)
def test_sizes_that_cannot_work_get_a_message(mistake, setup_of):
    name, setting = mistake.split()
    with pytest.raises(UserError, match="must be"):
        evaluate(setup_of(f"model={name}", f"model.network.{setting}"))
