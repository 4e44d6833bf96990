import pytest
from optuna.trial import TrialState
from sklearn.linear_model import LogisticRegression

from nextbell import Direction, Forecaster, Returns, UserError
from nextbell.config.compose import options
from nextbell.leakage.guard import evaluate
from nextbell.models.recurrent import Recurrent
from nextbell.tuning.paths import leaves, value_at, with_params
from nextbell.tuning.search import Outcome, Problem
from nextbell.tuning.space import distribution

SAMPLERS = [name for name in options("tuner") if name != "none"]


def search(setup, space=None):
    fold = setup.folds()[0]
    setup.tuner.space = space or setup.tuner.space
    fitted = setup.tuner.fit(setup.forecaster, setup.market.known_at(fold.cutoff), fold.train_rows)
    return fitted, [(t.params, t.state, t.value) for t in setup.tuner.study_.trials]


@pytest.mark.parametrize("tuner", SAMPLERS)
def test_each_tuner_finds_the_setting_that_sees_the_signal(tuner, setup_of):
    setup = setup_of("dataset=planted", "model=logistic", f"tuner={tuner}", "tuner.trials=10")
    fitted, _ = search(setup, {"features.returns.lags": [1, 2], "window": [1, 2]})
    assert fitted.features["returns"].lags == 2


@pytest.mark.parametrize("model", options("model"))
def test_every_models_space_names_its_own_parameters(model, setup_of):
    target = "volatility" if model == "har" else "direction"
    setup = setup_of(f"model={model}", f"target={target}", "tuner=random")
    space = dict(leaves(setup.tuner.space))
    assert space
    for path, values in space.items():
        assert value_at(with_params(setup.forecaster, {path: 3}), path) == 3
        assert not distribution(path, values).single()


def test_a_killed_search_resumes_with_the_same_trials(setup_of, tmp_path, monkeypatch):
    def setup(cache):
        return setup_of("tuner=bayesian", "tuner.trials=12", f"cache_dir={tmp_path / cache}")

    _, whole = search(setup("a"))
    attempt, tried = Problem.attempt, []

    def counted(self, params, bar):
        tried.append(params)
        if len(tried) == 8:
            raise KeyboardInterrupt
        return attempt(self, params, bar)

    monkeypatch.setattr(Problem, "attempt", counted)
    with pytest.raises(KeyboardInterrupt):
        search(setup("b"))
    assert search(setup("b"))[1] == whole
    assert len(tried) == 13


def test_two_workers_run_the_same_trials_as_one(setup_of, tmp_path):
    one, two = (
        search(setup_of("tuner=bayesian", f"tuner.workers={n}", f"cache_dir={tmp_path}/{n}"))[1]
        for n in (1, 2)
    )
    assert one == two


def test_networks_that_fall_behind_are_pruned(setup_of):
    setup = setup_of("dataset=planted", "model=mlp", "tuner=random", "tuner.trials=16")
    setup.forecaster.model.trainer.epochs = 5
    _, trials = search(setup, {"model.trainer.lr": {"low": 1e-5, "high": 1e-2, "log": True}})
    assert {state for _, state, _ in trials} == {TrialState.COMPLETE, TrialState.PRUNED}


@pytest.mark.parametrize(("when", "searches"), [("once", 1), ("every_fold", 3)])
def test_the_user_chooses_once_or_every_fold(when, searches, setup_of, tmp_path):
    chain = "tuner=grid", f"tuner.when={when}", "split.refit_every=50", f"cache_dir={tmp_path}"
    setup = setup_of(*chain, "tuner.trials=5")
    titles = [one.title for one in evaluate(setup).stages]
    assert setup.forecaster.cache.usage()["Trials"][0] == 5 * searches
    assert any("importance" in title.lower() for title in titles)


def test_a_space_that_names_no_parameter_is_refused(setup_of):
    with pytest.raises(UserError, match="has no depth there"):
        search(setup_of("tuner=random"), {"model.estimator.depth": [1, 2]})


def test_pruned_trials_count_towards_a_generation(setup_of, monkeypatch):
    def mostly_pruned(self, params, bar):
        if params["model.estimator.alpha"] > 1:
            return Outcome(TrialState.PRUNED, [1.0])
        return Outcome(TrialState.COMPLETE, [0.5], params["model.estimator.alpha"])

    monkeypatch.setattr(Problem, "remembered", lambda self, _, *rest: mostly_pruned(self, *rest))
    setup = setup_of("tuner=evolutionary", "tuner.trials=30")
    search(setup)
    study = setup.tuner.study_
    # Thirty trials are five generations of six, numbered from 0.
    assert study.sampler.get_trial_generation(study, study.trials[-1]) == 4
    assert study.best_value <= 1
    assert "pruned" in setup.tuner.diagnostics()[0].note


@pytest.mark.parametrize("path", ["model.estimator.C", "model.C"])
def test_yamls_paths_name_the_parameters_of_a_bare_estimator(path):
    forecaster = Forecaster(Direction(), LogisticRegression(), [Returns()])
    tuned = with_params(forecaster, {path: 3, "features.returns.lags": 2})
    assert (tuned.model.estimator.C, tuned.features["returns"].lags) == (3, 2)


def test_yamls_paths_name_the_parameters_of_a_bare_network():
    tuned = with_params(Forecaster(Direction(), Recurrent), {"model.network.units": 3})
    assert tuned.model.network(n_features=1, n_outputs=1).encoder.units == 3
