import json
import re
from pathlib import Path

import pandas as pd
import pytest

from nextbell.api import reproduction
from nextbell.experiment.config.compose import compose, settle
from nextbell.runs.papers.paper import CAUSAL, Arm, Paper, Reading, load_paper, paper_names
from nextbell.runs.papers.reproduction import Reproduction

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.mark.parametrize("name", paper_names())
def test_every_job_of_a_paper_composes_and_every_reading_steps_down_to_the_causal_one(name):
    paper = load_paper(name)
    for reading in paper.readings:
        assert paper.steps(reading)[-1] == CAUSAL
    sweeps = [sweep for sweep in paper.sweeps() if sweep.market == 0]
    for sweep in [*sweeps, paper.on_noise("text")]:
        for arm in sweep.arms if sweep.reading == CAUSAL else sweep.arms[:1]:
            config = settle(compose([*sweep.overrides, f"arm={arm}"]))
            assert sweep.reading not in (CAUSAL, "tuned") or not config["lookahead"]


def test_the_bayesian_search_runs_once_a_market_on_the_method_alone():
    tuned = [sweep for sweep in load_paper("plstm_tal").sweeps() if sweep.reading == "tuned"]
    assert [(sweep.arms, sweep.seeds(3)) for sweep in tuned] == [(["full"], 1)] * 4
    config = settle(compose(tuned[0].overrides))
    assert (config["tuner"]["sampler"], config["lookahead"]) == ("bayesian", [])


def with_scores(paper, scores):
    """A reproduction in which each reading scores the given figures, one a market, on all arms."""
    cells = [
        {
            "reading": sweep.reading,
            "market": list(paper.markets)[sweep.market],
            "arm": arm,
            "measure": paper.measure,
            "published": paper.published(arm, sweep.market),
            "ours": scores[sweep.reading][sweep.market],
            "naive": 0.54,
        }
        for sweep in paper.sweeps()
        for arm in sweep.arms
        if sweep.market < len(scores.get(sweep.reading, []))
    ]
    return Reproduction(paper, pd.DataFrame(cells), {})


def test_the_lead_takes_its_figures_from_the_runs_and_waits_for_every_market():
    paper = load_paper("plstm_tal")
    causal = {CAUSAL: [0.40, 0.42, 0.44, 0.46], "text": [0.51, 0.52, 0.57, 0.53]}
    causal["plain"] = [0.31, 0.32, 0.33, 0.34]
    lead = with_scores(paper, causal | {"returns": [0.72, 0.61, 0.79, 0.7]}).lead()
    assert " ".join(re.findall(r"\d+(?=%)", lead)) == "85 96 51 57 31 34 61 79 43 54"
    assert with_scores(paper, causal | {"returns": [0.72, 0.61, 0.79]}).lead() == ""


def test_our_variants_are_never_the_closest_reading_and_narrow_no_distance():
    readings = {
        "text": Reading("text", []),
        "ours": Reading("ours", [], from_paper=False),
        "short": Reading("short", [], from_paper=False, arms=["full"]),
        CAUSAL: Reading("causal", []),
    }
    arms = {"full": Arm("method", [0.9]), "other": Arm("baseline", [0.7])}
    paper = Paper("toy", "Toy", "accuracy", {"walk": []}, arms, readings)
    figures = with_scores(paper, {"text": [0.5], "ours": [0.8], "short": [0.9], CAUSAL: [0.8]})
    assert figures.best() == "text"
    assert figures.distances().to_dict() == pytest.approx({"text": 0.3, "ours": 0.1, CAUSAL: 0.1})


