"""One search over several datasets and seeds, and keys that lie outside a stage's parameters."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextbell as nb
from nextbell.api.job import composer_for
from nextbell.api.sweeps import launch
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, settle

pytestmark = pytest.mark.usefixtures("blank_figures")

QUIET = "report=false", "bundle=false"
DATES = pd.bdate_range("2015-01-05", periods=500)
LOSSES = """
from torch import nn

def squared(outputs, labels):
    return ((outputs - labels) ** 2).mean()

class Power(nn.Module):
    def __init__(self, power=1.0):
        super().__init__()
        self.power = power

    def forward(self, outputs, labels):
        return ((outputs - labels).abs() ** self.power).mean()
"""


def trials_of(folder, *overrides):
    """Search a whole grid. No report is drawn, since that would take most of the time."""
    own = "hydra/sweeper=optuna", "hydra.sweeper.sampler=grid", f"hydra.sweep.dir={folder}"
    launch([*own, *overrides, *QUIET], composer_for())
    return pd.read_csv(f"{folder}/trials.csv").drop(columns="seconds")


@pytest.fixture
def search(nextbell, cheap):
    """Searches the price files' ridge, and gives the trials."""

    def search(into, *overrides):
        space = "model.estimator.alpha=choice(1,1000)"
        given = cheap("dataset=csv", "target=return", space, *overrides)
        return trials_of(into, *given)

    return search


def test_no_trial_sees_a_date_on_which_any_dataset_is_tested(search):
    short = simulate(DATES[:400], 0)  # Its test starts at bar 300, and the long one's at 375.
    long = simulate(DATES, 1)
    found = []
    for name, first_changed in (("same", 500), ("tested", 300), ("validated", 299)):
        for file, prices in (("short", short), ("long", long)):
            changed = prices.copy()
            changed.iloc[first_changed:] = simulate(prices.index, 2).iloc[first_changed:] * 0.9
            changed.to_csv(f"{file}.csv")
        found.append(search(name, "dataset.path=short.csv,long.csv"))
    assert len(found[0]) == 2 and found[0].equals(found[1]) and not found[0].equals(found[2])
    assert len(nb.compare("same").standings) == 2


def test_a_gain_counts_the_same_in_a_calm_market_and_a_wild_one(search):
    simulate(DATES, 0).to_csv("calm.csv")
    simulate(DATES, 1, volatility=0.05).to_csv("wild.csv")
    calm, wild, both = (
        search(f"s{number}", f"dataset.path={files}")["validation_loss"]
        for number, files in enumerate(["calm.csv", "wild.csv", "calm.csv,wild.csv"])
    )
    assert (wild > 10 * calm).all()
    assert both.to_numpy() == pytest.approx(np.sqrt(calm * wild))


def test_a_trial_is_the_mean_of_its_seeds_and_a_later_winner_replaces_the_runs(nextbell, cheap):
    def losses(folder, *overrides):
        given = cheap("model=random_forest", *overrides)
        return trials_of(folder, *given)["validation_loss"].item()

    alone = [losses(seed, "window=choice(1)", f"seed={seed}") for seed in (0, 1)]
    pooled = losses("both", "window=choice(1)", "seed=0,1")
    assert alone[0] != alone[1] and pooled == pytest.approx(np.mean(alone))
    losses("both", "window=choice(2)", "seed=0,1")
    runs = map(nb.load, Path("both/best").glob("seed=*"))
    assert [run.chosen for run in runs] == [{"window": 2}] * 2


def test_a_dataset_that_cannot_be_searched_is_named(search):
    simulate(DATES[:200], 0).to_csv("early.csv")
    simulate(DATES[200:], 0).to_csv("late.csv")
    with pytest.raises(nb.UserError, match=r"late\.csv.*when the test of another dataset starts"):
        search("s", "dataset.path=early.csv,late.csv")


def test_the_length_of_the_training_span_is_searched_both_ways(nextbell, cheap):
    given = cheap("dataset=planted", "dataset.rows=600", "report=false")
    space = "tuner.space={split.train_bars:[90,300]}"
    tuned = nb.train(*given, "split.train_bars=100", "tuner=grid", space)
    swept = nb.sweep(
        *given, "hydra/sweeper=optuna", "hydra.sweeper.sampler=grid", "split.train_bars=90,300"
    )
    assert tuned.tuned == swept.tuned == {"split.train_bars": 300}
    assert tuned.trials["validation_loss"].nunique() == 2
    pd.testing.assert_frame_equal(tuned.predictions, swept.predictions)
    assert tuned.scores.baselines == swept.scores.baselines
    live = nb.load(tuned.save("run")).predict()["probability"]
    assert live.equals(swept.predict()["probability"])


def test_a_loss_is_searched_by_its_target_and_its_arguments(nextbell, cheap, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_losses.py").write_text(LOSSES)
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/mine.yaml").write_text("model.loss: {_target_: my_losses.Power, power: 3}")
    given = cheap("experiment=mine", "model=mlp", "target=return", "dataset.rows=300", *QUIET)
    space = "model.loss._target_=my_losses.squared,my_losses.Power", "model.loss.power=1.0,4.0"
    own = "hydra/sweeper=optuna", "hydra.sweeper.sampler=grid", "hydra.sweep.dir=s"
    winner = nb.sweep(*given, *space, *own, "bundle=true", config_dir="own")
    assert len(winner.trials) == winner.trials["validation_loss"].nunique() == 3
    assert len(nb.load("s/best", ["my_losses"]).predict()) == 1

    def loss(*overrides):
        return settle(compose([*given, *overrides], Path("own")))["model"]["loss"]

    assert loss("tuned=s") == winner.config["model"]["loss"]
    assert loss("tuned=s", "model.loss=huber") == "huber"
    assert loss("model.loss._target_=my_losses.squared") == {"_target_": "my_losses.squared"}
    with pytest.raises(nb.UserError, match=r"model\.loss\.power is not a key"):
        loss("model.loss._target_=my_losses.squared", "model.loss.power=2")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("+model.network.unitz=3", "model.network.unitz is not an argument of "),
        ("model.loss={_target_:torch.nn.HuberLoss,delt:2}", "Did you mean delta?"),
        ("model.loss={_target_:torch.nn.HuberLos}", "torch.nn has no HuberLos. Did you mean"),
        ("+model.network.shape=brick", "In the job model=mlp: "),
    ],
)
def test_a_mistake_in_one_job_names_the_job_and_the_cause(mistake, words, nextbell, cheap):
    status, _, err = nextbell("train", "-m", *cheap("model=lstm,mlp", mistake))
    assert status and words in err and "model=mlp" in err, err
