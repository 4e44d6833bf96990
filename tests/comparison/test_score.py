import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate

MARKET = ["dataset=random_walk", "dataset.rows=600"]
CLOSE = simulate(pd.bdate_range("2005-01-03", periods=600), seed=0)["close"]


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    """Drawing a page takes most of the time, so only the leaderboard's test does it."""
    if "leaderboard" not in request.node.name:
        monkeypatch.setattr("nextbell.api.pages.write_run_page", lambda *_: None)


@pytest.mark.parametrize(
    "target", ["target=direction target.horizon=3", "target=price", "target=volatility"]
)
def test_a_runs_own_predictions_get_its_scores(nextbell, cheap, target):
    shared = [*target.split(), "split.refit_every=60"]
    nextbell("train", *cheap(*shared), "hydra.run.dir=run", "bundle=false")
    assert nextbell("score", "run/predictions.csv", *MARKET, *shared, "hydra.run.dir=out")[0] == 0
    own, scored = metrics("run"), metrics("out")
    assert scored["verdict"].startswith("Not checked for look-ahead: another tool")
    for key in ("model", "n_test", "skill"):
        assert scored[key] == pytest.approx(own[key])
    # A run's HAR baseline shares the model's warm-up, which another tool's file cannot tell.
    for name in own["baselines"].keys() - {"har"}:
        assert scored["baselines"][name] == pytest.approx(own["baselines"][name])
        assert scored["comparisons"][name] == pytest.approx(own["comparisons"][name])


def test_outside_forecasts_stand_marked_in_a_leaderboard(nextbell, cheap):
    nextbell("train", *cheap(), "hydra.run.dir=all/run", "bundle=false", "report=false")
    moves = CLOSE.diff()[-150:].gt(0).map({True: 1, False: -1})
    oracle = pd.DataFrame({"Target Date": moves.index, "y_pred": moves, "y_true": 0})
    oracle[::-1].to_csv("oracle.csv", index=False)
    assert nextbell("score", "oracle.csv", *MARKET, "hydra.run.dir=all/oracle")[0] == 0
    assert metrics("all/oracle")["model"]["accuracy"] == 1
    assert "Not checked for look-ahead" in Path("all/oracle/report.html").read_text("utf-8")
    assert nextbell("report", "all")[0] == 0
    _, first, second = Path("all/leaderboard.csv").read_text().splitlines()
    # Forecasts that are the outcomes get no verdict, and so cannot lead the table.
    assert "oracle.csv" not in first
    assert "oracle.csv" in second
    assert "not checked" in Path("all/report.html").read_text("utf-8").lower()


def test_forecasts_that_are_left_out_are_counted(nextbell):
    days = [*CLOSE.index[[5, *range(500, 540), 500]], pd.Timestamp("2006-01-01")]
    pd.DataFrame({"date": days, "probability": 0.6}).to_csv("f.csv", index=False)
    status, _, err = nextbell("score", "f.csv", *MARKET, "hydra.run.dir=out")
    assert (status, metrics("out")["n_test"]) == (0, 40)
    assert "Left out 3 of the 43" in err
    assert metrics("out")["model"]["accuracy"] == (CLOSE.diff()[501:541] > 0).mean()


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        (None, "direction", "f.csv"),
        ("", "direction", "f.csv"),
        ("date,y_pred\n", "direction", "f.csv"),
        ("date,guess\n2006-06-01,1\n", "direction", "y_pred or probability"),
        ("date,y_pred\nsoon,1\n", "direction", "f.csv"),
        ("date,y_pred\n2006-06-01,up\n", "direction", "not a number"),
        ("date,y_pred\n2006-06-01,\n", "direction", "none of its forecasts"),
        ("date,y_pred\n2006-06-01,101.5\n", "direction", "target=price"),
        ("date,probability\n2006-06-01,55\n", "direction", "between 0 and 1"),
        ("date,y_pred\n2006-06-01,1\n2006-06-01,0\n", "direction", "forecasts for 2006-06-01"),
        ("date,y_pred\n2016-06-01,1\n", "direction", "from 2005-01-03 to 2007-04-20"),
        ("date,target_date,y_pred\n2006-06-01,2006-06-08,1\n", "direction", "target.horizon"),
        ("date,y_pred,lower\n2006-06-01,,1\n", "direction", "f.csv"),
        ("date,y_pred\n2006-06-01,-0.01\n", "price", "above zero"),
        ("date,y_pred\n2006-06-01,inf\n", "price", "f.csv"),
        ("date,y_pred\n2006-06-01,1\n", "change_point", "cannot be scored"),
    ],
)
def test_a_bad_file_gives_one_message(nextbell, text, target, message):
    if text is not None:
        Path("f.csv").write_text(text)
    status, out, err = nextbell("score", "f.csv", *MARKET, f"target={target}", "hydra.run.dir=out")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not Path("out").exists()