def test_the_closest_reading_is_not_the_highest(nextbell, cheap, monkeypatch):
    chain = cheap("dataset.rows=2900", "split=holdout", "split.test_fraction=0.6")
    readings = {
        "text": Reading("as described", [*chain, "target=return_increase"], CAUSAL),
        "same_day": Reading("same day", [*chain, "lookahead=[same_day]"], "text"),
        CAUSAL: Reading("causal", chain),
        "once": Reading("once", chain, CAUSAL, from_paper=False, arms=["full"], max_seeds=1),
    }
    arms = {"full": Arm("method", [0.9]), "noise_010": Arm("baseline", [0.7])}
    markets, lead = {"walk": ["dataset.seed=7"]}, "The leak gets {same_day.mean:.1f}."
    paper = Paper("toy", "Toy", "accuracy", markets, arms, readings, lead=lead)
    monkeypatch.setattr(reproduction, "load_paper", lambda _: paper)

    status, out, _ = nextbell("reproduce", "plstm_tal", "--seeds", 2, "--out", "toy")
    assert status == 0
    assert out.startswith("Rows marked LOOK-AHEAD")
    assert out.split("\n\n")[1] == "The leak gets 1.0."
    assert "The leak gets 1.0." in Path("toy/report.html").read_text("utf-8")
    assert "Closest to the paper's whole table: as described." in out
    assert "As described: does not reach the published figure." in out
    assert "Same day [LOOK-AHEAD]: reaches the published figure on walk." in out
    assert "Once: does not reach the published figure; the verdict is skill in 0 of 1 runs." in out
    cells = pd.read_csv("toy/summary.csv").query("arm == 'full'").set_index("reading")["ours"]
    expected = {"text": 0.75, "same_day": 1, CAUSAL: 0.5, "once": 0.5, "random_walk": 0.75}
    forecasts = pd.read_csv("toy/causal/leaderboard.csv")["n_test"].min()
    assert set(cells.index) == set(expected)
    for reading, accuracy in expected.items():
        standard_error = (accuracy * (1 - accuracy) / forecasts) ** 0.5
        tolerance = max(3 * standard_error, 0.02)  # Even a leak misses a few of the smallest moves.
        assert cells[reading] == pytest.approx(accuracy, abs=tolerance), reading
    assert all(Path("toy", name).exists() for name in ("steps.pdf", "text/leaderboard.tex"))

    assert nextbell("reproduce", "plstm_tal", "--seeds", 2, "--out", "toy")[2].count("done;") == 15


def test_a_paper_can_be_scored_against_the_outcome_that_it_states(nextbell, cheap, monkeypatch):
    chain = cheap("target=change_point", "split=origins", "split.dates=[2010-06-01]")
    readings = {"text": Reading("text", chain, CAUSAL), CAUSAL: Reading("causal", chain)}
    markets, arms = {"walk": ["dataset.rows=1500"]}, {"full": Arm("method", [5])}
    paper = Paper("toy", "Toy", "days_off", markets, arms, readings, actual=["2010-05-01"])
    monkeypatch.setattr(reproduction, "load_paper", lambda _: paper)

    assert nextbell("reproduce", "dae_lstm", "--seeds", 1, "--out", "toy")[0] == 0
    (path,) = Path("toy", CAUSAL).rglob("predictions.csv")
    forecast = pd.read_csv(path).iloc[0]
    date = forecast["target_date" if pd.isna(forecast["change_date"]) else "change_date"]
    cell = pd.read_csv("toy/summary.csv").set_index("reading").loc[CAUSAL]
    assert cell["ours"] == (pd.Timestamp(date) - pd.Timestamp("2010-05-01")).days
    assert not cell["higher_is_better"]


def test_the_naive_auc_is_never_worse_than_a_constant_forecast(nextbell, cheap, monkeypatch):
    chain = cheap("target.horizon=30", "split.refit_every=40")
    readings = {"text": Reading("text", chain, CAUSAL), CAUSAL: Reading("causal", chain)}
    markets, arms = {"walk": ["dataset.seed=0"]}, {"full": Arm("method", [0.9])}
    paper = Paper("toy", "Toy", "roc_auc", markets, arms, readings)
    monkeypatch.setattr(reproduction, "load_paper", lambda _: paper)

    assert nextbell("reproduce", "tablstm", "--seeds", 1, "--out", "toy")[0] == 0
    (metrics,) = Path("toy", CAUSAL).rglob("metrics.json")
    baselines = json.loads(metrics.read_text())["baselines"]
    areas = {name: scores["roc_auc"] for name, scores in baselines.items()}
    assert areas["majority"] == 0.5
    naive = pd.read_csv("toy/summary.csv").set_index("reading").loc[CAUSAL, "naive"]
    assert naive == pytest.approx(max(areas.values()))


def test_a_constant_forecast_reaches_nothing_and_validation_gets_its_table(
    nextbell, cheap, monkeypatch
):
    chain = cheap("target=price", "split=holdout")
    dead = [*chain, "model.estimator.alpha=1e15"]
    readings = {"text": Reading("text", dead, CAUSAL), CAUSAL: Reading("causal", chain)}
    arms, fit_scores = {"full": Arm("method", [8.0])}, {"validation": [4.38]}
    paper = Paper("toy", "Toy", "mape", {"walk": []}, arms, readings, fit_scores=fit_scores)
    monkeypatch.setattr(reproduction, "load_paper", lambda _: paper)

    _, out, _ = nextbell("reproduce", "covid_ann", "--seeds", 1, "--out", "toy")
    assert "Text: does not reach the published figure; the forecasts are all but constant" in out
    assert "Causal: reaches the published figure on walk; the verdict is skill in 0" in out
    assert "MAPE (%) on the validation rows" in Path("toy/report.html").read_text("utf-8")
    cells = pd.read_csv("toy/summary.csv").query("reading == 'causal'").set_index("measure")["ours"]
    assert cells["validation"] != cells["mape"]
    assert cells["validation"] == pytest.approx(cells["mape"], rel=0.3)
