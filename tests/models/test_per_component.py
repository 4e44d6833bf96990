from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from nextbell.core.errors import UserError
from nextbell.decomposition.base import Decomposition
from nextbell.decomposition.ssa import Ssa
from nextbell.experiment.run import evaluate
from nextbell.models.per_component import PerComponent
from nextbell.models.tabular import Tabular

ONCE = "split=holdout", "model=per_component"


class MeanAndRest(Decomposition):
    window = 4
    names = ("rest", "trend")

    def split(self, windows):
        mean = np.broadcast_to(windows.mean(axis=1, keepdims=True), windows.shape)
        return np.stack([windows - mean, mean], axis=1)


def test_the_forecast_adds_each_components_regression_on_its_own_last_point(setup_of):
    setup = setup_of(*ONCE, "target=price", "target.horizon=2")
    setup.forecaster.model = PerComponent(MeanAndRest(), Tabular(LinearRegression()), 1, False)
    result, close = evaluate(setup), setup.universe.market.close
    trend, growth = close.rolling(4).mean(), 1.0
    learn = np.arange(result.fitted.learn_rows_[0], result.fitted.valid_rows_[-1] + 1)
    for component, origin in ((close - trend, 0), (trend, 1)):
        x, y = component / close - origin, (component.shift(-2) - component) / close
        growth = growth + np.polyval(np.polyfit(x.iloc[learn], y.iloc[learn], 1), x)
    forecasts = result.predictions.set_index("date")["y_pred"]
    assert_allclose(forecasts, (close * growth)[forecasts.index], rtol=1e-7)


@pytest.mark.parametrize("method", ["vmd", "ceemdan"])
def test_it_finds_a_planted_signal_whatever_the_method(method, setup_of):
    planted = "dataset=planted", "dataset.rows=3000", "target=price"
    setup = setup_of(*ONCE, *planted, f"decomposition={method}")
    # An AR coefficient of 0.4 explains 16% of the variance.
    assert evaluate(setup).scores.model["r2_oos"] > 0.10


@pytest.mark.parametrize("member", ["decision_tree", "lstm"])
def test_any_model_of_numbers_is_a_member_for_a_target_of_classes(member, setup_of):
    result = evaluate(setup_of(*ONCE, f"model@model.member={member}"))
    assert len(result.fitted.model_.fitted_) == 5
    assert result.predictions["probability"].between(0, 1).all()


def test_a_flat_or_short_history_gets_a_path_of_some_width(setup_of):
    model = evaluate(setup_of(*ONCE)).fitted.model_
    paths = model.paths(np.array([np.full(64, 5.0), np.r_[np.full(63, np.nan), 5.0]]), 1)
    assert (paths.deviation(1) > 1e-4).all()
    assert paths.chance_above(1, 0.0)[1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("model.lags=65", "must be from 1 to 64"),
        ("model@model.member=logistic", "is a classifier"),
        ("model@model.member=arima", "cannot forecast a component"),
        ("decomposition.embedding=40", "SSA needs"),
    ],
)
def test_what_cannot_work_gets_a_message(mistake, message, setup_of):
    with pytest.raises(UserError, match=message):
        evaluate(setup_of(*ONCE, mistake))


@pytest.mark.parametrize("use", ["denoiser=ssa", "features=components", "model=per_component"])
def test_the_whole_series_shows_false_skill_on_a_random_walk(use, setup_of):
    causal = setup_of("split=holdout", "dataset.rows=1500", use)
    assert evaluate(replace(causal, lookahead=("denoiser",))).scores.model["accuracy"] > 0.6
    assert evaluate(causal).scores.model["accuracy"] < 0.57


def test_the_three_uses_decompose_each_window_once(setup_of, tmp_path, monkeypatch):
    counts, split = [], Ssa.split
    monkeypatch.setattr(Ssa, "split", lambda self, x: counts.append(len(x)) or split(self, x))
    for use in ("denoiser=ssa", "features=components", "model=per_component"):
        evaluate(setup_of("split=holdout", use, f"cache_dir={tmp_path}"))
    windows, shown_in_the_report = 600 - 63, 1
    assert sum(counts) == windows + shown_in_the_report
