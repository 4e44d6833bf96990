"""A leak in a user's stage is found by the run and by the audit, whatever the cache holds."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from sklearn.linear_model import LogisticRegression, Ridge

import nextbell
from nextbell import Direction, Forecaster, Returns, Universe, WalkForward
from nextbell.core.cache import Cache
from nextbell.data.datasets.simulation import simulate
from nextbell.decomposition.base import Decomposition
from nextbell.experiment.leakage.audit import audit
from nextbell.experiment.run import evaluate
from nextbell.experiment.setup import Setup
from nextbell.features.components import Components
from nextbell.models.ensemble import Ensemble
from nextbell.models.per_component import PerComponent

DATES = pd.bdate_range("2010-01-04", periods=450)
SMOOTHERS = {
    "within": lambda windows: gaussian_filter1d(windows, 3, axis=1),
    "across": lambda windows: gaussian_filter(windows, 3),
    "earlier": lambda windows: pd.DataFrame(windows).ewm(span=3).mean().to_numpy(),
}


class Smooths(nextbell.TrailingFilter):
    window = 32

    def __init__(self, how):
        self.how = how

    def filter(self, windows):
        return SMOOTHERS[self.how](windows)


class Splits(Decomposition):
    window = 32
    names = ("noise", "trend")

    def __init__(self, how):
        self.how = how

    def split(self, windows):
        trend = SMOOTHERS[self.how](windows)
        return np.stack([windows - trend, trend], axis=1)


class KeepsItsTable(nextbell.FeatureSet):
    """Its key leaves out where the history ends."""

    def __init__(self, how):
        self.how = how

    def transform(self, market):
        def compute():
            means = market.close.rolling(9, center=self.how == "across", min_periods=1).mean()
            return pd.DataFrame({"gap": means / market.close - 1})

        key = f"{self.how}-{market.close.iloc[0]}-{market.dates[0]:%F}"
        if len(self.cache.get("Table", key, compute)) < len(market):
            return compute()
        return self.cache.get("Table", key, compute).loc[market.dates]


class KeepsItsForecasts(nextbell.Model):
    warmup = 8

    def __init__(self, how):
        self.how = how

    def fit(self, train, valid, task):
        return self

    def predict(self, samples):
        closes = samples.histories("close", 8)

        def compute(which):
            yield SMOOTHERS[self.how](closes[which])[:, -1]

        smooth = self.cache.rows("Forecasts", self.how, closes, compute)
        return 0.5 + 0.4 * np.tanh(smooth - closes[:, -1])


def per_component(how):
    return PerComponent(Splits(how), Ridge())


# For each place of a user's code, the forecaster's stages and the audit's name for the place.
PLACES = {
    "denoiser": (lambda how: {"denoiser": Smooths(how)}, "denoiser"),
    "components": (lambda how: {"features": {"own": Components(Splits(how))}}, "features.own"),
    "feature set": (lambda how: {"features": {"own": KeepsItsTable(how)}}, "features.own"),
    "model": (lambda how: {"model": KeepsItsForecasts(how)}, "model"),
    "per component": (lambda how: {"model": per_component(how)}, "model"),
    "member": (lambda how: {"model": Ensemble({"own": per_component(how)})}, "model"),
}


def setup_with(stages, cache, stocks=1, seed=0):
    universe = Universe.of_bars({f"S{n}": simulate(DATES, seed + n) for n in range(stocks)})
    forecaster = Forecaster(Direction(), LogisticRegression(), Returns(), window=1)
    forecaster.set_params(**stages).using(cache)
    return Setup(universe, forecaster, WalkForward(refit_every=None))


@pytest.mark.parametrize("stocks", [1, 3])
@pytest.mark.parametrize("place", PLACES)
def test_a_run_finds_the_leak_with_the_cache_empty_and_full(place, stocks, tmp_path):
    stages, _ = PLACES[place]
    for _ in ("empty", "full"):
        result = evaluate(setup_with(stages("across"), Cache(tmp_path), stocks))
        assert result.scores.verdict.startswith("LOOK-AHEAD (found in")
        assert not result.scores.skill
        assert Cache(tmp_path).usage()


@pytest.mark.parametrize("place", [place for place in PLACES if place != "member"])
def test_so_does_the_audit(place, tmp_path):
    stages, name = PLACES[place]
    for _ in ("empty", "full"):
        assert audit(setup_with(stages("across"), Cache(tmp_path))).leaks[0].stage == name


@pytest.mark.parametrize("place", PLACES)
def test_a_stage_that_smooths_within_each_window_gets_its_verdict(place, tmp_path):
    stages, _ = PLACES[place]
    cache = Cache(tmp_path)
    result = evaluate(setup_with(stages("within"), cache))
    assert not result.lookahead and not result.withheld
    assert result.fitted.model_.cache is cache


@pytest.mark.parametrize("place", ["denoiser", "components", "per component"])
def test_a_window_that_depends_on_earlier_ones_could_not_be_repeated_live(place, tmp_path):
    stages, _ = PLACES[place]
    result = evaluate(setup_with(stages("earlier"), Cache(tmp_path)))
    assert not result.lookahead and "`predict` would give another" in result.withheld


class NextMove(nextbell.FeatureSet):
    def __init__(self, scale):
        self.scale = scale

    def transform(self, market):
        return pd.DataFrame({"up": self.scale * (market.close.shift(-1) > market.close)})


class NextMoveOfAll(nextbell.FeatureSet):
    def transform_panel(self, universe, since=0):
        close = universe.table("close")
        yield pd.DataFrame({"up": (close.shift(-1) > close).to_numpy()[universe.grid >= 0]})


@pytest.mark.parametrize("feature_set", [NextMove(1.0), NextMove(1e-12), NextMoveOfAll()])
def test_a_leak_of_the_next_moves_sign_is_found_whichever_way_the_price_goes(feature_set):
    for seed in range(4):
        assert evaluate(setup_with({"features": feature_set}, None, seed=seed)).lookahead