def test_scores_never_replace_a_trained_run(nextbell, cheap):
    nextbell("train", *cheap(), "hydra.run.dir=run", "bundle=false", "report=false")
    Path("f.csv").write_text("date,y_pred\n2006-06-01,1\n")
    before = metrics("run")
    for file in ("run/predictions.csv", "f.csv"):
        status, _, err = nextbell("score", file, *MARKET, "hydra.run.dir=run")
        assert (status, "would replace the run" in err) == (2, True)
    assert metrics("run") == before
    for _ in range(2):
        assert nextbell("score", "f.csv", *MARKET, "hydra.run.dir=one")[0] == 0


@pytest.mark.parametrize("target", ["direction", "price"])
def test_forecasts_that_are_dated_one_bar_early_get_no_verdict(nextbell, target):
    known = CLOSE if target == "price" else CLOSE.diff().gt(0) * 1
    known[-150:].rename_axis("target_date").rename("y_pred").to_csv("f.csv")
    assert nextbell("score", "f.csv", *MARKET, f"target={target}", "hydra.run.dir=out")[0] == 0
    assert not metrics("out")["skill"]
    assert "dates may be off by one" in metrics("out")["verdict"]


def test_the_mark_of_look_ahead_is_carried(nextbell, cheap):
    nextbell("train", *cheap("lookahead=[scaler,same_day]"), "hydra.run.dir=run")
    assert nextbell("score", "run/predictions.csv", *MARKET, "hydra.run.dir=out")[0] == 0
    assert metrics("out")["lookahead"] == ["scaler", "same_day"]


def test_a_universes_own_ranking_gets_its_scores(nextbell, cheap):
    many = "dataset=planted_universe", "dataset.stocks=12", "dataset.rows=450", "target=rank"
    nextbell("train", *cheap(*many), "hydra.run.dir=run", "bundle=false")
    assert nextbell("score", "run/predictions.csv", *many, "hydra.run.dir=out")[0] == 0
    for key in ("model", "n_test"):
        assert metrics("out")[key] == pytest.approx(metrics("run")[key])


def test_a_forecast_for_a_suspended_stock_is_scored_if_it_has_both_closes(nextbell):
    stocks = {name: CLOSE * np.exp(i * np.sin(np.arange(600)) / 50) for i, name in enumerate("ABC")}
    prices = pd.concat(stocks, names=["ticker"]).reset_index()
    day = CLOSE.index[500]
    prices[(prices["ticker"] != "A") | (prices["date"] != day)].to_csv("p.csv", index=False)
    pd.DataFrame({"date": day, "ticker": [*"ABC"], "y_pred": [1, 2, 3]}).to_csv(
        "f.csv", index=False
    )
    data = "dataset=universe", "dataset.path=p.csv", "target=rank"
    assert nextbell("score", "f.csv", *data, "hydra.run.dir=out")[0] == 0
    assert metrics("out")["n_test"] == 3
