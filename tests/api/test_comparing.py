"""From runs of objects to a paper's tables, without the command line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

import nextbell

pytestmark = pytest.mark.usefixtures("blank_figures")

DATES = pd.bdate_range("2018-01-01", periods=500)
PRICES = pd.Series(100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 500).cumsum()), DATES)


def run(model, **options):
    features = [nextbell.Returns(lags=2)]
    forecaster = nextbell.Forecaster(nextbell.Direction(), model, features, window=1, **options)
    return nextbell.run(PRICES, forecaster, name="acme")


def tree(depth, own_seed, **options):
    return run(ExtraTreeClassifier(max_depth=depth, random_state=own_seed), **options)


@pytest.fixture(scope="module")
def runs():
    return [*(tree(3, seed) for seed in range(3)), tree(6, 0), run(LogisticRegression())]


def test_seeds_are_one_row_and_a_row_is_named_by_what_tells_it_apart(runs, tmp_path):
    runs[0].save(tmp_path / "first")
    table = nextbell.compare([tmp_path / "first", *runs]).table.set_index("label")
    assert table["seeds"].to_dict() == {
        "model=ExtraTreeClassifier model.max_depth=3": 3,
        "model=ExtraTreeClassifier model.max_depth=6": 1,
        "model=LogisticRegression": 1,
    }
    mean = np.mean([one.scores.model["accuracy"] for one in runs[:3]])
    assert table.loc[table["seeds"] == 3, "accuracy"].item() == pytest.approx(mean)


def test_one_fit_under_another_seed_that_did_not_reach_it_is_not_a_second_seed(runs):
    again = tree(3, 0, seed=1)
    assert "Forecaster(seed=1) did nothing" in again.warnings[0]
    assert nextbell.compare([runs[0], again]).table["seeds"].tolist() == [1]


def test_save_takes_names_and_metrics(runs, tmp_path):
    names = {"LogisticRegression": "Logit", "ExtraTreeClassifier": "Tree", "acme": "Acme"}
    nextbell.compare(runs[3:]).save(tmp_path, names, ["mcc", "sharpe"])
    table = pd.read_csv(tmp_path / "table.csv").set_index(["metric", "model"])["Acme, 1 bar"]
    assert list(table["MCC"].index[:2]) == ["Logit", "Tree"]
    assert table["MCC", "Logit"] == pytest.approx(runs[4].scores.model["mcc"])
    assert table.index[-1][1] == "buy and hold"
