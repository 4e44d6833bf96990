import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import nextbell as nb
from nextbell.api.runs import LOG
from nextbell.data.datasets.simulation import simulate

CHAIN = "denoiser=none", "features=returns", "feature_selector=none", "split=holdout", "workers=1"
NEWER = simulate(pd.bdate_range("2015-01-05", periods=620), 0)
PRICES = NEWER[:600]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def result():
    return nb.train(*CHAIN, "model=logistic", "report=false", prices=PRICES, name="ACME <b>")


def test_a_frame_gives_what_the_command_line_gives_for_the_same_file(result, nextbell):
    PRICES.to_csv("a.csv")
    data = "dataset=csv", "dataset.path=a.csv", "report=false", "hydra.run.dir=run"
    assert nextbell("train", *CHAIN, "model=logistic", *data)[0] == 0
    saved = pd.read_csv("run/predictions.csv")
    np.testing.assert_allclose(result.predictions["probability"], saved["probability"], atol=1e-9)
    right = (saved["y_true"] == saved["y_pred"]).mean()
    assert result.metrics.loc["model", "accuracy"] == pytest.approx(right)
    assert {"long_flat", "buy_and_hold"} <= set(result.backtest)


def test_an_override_sets_the_costs_and_nothing_is_written(result):
    dear = nb.train(*CHAIN, "model=logistic", "backtest.cost_bps=100", prices=PRICES)
    assert dear.backtest["long_short"].sum() < result.backtest["long_short"].sum() - 0.02
    assert not list(Path().iterdir())


def test_the_pending_forecast_is_the_one_that_predict_gives(result):
    (pending,), (live,) = result.pending.itertuples(), result.predict().itertuples()
    assert pd.Timestamp(live.date) == pending.date == PRICES.index[-1]
    assert live.probability == pytest.approx(pending.probability)


def test_a_saved_result_is_a_run_folder_like_any_other(result, nextbell):
    expected = result.predict(NEWER).iloc[0]
    assert pd.Timestamp(expected["date"]) == NEWER.index[-1]
    nb.load(result.save("first")).save("second")
    loaded = nb.load("second")
    pd.testing.assert_frame_equal(loaded.metrics, result.metrics)
    pd.testing.assert_frame_equal(loaded.backtest, result.backtest)
    assert loaded.predict(NEWER)["probability"].item() == pytest.approx(expected["probability"])

    NEWER.to_csv("newer.csv")
    status, out, err = nextbell("predict", "first", "--prices", "newer.csv", "--json")
    assert status == 0, err
    assert json.loads(out)["probability"] == pytest.approx(expected["probability"])


def test_a_loaded_run_takes_its_live_forecasts_along(result, nextbell):
    NEWER.to_csv("newer.csv")
    assert nextbell("predict", str(result.save("first")), "--prices", "newer.csv")[0] == 0
    nb.load("first").save("second")
    assert Path("second", LOG).read_bytes() == Path("first", LOG).read_bytes()


def test_a_loaded_run_does_not_forecast_with_the_model_that_replaced_it(result):
    loaded = nb.load(result.save("run"))
    nb.train(*CHAIN, "model=ridge", "report=false", "hydra.run.dir=run", prices=PRICES)
    with pytest.raises(nb.UserError, match="now holds another run"):
        loaded.predict(NEWER)


def test_a_result_and_its_folder_are_compared_as_one_run(result):
    other = nb.train(*CHAIN, "model=ridge", prices=PRICES, name=result.dataset)
    table = nb.compare([result, other, result.save("run")]).table.set_index("model")
    assert table["seeds"].to_dict() == {"logistic": 1, "ridge": 1}
    assert table.loc["ridge", "accuracy"] == pytest.approx(other.scores.model["accuracy"])


def test_a_users_name_stays_text_in_a_notebook(result):
    for shown in (result, nb.compare([result])):
        assert "ACME &lt;b&gt;" in shown._repr_html_() and "ACME <b>" not in shown._repr_html_()


def test_a_frame_with_several_tickers_is_a_universe_unless_one_is_chosen():
    bars = {name: simulate(NEWER.index, seed) for seed, name in enumerate(["A", "B", "C"])}
    long = pd.concat(bars, names=["ticker", "date"]).reset_index()
    earlier = long[long["date"] <= PRICES.index[-1]]
    many = nb.train(*CHAIN, "model=ridge", "report=false", prices=earlier)
    assert set(many.predictions["ticker"]) == set(bars)
    assert sorted(nb.load(many.save("run")).predict(long)["ticker"]) == sorted(bars)

    one = nb.train(*CHAIN, "model=ridge", "dataset.ticker=B", "bundle=false", prices=long)
    assert one.dataset == "B" and "ticker" not in one.predictions


def test_a_run_from_objects_forecasts_and_is_saved_without_a_bundle(capsys):
    forecaster = nb.Forecaster(nb.Direction(), LogisticRegression(), [nb.Returns(lags=3)])
    run = nb.run(PRICES["close"].rename("ACME"), forecaster)
    assert run.dataset == "ACME" and isinstance(run, nb.Result)
    assert pd.Timestamp(run.predict(NEWER["close"])["date"].item()) == NEWER.index[-1]
    assert nb.load(run.save("run")).scores.model == run.scores.model
    assert "without a bundle" in capsys.readouterr().err


def test_the_audit_finds_the_look_ahead_that_was_asked_for():
    report = nb.audit(*CHAIN, "model=ridge", "lookahead=[scaler]", prices=PRICES, simulations=0)
    assert report.leaks[0].stage == "scaler" and str(report).startswith("LOOK-AHEAD first")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nb.train(PRICES), "prices="),
        (lambda: nb.train(prices="prices.csv"), "dataset.path=FILE"),
        (lambda: nb.train("dataset=ftse", prices=PRICES), "not both"),
        (lambda: nb.train("seed=0,1", prices=PRICES), "nextbell.sweep"),
        (lambda: nb.load("absent"), "not a folder"),
        (lambda: nb.compare([]), "no run to compare"),
    ],
)
def test_a_mistaken_call_says_what_to_do(call, message):
    with pytest.raises(nb.UserError, match=message):
        call()


def test_every_public_name_exists_and_none_is_imported_before_its_use():
    assert all(callable(getattr(nb, name)) for name in nb.__all__)
    code = "import sys, nextbell.cli.main; sys.exit(bool({'pandas', 'hydra'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
