"""`split.update_every`: models follow a change, and live forecasts take the test's steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell import Universe
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.loop import step
from nextbell.experiment.run import evaluate
from nextbell.models.ensemble import Ensemble
from nextbell.runs.live.predict import predict


@pytest.mark.parametrize(
    "model",
    [
        "mlp model.trainer.update_lr=2e-3",
        "lightgbm model.estimator.min_child_samples=5",
        "lightgbm model.stop_early=true +model.estimator.early_stopping_round=5",
        "xgboost model.stop_early=true +model.estimator.early_stopping_rounds=5",
        "catboost",
    ],
)
@pytest.mark.parametrize("target", ["direction", "return"])
def test_updates_find_a_signal_that_begins_after_the_fit(model, target, setup_of):
    dates = pd.bdate_range("2005-01-03", periods=2000)
    before, after = (simulate(dates, 0, coefficient=c)["close"].pct_change() for c in (0, 0.7))
    close = 100 * (1 + np.r_[0, before.iloc[1:500], after.iloc[500:]]).cumprod()
    rose = np.diff(close)[1500:] > 0
    hits = []
    for every in ("null", 250):
        split = "split=holdout", "split.test_fraction=0.75", f"split.update_every={every}"
        chain = *f"model={model}".split(), f"target={target}", "dataset.rows=2000", "window=1"
        setup = setup_of(*chain, *split)
        market = setup.universe.market
        setup = replace(
            setup, universe=Universe.of(replace(market, bars=market.bars.assign(close=close)))
        )
        forecasts = step(setup, setup.folds()[0]).forecasts.loc[1500:1998]
        scores = forecasts["probability" if target == "direction" else "y_pred"]
        hits.append(np.corrcoef(scores.rank(method="first"), rose)[0, 1])
    assert hits[1] > max(hits[0] + 0.1, 0.3)


@pytest.mark.parametrize(
    ("model", "every"),
    [("lightgbm", 20), ("lightgbm", 5), ("xgboost", 20), ("catboost", 20), ("mlp", 20)],
)
@pytest.mark.parametrize("target", ["direction", "return"])
def test_each_update_moves_the_model_on_one_instrument(model, every, target, setup_of):
    chain = f"model={model}", f"target={target}", "split=holdout", "dataset.rows=300"
    still, updated = setup_of(*chain), setup_of(*chain, f"split.update_every={every}")
    before, after = (step(one, one.folds()[0]) for one in (still, updated))
    column = "probability" if target == "direction" else "y_pred"
    moved = before.forecasts[column] != after.forecasts[column]
    assert not moved.iloc[:every].any() and moved.iloc[2 * every :].mean() > 0.5
    assert sum(map(bool, after.updates)) <= len(after.updates) // 4


NO_SPLIT = "model=lightgbm +model.estimator.min_split_gain=1e9"


def test_labels_that_a_booster_cannot_learn_are_not_marked_as_learned(setup_of):
    setup = setup_of(*NO_SPLIT.split(), "split=holdout", "split.update_every=20")
    fitted = step(setup, setup.folds()[0]).fitted
    assert fitted.updated(setup.universe).labelled_through_ == fitted.labelled_through_


@pytest.mark.parametrize(
    ("chain", "warning"),
    [
        (f"{NO_SPLIT} split=holdout", "5 of the 5 updates changed no forecast of LGBMClassifier"),
        ("model=lightgbm split.refit_every=20", "split.update_every=20 did nothing"),
    ],
)
def test_a_run_says_when_its_updates_did_nothing(chain, warning, setup_of):
    result = evaluate(setup_of(*chain.split(), "split.update_every=20"))
    assert any(warning in text for text in result.warnings)


def test_it_names_the_member_of_an_ensemble_that_they_did_not_move(setup_of):
    setup = setup_of("split=holdout", "split.update_every=20")
    chains = {"trees": NO_SPLIT, "network": "model=mlp"}
    members = {name: setup_of(*chain.split()).forecaster.model for name, chain in chains.items()}
    setup.forecaster.model = Ensemble(members)
    (warning,) = (text for text in evaluate(setup).warnings if "updates" in text)
    assert "LGBMClassifier" in warning


def test_an_update_gets_each_new_label_once_and_none_before_it_is_known(setup_of):
    lessons = []

    class Recording(nextbell.Model):
        def fit(self, train, valid, task):
            lessons.append(train.days)
            return self

        def update(self, new, task):
            lessons.append(new.days)

        def predict(self, samples):
            return np.zeros((len(samples), 1))

    setup = setup_of("target=return", "target.horizon=3", "split=holdout", "split.update_every=50")
    setup.forecaster.model = Recording()
    step(setup, setup.folds()[0])
    # The test begins at 480, and the first update brings the validation rows.
    assert [days.max() for days in lessons[1:]] == [477, 527, 577]
    np.testing.assert_array_equal(np.concatenate(lessons), np.arange(lessons[0][0], 578))


def test_an_update_replays_its_own_draw_of_learned_dates_with_their_labels(setup_of):
    draws = []

    class Recording(nextbell.Model):
        def fit(self, train, valid, task):
            return self

        def update(self, new, task):
            draws.append((new.days.min(), new.earlier(20, 0), new.earlier(10_000, 0)))

        def predict(self, samples):
            return np.zeros((len(samples), 1))

    split = "split=holdout", "split.update_every=50", "split.train_bars=200"
    setup = setup_of("target=return", "target.horizon=3", *split)
    setup.forecaster.model = Recording()
    step(setup, setup.folds()[0])
    labels = setup.forecaster.target.labels(setup.universe.market).ravel()
    ages = set()
    for first_new, some, everything in draws:
        days = np.concatenate([stretch.days for stretch in some])
        assert len(set(days)) in range(16, 21)  # The earliest stretch may be short.
        ages.add(tuple(first_new - days))
        # The test begins at 480, so nothing before 280 may be learned.
        days = np.concatenate([stretch.days for stretch in everything])
        assert sorted(days) == list(range(280, first_new))
        np.testing.assert_array_equal(some[0].labels[:, 0], labels[some[0].days])
    assert len(ages) == len(draws) == 3


@pytest.mark.parametrize("seed", [0, 1])
def test_replay_keeps_a_weak_signal_that_updates_on_a_few_dates_wear_away(seed, setup_of):
    data = "dataset=planted", "dataset.rows=800", f"dataset.seed={seed}", "target=return"
    model = "model=mlp", "window=3", "model.trainer.optimizer=adam", "model.trainer.update_lr=2e-2"
    split = "split=holdout", "split.update_every=10", "model.trainer.update_epochs=5"
    errors = []
    for replay in (0, 100):
        setup = setup_of(*data, *model, *split, f"model.trainer.replay={replay}")
        forecasts = step(setup, setup.folds()[0]).forecasts["y_pred"]
        truth = setup.universe.market.close.pct_change().shift(-1).to_numpy()[forecasts.index]
        errors.append(np.nanmean((forecasts - truth) ** 2))
    assert errors[1] < 0.95 * errors[0]


@pytest.mark.parametrize(
    "chain",
    [
        "model=lightgbm model.estimator.min_child_samples=2 dataset=csv",
        "model=cross_stock model.trainer.epochs=1 model.trainer.replay=10 target=rank "
        "dataset=universe",
        "experiment=csi300_updated dataset=universe",
    ],
)
def test_the_live_forecast_is_the_tested_one_through_updates_and_a_refit(chain, cheap, tmp_path):
    history = pd.bdate_range("2005-01-03", periods=450 if "experiment" in chain else 200)
    dates, many = history[-200:], "universe" in chain
    stocks = {f"S{i}": simulate(history, seed=i) for i in range(5 if many else 1)}

    def prices(last):
        bars = {name: own.loc[: dates[last]] for name, own in stocks.items()}
        (pd.concat(bars, names=["ticker"]) if many else bars["S0"]).to_csv(tmp_path / "prices.csv")
        return tmp_path / "prices.csv"

    def train(name, last, start):
        split = "split.refit_every=12", "split.update_every=4", f"split.test_start={start:%F}"
        typed = *chain.split(), f"dataset.path={prices(last)}", *split, "report=false"
        typed = [*typed, "budget=smoke"] if "experiment" in chain else cheap(*typed)
        nextbell.train(*typed, "workers=1", f"hydra.run.dir={tmp_path / name}")
        return pd.read_csv(tmp_path / name / "predictions.csv", parse_dates=["date"])

    tested = train("whole", 199, dates[175])
    train("early", 175, dates[168])

    def is_tested(forecast, day):
        live, rows = forecast.table(), tested[tested["date"] == dates[day]]
        live = live.sort_values("ticker") if many else live
        column = "y_pred" if many else "probability"
        return np.allclose(live[column], rows[column], rtol=1e-6, atol=1e-9)

    # Two updates are due at the first call, the refit at the second, and one more at the third.
    for day in (184, 187, 192):
        forecast = predict(tmp_path / "early", prices(day), refit=True)
        assert is_tested(forecast, day)
        assert forecast.table()["trained_through"].iloc[0] == dates[day - (day - 175) % 4]
    assert is_tested(predict(tmp_path / "whole", as_of=f"{dates[184]:%F}"), 184)
