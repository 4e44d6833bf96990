from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from nextbell import FeatureSet, Model, Rank
from nextbell.experiment.evaluation.verdict import judge
from nextbell.experiment.run import evaluate


def with_stages(setup, **stages):
    return replace(setup, forecaster=setup.forecaster.fresh().set_params(**stages))


def test_a_constant_gets_a_half_and_opposite_rules_mirror_each_other(setup_of):
    setup = setup_of("dataset.rows=2500", "target.horizon=20", "split.refit_every=60")
    scores = evaluate(with_stages(setup, model=DummyClassifier())).scores
    rules = scores.baselines
    assert scores.model["roc_auc"] == rules["majority"]["roc_auc"] == 0.5
    repeat, reverse = rules["repeat_last_move"], rules["reverse_last_move"]
    assert repeat["roc_auc"] + reverse["roc_auc"] == pytest.approx(1)
    assert repeat["roc_auc"] == pytest.approx(repeat["balanced_accuracy"])


def test_a_rules_probability_sides_with_its_answer(setup_of):
    rule = evaluate(setup_of("dataset=planted", "dataset.lag=1")).baselines["reverse_last_move"]
    assert ((rule["probability"] > 0.5) == rule["y_pred"]).all()


def test_plain_har_is_the_har_baseline(setup_of):
    data = "dataset.rows=1500", "dataset.clustering=0.5", "window=20"
    result = evaluate(setup_of(*data, "target=volatility", "model=har", "model.leverage=false"))
    np.testing.assert_allclose(result.predictions["y_pred"], result.baselines["har"]["y_pred"])
    assert result.scores.comparisons["har"] == 1


class AlwaysUp(Model):
    def fit(self, train, valid, task):
        return self

    def predict(self, samples):
        return np.full(len(samples), 0.99)


def test_the_verdict_names_a_single_class_and_the_edge_that_the_test_could_show(setup_of):
    setup = setup_of("dataset.rows=404", "calibration.probabilities=false")
    scores = evaluate(with_stages(setup, model=AlwaysUp())).scores
    assert "one class only: always up" in scores.verdict
    # Two unrelated forecasts of 100 coin tosses differ with a standard error of 7 points.
    assert scores.n_test == 100
    assert float(scores.detectable.split()[0]) == pytest.approx(2.49 * 7.07, rel=0.2)
    assert scores.detectable in scores.verdict


@pytest.mark.parametrize(
    "read",
    [
        lambda smooth, close, market: (smooth / close).reindex(market.dates),
        lambda smooth, close, market: smooth.reindex(market.dates) / market.close,
        lambda smooth, close, market: smooth.reindex(market.dates, method="ffill") / market.close,
        lambda smooth, close, market: smooth.loc[market.dates] / market.close,
        lambda smooth, close, market: pd.Series(
            (smooth / close).array[: len(market)], market.dates
        ),
    ],
)
def test_inputs_from_outside_the_market_cannot_be_called_checked(read, setup_of):
    setup = setup_of()
    close = setup.universe.market.close
    smooth = close.rolling(11, center=True).mean()

    class FromMyFrame(FeatureSet):
        def transform(self, market):
            return read(smooth, close, market).to_frame("smooth")

    result = evaluate(with_stages(setup, features={"mine": FromMyFrame()}))
    assert not result.checked
    assert not result.scores.skill
    assert result.scores.verdict.startswith("Not checked for look-ahead: smooth (in mine) is not")


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("outcome", ["return", "sign", "close"])
def test_an_own_column_that_is_the_outcome_gets_no_verdict(outcome, horizon, setup_of, tmp_path):
    bars = setup_of().universe.market.bars
    later = bars["close"].shift(-1)
    columns = {
        "return": later / bars["close"] - 1,
        "sign": (later > bars["close"]) * 1,
        "close": later,
    }
    bars.assign(hint=columns[outcome]).to_csv(tmp_path / "prices.csv")
    data = "dataset=csv", f"dataset.path={tmp_path}/prices.csv", f"target.horizon={horizon}"
    result = evaluate(setup_of(*data, "features=columns", "features.columns.names=[hint]"))
    assert not result.scores.skill
    assert result.scores.verdict.startswith("No verdict: the column hint is the outcome")


def test_a_verdict_on_own_columns_says_what_it_rests_on(setup_of, tmp_path):
    bars = setup_of().universe.market.bars
    noise = pd.Series(np.random.default_rng(1).normal(size=len(bars)), bars.index).round(3)
    bars.assign(mood=noise, spare=noise**2).to_csv(tmp_path / "prices.csv")
    data = "dataset=csv", f"dataset.path={tmp_path}/prices.csv"
    result = evaluate(setup_of(*data, "features=columns", "features.columns.names=[mood]"))
    assert "rests on your word" in result.scores.verdict
    assert any(text.startswith("Unused columns: spare.") for text in result.findings)


def test_an_input_that_follows_from_the_date_is_checked(setup_of):
    class Weekday(FeatureSet):
        def transform(self, market):
            weekday, move = market.dates.day_of_week, market.close.pct_change()
            columns = {
                "weekday": weekday,
                "year": market.dates.year,
                "mondays": move * (weekday == 0),
            }
            return pd.DataFrame(columns, market.dates)

    assert evaluate(with_stages(setup_of(), features=[Weekday()])).checked


@pytest.mark.parametrize("copied", ["momentum", "no_skill"])
def test_a_ranking_that_copies_a_baseline_gets_a_verdict_without_nan(copied):
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("2020-01-01", periods=100).repeat(10)
    known = pd.DataFrame({"date": dates, "target_date": dates + pd.offsets.BDay()})
    known["y_true"] = rng.normal(size=len(known))
    scores = {"no_skill": 0.0, "momentum": known["y_true"] + 30 * rng.normal(size=len(known))}
    baselines = {name: known.assign(y_pred=scores[name]) for name in {"no_skill", copied}}
    verdict = judge(Rank(), baselines[copied], baselines, intervals=False).verdict
    assert "nan" not in verdict and "too short" not in verdict
