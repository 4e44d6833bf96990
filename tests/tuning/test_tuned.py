"""`tuned=FOLDER`: a search's winner as a layer between the experiment and the command line."""

import shlex
import shutil
import tarfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import nextbell as nb
from nextbell.api.job import composer_for
from nextbell.api.sweeps import launch
from nextbell.core.config_tree import value_at
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.result import Origin

pytestmark = pytest.mark.usefixtures("blank_figures")

FILES = {
    "experiment/mine": "{dataset: planted, dataset.rows: 500, denoiser: none, features: returns, "
    "feature_selector: pca, model: decision_tree, window: 2, model.estimator.max_depth: 2}",
    "experiment/searching": "{defaults: [mine, _self_], tuner: grid, tuner.space: {window: [6,7]}}",
    "experiment/other": "{defaults: [mine, _self_], model: random_forest}",
    "arm/rival": "model: random_forest",  # It has a max_depth too.
    "arm/same_model": "model: decision_tree",
    "arm/no_denoiser": "denoiser: none",
    "arm/shallow": "model.estimator.max_depth: 1",
    "arm/other_class": "model.estimator._target_: sklearn.tree.ExtraTreeClassifier",
    "arm/more_features": "features: [ohlcv, returns]",
}
DEPTH = "model.estimator.max_depth"
LAGS = "features.returns.lags"
# Whichever trial wins, no value is a default or the experiment's.
SPACE = (
    f"{DEPTH}=11,12",
    "window=3,4",
    f"{LAGS}=6,7",
    "denoiser=choice(wavelet)",
    "denoiser.window=40,48",
)
QUIET = "report=false", "bundle=false"
SWEEPER = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", *QUIET


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with the options in own/, and one search of the experiment in search/."""
    folder = tmp_path_factory.mktemp("study")
    for name, text in FILES.items():
        (folder / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "own" / f"{name}.yaml").write_text(text)
    with chdir(folder):
        nb.sweep(*SWEEPER, "experiment=mine", *SPACE, "hydra.sweep.dir=search", config_dir="own")
    return folder


@pytest.fixture
def winner(study, nextbell):
    shutil.copytree(study, ".", dirs_exist_ok=True)
    return nb.load("search/best")


def config_of(*overrides):
    return settle(compose(overrides, Path("own")))


def test_each_arm_has_the_winners_values_exactly_where_it_keeps_the_option(winner):
    arms = "arm=full,rival,same_model,no_denoiser,shallow,other_class,more_features"
    given = "experiment=mine", "tuned=search", arms, "budget=smoke", "hydra.sweep.dir=ablation"
    assert not launch(given, composer_for("own")).failed
    runs = {run.options["arm"]: run for run in map(nb.load, Path("ablation").glob("arm=*"))}
    lost = {
        "rival": [DEPTH],
        "no_denoiser": ["denoiser", "denoiser.window"],
        "shallow": [DEPTH],
        "other_class": [DEPTH],
    }
    assert len(runs) == 7
    for arm, run in runs.items():
        stored = {key: run.options.get(key) or value_at(run.config, key) for key in winner.tuned}
        kept = {key: value for key, value in stored.items() if value == winner.tuned[key]}
        assert sorted(winner.tuned.keys() - kept.keys()) == lost.get(arm, []), arm
        assert run.chosen == kept
        assert run.tuning_trials == (0 if arm == "rival" else 2)
    pd.testing.assert_frame_equal(runs["full"].predictions, winner.predictions)


def test_the_command_line_wins_and_the_defaults_lose(winner):
    typed = config_of("experiment=mine", "tuned=search", "window=9", "denoiser=dae")
    assert (typed["window"], value_at(typed, DEPTH)) == (9, winner.tuned[DEPTH])
    assert typed["denoiser"] == config_of("denoiser=dae")["denoiser"]
    rival = config_of("tuned=search/best", "model=random_forest")
    assert rival["model"] == config_of("model=random_forest")["model"]
    assert config_of("tuned=search", "experiment=other")["model"] == rival["model"] | {
        "estimator": rival["model"]["estimator"] | {"max_depth": 2}
    }
    assert config_of("tuned=search")["model"] == winner.config["model"]
    assert config_of("tuned=search", "model=covid_ann")["window"] == 10  # Its paper's.


def test_a_moved_search_may_lie_among_the_options_under_any_name(winner):
    expected = config_of("experiment=mine", "tuned=search")
    for name in ("own/tuned", "own/window"):
        shutil.copytree("search", name)
    shutil.rmtree("search")
    moved = config_of("experiment=mine", "tuned=own/tuned/", f"window={expected['window']}")
    assert moved | {"tuned": "search"} == expected


def test_a_tuner_leaves_tuned_values_alone_unless_its_space_is_typed(winner):
    assert "space" not in config_of("experiment=searching", "tuned=search")["tuner"]
    rest = config_of("experiment=mine", "tuned=search", "tuner=random")["model"]["space"]
    assert list(rest) == ["model.estimator.min_samples_leaf"]
    again = "tuner=grid", "tuner.space={window:[6,7]}", "hydra.run.dir=again", *QUIET
    second = nb.train("experiment=mine", "tuned=search", *again, config_dir="own")
    assert second.chosen == winner.tuned | second.tuned and second.tuning_trials == 4
    both = config_of("experiment=mine", "tuned=again")
    assert (both["window"], value_at(both, DEPTH)) == (second.tuned["window"], winner.tuned[DEPTH])


def test_a_search_prints_the_command_that_runs_its_winner_and_that_repeats_anywhere(
    nextbell, cheap
):
    given = cheap("model.estimator.alpha=3,300", "hydra.sweep.dir=my search")
    _, out, _ = nextbell("train", "-m", *SWEEPER, *given)
    assert nextbell(*shlex.split(out.splitlines()[-1])[1:], "hydra.run.dir=run")[0] == 0
    winner = nb.load("my search/best")
    shutil.rmtree("my search")
    with chdir("run"):
        command = shlex.split(Path("source/command.txt").read_text())[1:]
        assert nextbell(*command, "hydra.run.dir=../typed")[0] == 0
    assert nextbell("train", "--config-path", "run/.hydra", "hydra.run.dir=whole")[0] == 0
    for run in map(nb.load, ("run", "typed", "whole")):
        pd.testing.assert_frame_equal(run.predictions, winner.predictions)
        assert (run.chosen, run.tuning_trials) == (winner.tuned, 2)


@pytest.mark.parametrize("change", ["split.test_fraction=0.252", "dataset=random_walk"])
def test_dates_that_the_search_saw_are_not_tested(change, winner):
    given = "experiment=mine", "tuned=search", "dataset.rows=499", change, *QUIET
    remedy = f"split.test_start={winner.predictions['date'].iloc[0]:%Y-%m-%d}"
    with pytest.raises(nb.UserError, match=remedy):
        nb.train(*given, config_dir="own")
    assert nb.train(*given, remedy, config_dir="own").chosen == winner.tuned


def test_a_search_of_every_fold_or_with_look_ahead_gives_no_honest_winner(nextbell, cheap):
    tuner = "tuner=grid", "tuner.trials=1", "split.refit_every=75", *QUIET
    nb.train(*cheap(*tuner, "tuner.when=every_fold", "hydra.run.dir=folds"))
    assert "saw the dates up to" in nextbell("train", *cheap("tuned=folds"))[2]
    nb.train(*cheap(*tuner, "lookahead=scaler", "hydra.run.dir=leaky"))
    assert "looked ahead (scaler)" in nextbell("train", *cheap("tuned=leaky"))[2]


def test_each_rival_takes_the_winner_of_its_own_search(nextbell, cheap):
    tuner = "tuner=random", "tuner.trials=2", "hydra.sweep.dir=rivals"
    launch(cheap("model=decision_tree,ridge", "seed=0,1", *tuner), composer_for())
    runs = list(map(nb.load, Path("rivals").glob("*model=*")))
    assert [run.tuning_trials for run in runs] == [2] * 4
    for run in runs:
        own = f"model={run.options['model']}", f"seed={run.origin.seed}"
        assert settle(compose(cheap(*own, "tuned=rivals")))["model"] == run.config["model"]
    assert (
        "several winners for model=ridge" in nextbell("train", *cheap("tuned=rivals", "seed=2"))[2]
    )
    untuned = nb.train(*cheap("tuned=rivals", "model=logistic", *QUIET))
    assert "tuned" in untuned.idle and not untuned.tuning_trials


def test_the_searches_of_release_0_3_0_give_their_winners(nextbell, cheap):
    with tarfile.open(Path(__file__).parents[1] / "store" / "format_3.tar.xz") as stored:
        stored.extractall(filter="data")
    data = "dataset=planted", "dataset.rows=330", "features=returns", "feature_selector=none"
    for folder, run in (("runs/search", "runs/search/best"), ("runs/tuned", "runs/tuned")):
        given = *data, f"tuned={folder}", "budget=smoke", "window=5", *QUIET
        if folder == run:
            given += ("denoiser=none",)
        assert nb.train(*given, "split.test_fraction=0.1").chosen == nb.load(run).tuned
        assert "saw the dates" in nextbell("train", *given, "split.test_fraction=0.102")[2]


def test_a_folder_without_a_finished_search_is_one_message(winner, nextbell):
    Path("search/best.yaml").unlink()  # As while a longer search is under way.
    replace(winner, origin=Origin()).save("objects")
    Path("broken").mkdir()
    Path("broken/run.json").write_text("[")
    for folder, words in {
        "nowhere": "not a folder",
        "own": "no finished search",
        "search": "no finished search",
        "broken": "cannot be read",
        "objects": "made from objects",
    }.items():
        status, _, err = nextbell("train", f"tuned={folder}")
        assert (status, err.count("\n")) == (2, 1) and words in err, err
