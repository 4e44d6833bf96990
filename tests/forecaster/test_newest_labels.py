"""Once it is calibrated, a model learns from the validation rows too."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.data.universe import Universe
from nextbell.experiment.loop import step
from nextbell.experiment.run import evaluate
from nextbell.forecaster.reliance import TITLE

STOPS = "model.stop_early=true +model.estimator.early_stopping_round"
BOOSTERS = [f"lightgbm {STOPS}=5", f"xgboost {STOPS}s=5", f"catboost {STOPS}s=5"]


@pytest.mark.parametrize("model", ["ridge", "random_forest", "mlp", "arima", *BOOSTERS])
def test_a_signal_that_begins_in_the_validation_rows_is_learned(model, setup_of, capsys):
    dates, gains = pd.bdate_range("2005-01-03", periods=1200), []
    for seed in range(2):
        before, after = (
            simulate(dates, seed, coefficient=c)["close"].pct_change() for c in (0, 0.7)
        )
        close = 100 * (1 + np.r_[0, before.iloc[1:500], after.iloc[500:]]).cumprod()
        errors = []
        for learns in ("false", "true"):
            split = "split=holdout", "validation=0.48", f"refit_on_validation={learns}"
            chain = *f"model={model}".split(), "target=return", "dataset.rows=1200", "window=1"
            setup = setup_of(*chain, *split)
            market = setup.universe.market
            market = replace(market, bars=market.bars.assign(close=close))
            setup = replace(setup, universe=Universe.of(market))
            forecasts = step(setup, setup.folds()[0]).forecasts["y_pred"].loc[:1198]
            errors.append(np.mean((np.diff(np.log(close))[forecasts.index] - forecasts) ** 2))
        gains.append(1 - errors[1] / errors[0])
    assert min(gains) > 0.002
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("target", ["direction", "return"])
def test_calibration_and_reliance_are_of_rows_that_the_model_had_not_seen(target, setup_of):
    """A forest recalls its rows, so on those it would seem sure, and to rely on noise."""
    chain = "model=random_forest", f"target={target}", "split=holdout"
    held, learned = (evaluate(setup_of(*chain, f"refit_on_validation={x}")) for x in (False, True))
    assert learned.fitted.labelled_through_ > held.fitted.labelled_through_
    assert learned.validation_loss == held.validation_loss
    ours, theirs = learned.fitted.calibration_, held.fitted.calibration_
    assert (ours.factor_, ours.errors_.variance) == (theirs.factor_, theirs.errors_.variance)
    ours, theirs = (
        next(d.table for d in run.stages if d.title == TITLE) for run in (learned, held)
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_a_booster_that_stopped_early_is_refitted_with_the_trees_that_it_kept(setup_of):
    chain = *f"model={BOOSTERS[0]}".split(), "model.estimator.n_estimators=500", "split=holdout"
    fitted = evaluate(setup_of(*chain, "dataset=planted", "dataset.lag=1")).fitted
    kept = fitted.as_validated().model_.estimator_.best_iteration_
    assert 1 < kept == fitted.model_.estimator_.booster_.num_trees() < 500
    assert fitted.model_.n_samples_ == len(fitted.learn_rows_) + len(fitted.valid_rows_)


@pytest.mark.parametrize(
    ("chain", "refitted"),
    [
        ("model=ridge target=volatility", True),
        ("model=mlp target=volatility", False),
        ("model=mlp target=volatility refit_on_validation=true", True),
        ("model=mlp target=rank dataset=planted_universe dataset.stocks=6 dataset.rows=400", True),
    ],
)
def test_by_default_a_network_learns_them_only_to_rank(chain, refitted, setup_of):
    setup = setup_of(*chain.split(), "split=holdout")
    fitted = step(setup, setup.folds()[0]).fitted
    assert (fitted.model_ is not fitted.as_validated().model_) == refitted


def test_without_catching_up_no_model_learns_from_the_validation_rows(setup_of):
    fitted = evaluate(setup_of("model=knn", "refit_on_validation=false")).fitted
    assert fitted.model_.estimator_.n_samples_fit_ == len(fitted.learn_rows_)
