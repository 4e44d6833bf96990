import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy.stats import norm
from statsmodels.tsa.arima.model import ARIMA

from nextbell import Direction, Forecaster, Market, Price, PricePath, Volatility
from nextbell.core.paths import LEVELS, Paths
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.run import evaluate
from nextbell.models.arima import Arima
from nextbell.models.chronos import Chronos
from nextbell.models.garch import Garch
from nextbell.models.series import SeriesModel

DATES = pd.bdate_range("2010-01-04", periods=900)
MARKET = Market.of(simulate(DATES, seed=3, coefficient=0.3, clustering=0.5))
RETURNS = 100 * np.log(MARKET.close).diff().fillna(0).to_numpy()


def fitted(model, target):
    return Forecaster(target, model).fit(MARKET, np.arange(700))


def test_normal_paths_give_the_normal_distributions_probabilities():
    paths = Paths.normal(np.array([[0.01], [-0.2]]), np.array([0.02]))
    assert paths.chance_above(1, 0.0) == pytest.approx(norm.sf(0, [0.01, -0.2], 0.02))
    assert paths.deviation(1) == pytest.approx([0.02, 0.02])


def test_arima_gives_statsmodels_forecast_from_a_padded_history():
    model = fitted(Arima(), Price()).model_
    theirs = ARIMA(RETURNS[:40] - model.drift_, order=(2, 0, 1), trend="n")
    theirs = theirs.filter(model.parameters_).get_forecast(3)
    closes = np.r_[np.full(7, np.nan), MARKET.close.iloc[:40]]
    ours = model.paths(closes[None], 3)
    assert 100 * ours.median((1, 2, 3))[0] == pytest.approx(
        np.cumsum(theirs.predicted_mean + model.drift_)
    )
    assert 100 * ours.deviation(1) == pytest.approx(theirs.se_mean[0], rel=1e-3)


@pytest.mark.parametrize("leverage", [False, True])
def test_garch_gives_the_variance_that_arch_forecasts(leverage):
    model = fitted(Garch(leverage), Volatility()).model_
    parameters = [model.drift_, model.omega_, model.alpha_, *[model.gamma_] * leverage, model.beta_]
    theirs = arch_model(RETURNS, o=int(leverage), rescale=False).fix(parameters).forecast(horizon=4)
    ours = model.paths(MARKET.close.to_numpy()[None], 4)
    assert (100 * ours.deviation(4)) ** 2 == pytest.approx(theirs.variance.iloc[-1].sum(), rel=1e-6)


class Steady(SeriesModel):
    """Up by 1% a bar, give or take 1%. It keeps the last close of each history that it is given."""

    history = 30

    def paths(self, closes, steps):
        self.last_closes_ = closes[:, -1]
        mean = np.tile(0.01 * np.arange(1, steps + 1), (len(closes), 1))
        return Paths.normal(mean, np.array([0.01]))


def test_one_series_model_serves_direction_price_and_path_from_histories_that_end_at_the_row():
    days = np.array([750, 800])
    close = MARKET.close.to_numpy()[days]
    direction = fitted(Steady(), Direction(2))
    direction.calibration_.factor_ = None
    assert direction.predict(MARKET, days)["probability"].tolist() == pytest.approx(
        [norm.cdf(2)] * 2
    )
    assert direction.model_.last_closes_.tolist() == close.tolist()
    price = fitted(Steady(), Price(2)).predict(MARKET, days)["y_pred"]
    assert price.tolist() == pytest.approx(close * np.exp(0.02))
    path = fitted(Steady(), PricePath(3)).predict(MARKET, days)
    assert path["path_3"].tolist() == pytest.approx(close * np.exp(0.03))


def test_chronos_gives_its_librarys_quantiles(chronos):
    import torch
    from chronos import BaseChronosPipeline

    closes = MARKET.close.to_numpy()[:100]
    logs = torch.tensor(np.log(closes / closes[-1]), dtype=torch.float32)
    theirs, _ = BaseChronosPipeline.from_pretrained(chronos).predict_quantiles(
        [logs], 2, LEVELS.tolist()
    )
    ours = Chronos(chronos).paths(np.r_[np.nan, closes][None], 2)
    np.testing.assert_allclose(ours.quantiles, np.sort(theirs.numpy()), atol=1e-6)


def test_a_run_says_when_a_pretrained_model_may_have_seen_its_test_span(chronos, setup_of):
    (warning,) = evaluate(setup_of("model=chronos", "dataset.rows=300")).warnings
    assert "may have seen the test span" in warning
    assert not Chronos(chronos).warnings(pd.Timestamp("2025-06-02"))
    assert "unknown date" in Chronos("a/folder").warnings(pd.Timestamp("2025-06-02"))[0]
