import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

import nextbell
from nextbell import Denoiser, Direction, Forecaster, Model, Price, Returns, Target, UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.decomposition.base import Decomposition
from nextbell.features.components import Components

PRICES = simulate(pd.bdate_range("2015-01-05", periods=400), 0)


class ThreeLabels(Direction):
    def labels(self, market):
        return np.sign((market.close.shift(-1) / market.close - 1).round(2)).to_numpy()[:, None]


class DropsRows(Price):
    def labels(self, market):
        return market.close.pct_change().shift(-1).dropna().to_numpy()


class NoBaselines(Target):
    def labels(self, market):
        return market.close.diff().shift(-1).to_numpy()

    def baselines(self, training, rows):
        return {}


class Gives(Model):
    def __init__(self, outputs):
        self.outputs = outputs

    def fit(self, train, valid, task):
        return self

    def predict(self, samples):
        return self.outputs(samples)


class TwoOutputs(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.layer = nn.Linear(n_features, 2)

    def forward(self, x):
        return self.layer(x[:, -1])


class Shortens(Denoiser):
    def transform(self, close):
        return close.rolling(3).mean().dropna()


class Filters(nextbell.TrailingFilter):
    def __init__(self, compute):
        self.compute = compute

    def filter(self, windows):
        return self.compute(windows)


class Splits(Decomposition):
    window = 32
    names = ("noise", "trend")

    def __init__(self, compute):
        self.compute = compute

    def split(self, windows):
        return np.stack(self.compute(windows), axis=1)


class Scores(nextbell.Ranker):
    keep = 2

    def __init__(self, shape):
        self.shape = shape

    def score(self, train, valid, task):
        return np.ones(self.shape)


class Projects(nextbell.Selector):
    def __init__(self, compute):
        self.compute = compute

    def learn(self, train, valid, task):
        pass

    def project(self, x):
        return self.compute(x)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ({"target": ThreeLabels()}, "ThreeLabels has 2 classes.*include -1"),
        ({"target": DropsRows(), "model": Ridge()}, "DropsRows have the shape"),
        ({"target": NoBaselines(), "model": Ridge()}, "NoBaselines must give at least one"),
        ({"target": Price()}, "LogisticRegression is a classifier"),
        (
            {"target": Price(), "model": Gives(lambda samples: samples.histories("close", 1))},
            r"Gives gives values around \d\d.*log return",
        ),
        ({"model": Gives(lambda samples: samples.last()[:, 0])}, "Gives must give probabilities"),
        ({"model": Gives(lambda samples: samples.last())}, "Gives gave outputs of the shape"),
        ({"model": TwoOutputs}, "TwoOutputs gave the shape"),
        ({"model": LogisticRegression}, "Give an instance"),
        ({"denoiser": Shortens()}, "Shortens must return a Series"),
        ({"denoiser": Filters(lambda w: w[:, :-1])}, r"Filters gave the shape \(\d+, 63\)"),
        ({"denoiser": Filters(lambda w: w[:, -1])}, "Filters gave the shape"),
        ({"features": Components(Splits(lambda w: [0.1 * w, w]))}, "Splits must sum.*10.000%"),
        ({"features": Components(Splits(lambda w: [np.nan * w, w]))}, "Splits must sum.*NaN"),
        ({"features": Components(Splits(lambda w: [w]))}, "Splits gave the shape"),
        ({"features": Components(Splits(lambda w: [w[:, 1:] / 2] * 2))}, "Splits gave the shape"),
        ({"feature_selector": Scores(3)}, r"Scores gave scores of the shape \(3,\)"),
        ({"feature_selector": Scores(99)}, r"Scores gave scores of the shape \(99,\)"),
        ({"feature_selector": Projects(lambda x: x[1:])}, "Projects gave the shape"),
        ({"feature_selector": Projects(lambda x: x.mean(axis=1))}, "Projects gave the shape"),
        ({"feature_selector": Projects(lambda x: np.nan * x)}, "Projects gave values that are not"),
    ],
)
def test_a_plug_ins_mistake_is_refused_by_name(stages, message):
    forecaster = Forecaster(Direction(), LogisticRegression(), [Returns()]).set_params(**stages)
    with pytest.raises(UserError, match=message):
        nextbell.run(PRICES, forecaster)


def test_a_model_that_forecasts_cannot_ask_for_later_bars():
    peeking = Gives(lambda samples: samples.histories("close", 1, ahead=1))
    with pytest.raises(ValueError, match="Only training samples"):
        nextbell.run(PRICES, Forecaster(Price(), peeking, Returns()))


def test_both_classes_probabilities_are_as_good_as_the_seconds_alone():
    def chance(samples):
        return 0.5 + 0.4 * np.tanh(samples.last()[:, :1].astype(float))

    def forecasts(outputs):
        return nextbell.run(
            PRICES, Forecaster(Direction(), Gives(outputs), [Returns()])
        ).predictions

    both = forecasts(lambda samples: np.hstack([1 - chance(samples), chance(samples)]))
    pd.testing.assert_frame_equal(both, forecasts(chance))
