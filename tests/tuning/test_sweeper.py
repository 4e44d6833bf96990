"""A search as users ask for it: by `hydra/sweeper=optuna`, or by `tuner=`."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import nextbell as nb
from nextbell.api.trials import TrialWorker
from nextbell.data.datasets.simulation import simulate
from nextbell.tuning.problem import Problem

pytestmark = pytest.mark.usefixtures("blank_figures")

QUIET = "report=false", "bundle=false"
SWEEPER = "denoiser=choice(none,wavelet)", "model.estimator.alpha=tag(log,interval(0.1,1e4))"
SPACE = "{denoiser:[none,wavelet],model.estimator.alpha:{low:0.1,high:10000.0,log:true}}"


@pytest.fixture
def search(nextbell, cheap):
    """Runs a search with an empty cache of its own, and gives its trials and what it said."""

    def search(into, *overrides, trials=4, space=SWEEPER):
        own = f"hydra.sweeper.n_trials={trials}", f"hydra.sweep.dir={into}", f"cache_dir=c/{into}"
        given = cheap(*space, *overrides)
        status, out, err = nextbell("train", "-m", "hydra/sweeper=optuna", *QUIET, *own, *given)
        assert status == 0, err
        return rows(into), out + err

    return search


def rows(folder):
    return pd.read_csv(Path(folder, "trials.csv")).drop(columns="seconds")


def test_both_ways_give_the_same_trials_whatever_the_test_span_holds(search, nextbell, cheap):
    prices = simulate(pd.bdate_range("2015-01-05", periods=600), 0)
    other = prices.copy()
    other.iloc[450:] = simulate(prices.index, 1).iloc[450:] * 0.9
    found = []
    for name, table in (("a", prices), ("b", other)):
        table.to_csv(f"{name}.csv")
        data = "dataset=csv", f"dataset.path={name}.csv", "target=return"
        found.append(search(name, *data)[0])
        tuner = "tuner=bayesian", f"tuner.space={SPACE}", f"hydra.run.dir=tuned_{name}"
        assert nextbell("train", *cheap(*data), *tuner, *QUIET)[0] == 0
        found.append(rows(f"tuned_{name}"))
        winner, tuned = nb.load(f"{name}/best"), nb.load(f"tuned_{name}")
        assert winner.predictions["date"].iloc[0] == prices.index[450]
        pd.testing.assert_frame_equal(winner.predictions, tuned.predictions)
    assert all(table.equals(found[0]) for table in found)
    assert found[0]["validation_loss"].nunique() == 4


def test_the_search_finds_the_option_and_the_number_that_a_signal_needs(cheap, nextbell):
    given = cheap("dataset=planted", "features=ohlcv,returns", "model=logistic")
    own = "features.returns.lags=range(1,3)", "hydra.sweeper.n_trials=12", "hydra.sweep.dir=s"
    result = nb.sweep("hydra/sweeper=optuna", *given, *own, *QUIET)
    assert result.tuned == {"features": "returns", "features.returns.lags": 2}
    assert result.scores.skill
    assert yaml.safe_load(Path("s/best.yaml").read_text()) == result.tuned
    loaded = nb.load("s/best")
    assert loaded.study.best_params == result.study.best_params == result.tuned
    assert list(loaded.study.trials_dataframe()["value"]) == list(result.trials["validation_loss"])
    assert [path.parent.name for path in Path("s").rglob("metrics.json")] == ["best"]


def test_the_trials_do_not_depend_on_the_launcher(search):
    pytest.importorskip("submitit")
    here, said = search("here", trials=2)
    assert "The search chose denoiser=" in said
    assert search("local", "hydra/launcher=local", "hydra.launcher.n_jobs=2", trials=2)[0].equals(
        here
    )
    assert search("away", "hydra/launcher=submitit_local", trials=2)[0].equals(here)


def test_a_killed_search_resumes_and_a_longer_one_appends(search, nextbell, monkeypatch):
    whole, _ = search("whole", trials=13)
    run, tried = Problem.run, []

    def counted(self, trial):
        tried.append(trial.values["model.estimator.alpha"])
        if len(tried) == 6:
            raise KeyboardInterrupt
        return run(self, trial)

    monkeypatch.setattr(Problem, "run", counted)
    with pytest.raises(AssertionError, match="To go on, repeat the command"):
        search("cut", trials=11)
    assert rows("cut").equals(whole[:4])
    shutil.rmtree("c/cut")  # The folder is enough, without the cache.
    assert search("cut", trials=11)[0].equals(whole[:11])
    assert search("cut", trials=13)[0].equals(whole)
    alphas = whole["model.estimator.alpha"]
    assert tried == pytest.approx([*alphas[:6], *alphas[5:]])
    assert rows("cut/best").equals(whole)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("model.estimator.alpah=1,2", "model.estimator.alpah is not a key"),
        ("model.estimator.alpah=1", "model.estimator.alpah is not a key"),
        ("model=ridge,rigde", "model=rigde is not known"),
        ("target=direction,return", "same outcomes"),
        ("seed=interval(0,5)", "each trial runs on all of them"),
        ("tuner=random", "Add tuner=none"),
        ("hydra.sweeper.n_trials=0", "hydra.sweeper.n_trials=0 must be"),
        ("hydra.sweeper.sampler=tep", "hydra.sweeper.sampler=tep is not known"),
        ("window=tag(log,interval(0,5))", "search space of window"),
        ("+hydra/sweeper/sampler=random", "Write hydra.sweeper.sampler=random"),
        ("hydra/sweeper/sampler=tpe", "Write hydra.sweeper.sampler=random"),
        ("hydra.sweeper.sampler.seed=1", "Its seed is hydra.sweeper.seed"),
        ("hydra.sweeper.direction=maximize", "always minimises"),
        ("+hydra.sweeper.when=every_fold", "Use one of: n_trials"),
        ("model.estimator.alpha=range(1.0,2.0,0.0)", "never ends"),
        ("model.estimator.alpha=range(2.0,1.0,0.1)", "is empty"),
    ],
)
def test_a_mistake_is_one_message(override, words, nextbell, cheap):
    status, _, err = nextbell("train", "-m", "hydra/sweeper=optuna", *cheap(override))
    assert (status, err.count("\n")) == (2, 1) and words in err, err
    assert not list(Path().rglob("trial*"))


def test_a_tuned_experiment_runs_with_its_tuner_and_its_denoiser_turned_off(nextbell, cheap):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/tuned.yaml").write_text(
        "# @package _global_\ndefaults: [{override /tuner: random}]\n"
        "tuner: {trials: 3, space: {window: [1, 2]}}\ndenoiser: {window: 64}\n"
    )
    assert nb.train(*cheap("experiment=tuned", "tuner=none"), config_dir="own").tuned == {}


def test_a_run_that_chose_among_options_predicts_from_its_folder(nextbell, cheap):
    space = "tuner.space={features:[ohlcv,returns],features.returns.lags:[1,2]}"
    result = nb.train(*cheap("dataset=planted", "tuner=grid", space), "report=false")
    result.save("run")
    assert result.tuned == {"features": "returns", "features.returns.lags": 2}
    assert list(result.config["features"]) == ["returns"]
    pd.testing.assert_frame_equal(nb.load("run").predict(), result.predict())

    about = json.loads(Path("run/bundle/bundle.json").read_text())
    about["config"]["tuner"]["variants"][0]["stages"]["model"] = {"_target_": "stranger.Model"}
    Path("run/bundle/bundle.json").write_text(json.dumps(about))
    with pytest.raises(nb.UserError, match="--trust stranger"):
        nb.load("run").predict()


@pytest.mark.parametrize("name", ["my_tuner.csv", "tuner.csv", "tuner.trials.csv"])
def test_a_files_name_is_not_taken_for_a_tuners_key(name, nextbell, cheap):
    given = cheap("dataset=csv", f"dataset.path={name}", "window=1,2")
    assert name in nextbell("train", "-m", "hydra/sweeper=optuna", *given)[2]


def test_a_sweeper_without_a_sweep_is_refused(nextbell, cheap):
    assert "Add -m" in nextbell("train", "hydra/sweeper=optuna", *cheap())[2]


@pytest.mark.parametrize(
    ("values", "tried"),
    [("range(1,9,1)", [1, 2, 3, 4, 5, 6, 7, 8]), ("range(0.4,0.1,-0.1)", [0.2, 0.3, 0.4])],
)
def test_a_grid_search_tries_each_value_of_a_range(search, values, tried):
    space = "hydra.sweeper.sampler=grid", f"model.estimator.alpha={values}"
    trials, _ = search("s", trials="null", space=space)
    assert sorted(trials["model.estimator.alpha"]) == tried


def test_a_range_of_a_billion_steps_is_searched_or_refused_at_once(search, nextbell, cheap):
    huge = "model.estimator.alpha=range(0.0,1000000.0,0.001)"
    for sampler in ("bayesian", "grid"):
        tried = search(sampler, f"hydra.sweeper.sampler={sampler}", space=[huge])[0].iloc[:, 1]
        assert tried.nunique() == 4 and tried.equals(tried.round(3))
    grid = "hydra/sweeper=optuna", "hydra.sweeper.sampler=grid"
    assert (
        "hydra.sweeper.n_trials=N" in nextbell("train", "-m", *grid, *cheap(huge, "budget=full"))[2]
    )
    assert "1,000,000,000 jobs" in nextbell("train", "-m", *cheap(huge))[2]


def test_a_second_search_is_refused_while_one_runs_in_the_folder(search, cheap, monkeypatch):
    alone, _ = search("alone")
    run, refusals = Problem.run, []

    def with_a_rival(self, trial):
        monkeypatch.setattr(Problem, "run", run)
        with pytest.raises(nb.UserError, match="Another search is running") as refusal:
            nb.sweep("hydra/sweeper=optuna", *cheap("window=1,2"), "hydra.sweep.dir=shared")
        refusals.append(refusal)
        return run(self, trial)

    monkeypatch.setattr(Problem, "run", with_a_rival)
    assert search("shared")[0].equals(alone) and refusals


def test_a_job_that_outlived_its_search_leaves_a_later_one_alone(search, monkeypatch):
    run, jobs = TrialWorker.run, []
    monkeypatch.setattr(TrialWorker, "run", lambda *job: jobs.append(job) or run(*job))
    search("s", "target=return", trials=2)
    later, _ = search("s", trials=2)
    run(*jobs[0])
    shutil.rmtree("c")
    assert search("s", trials=2)[0].equals(later)


def test_values_that_are_drawn_twice_are_fitted_once(search, monkeypatch):
    run, tried = Problem.run, []
    monkeypatch.setattr(Problem, "run", lambda *given: tried.append(given) or run(*given))
    trials, said = search("s", trials=6, space=["window=1,2"])
    assert (len(trials), len(tried)) == (6, trials["window"].nunique())
    assert "already done" not in said


def test_a_killed_trial_costs_only_itself_under_submitit(search, monkeypatch):
    submitit = pytest.importorskip("submitit")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 1)  # Its wait for a slow shared disk.
    Path("fatal.py").write_text(
        "import os, signal\nfrom sklearn.linear_model import RidgeClassifier\n"
        "class Fatal(RidgeClassifier):\n    def fit(self, x, y):\n"
        "        if self.alpha == 2: os.kill(os.getpid(), signal.SIGKILL)\n"
        "        return super().fit(x, y)\n"
    )
    space = "model.estimator.alpha=1,2", "hydra.sweeper.sampler=grid"
    own = "model.estimator._target_=fatal.Fatal", "hydra/launcher=submitit_local"
    trials, said = search("s", *own, space=space)
    assert list(trials.sort_values("model.estimator.alpha")["state"]) == ["complete", "failed"]
    assert "Its job was killed" in said
