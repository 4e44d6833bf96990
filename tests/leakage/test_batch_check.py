import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import nextbell
from nextbell import Direction, Forecaster, Returns, WalkForward
from nextbell.experiment.run import evaluate
from nextbell.experiment.setup import Setup
from nextbell.models.network import Network
from nextbell.numerics.training.trainer import Trainer


class FromLastReturns(nextbell.Model):
    """Calls a rise where `mix` of the samples' last returns is high."""

    def __init__(self, mix):
        self.mix = mix

    def fit(self, train, valid, task):
        return self

    def predict(self, samples):
        mixed = self.mix(pd.Series(samples.last()[:, 0]), samples.days)
        return 0.5 + 0.4 * np.tanh(np.asarray(mixed))


class AttendsOverItsBatch(torch.nn.Module):
    def __init__(self, n_features, n_outputs):
        super().__init__()
        self.head = torch.nn.Linear(n_features, n_outputs)

    def forward(self, x):
        last = x[:, -1]
        return self.head((last @ last.T).softmax(1) @ last)


class SmoothedCalls(Direction):
    def forecast(self, outputs, rows, calibrator):
        smoothed = pd.DataFrame(outputs).rolling(3, center=True, min_periods=1).mean().to_numpy()
        return super().forecast(smoothed, rows, calibrator)


@pytest.fixture(scope="module")
def run(setup_of):
    markets = {
        "one": setup_of("dataset.rows=1200").universe,
        "many": setup_of(
            "dataset=planted_universe", "dataset.stocks=6", "dataset.rows=400"
        ).universe,
    }

    def run(model, data="one", target=None):
        method = Forecaster(target or Direction(), model, Returns(), window=2)
        return evaluate(Setup(markets[data], method, WalkForward(refit_every=None)))

    return run


@pytest.mark.parametrize("data", ["one", "many"])
@pytest.mark.parametrize(
    "mix",
    [
        lambda x, days: x.rolling(3, center=True, min_periods=1).mean(),
        lambda x, days: np.roll(x, -1),
        lambda x, days: x - x.mean(),
    ],
    ids=["smoothed", "shifted", "centred"],
)
def test_a_model_that_reads_later_dates_of_its_batch_is_marked_as_look_ahead(run, mix, data):
    result = run(FromLastReturns(mix), data)
    assert result.scores.verdict.startswith("LOOK-AHEAD (found in the model")
    assert result.lookahead and not result.scores.skill


def test_so_is_a_network_that_attends_over_its_batch(run):
    assert run(Network(AttendsOverItsBatch, Trainer(epochs=1))).lookahead


def test_so_is_a_target_that_smooths_its_forecasts(run):
    assert "found in the target" in run(LogisticRegression(), target=SmoothedCalls()).lookahead[0]


@pytest.mark.parametrize(
    "mix",
    [lambda x, days: x.ewm(span=3).mean(), lambda x, days: np.random.normal(size=len(x))],
    ids=["earlier dates", "unseeded"],
)
def test_a_forecast_that_could_not_be_repeated_live_gets_no_verdict(run, mix):
    result = run(FromLastReturns(mix))
    assert not result.lookahead and "`predict` would give another" in result.withheld


def test_a_model_may_read_the_other_stocks_of_the_same_date(run):
    result = run(FromLastReturns(lambda x, days: x - x.groupby(days).transform("mean")), "many")
    assert not result.lookahead and not result.withheld
