import pytest
from sklearn.linear_model import LogisticRegression

from nextbell import Direction, Forecaster, Returns, UserError
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.experiment.run import evaluate
from nextbell.models.recurrent import Recurrent
from nextbell.tuning import search as module
from nextbell.tuning.keys import entries
from nextbell.tuning.paths import value_at, with_params
from nextbell.tuning.problem import Problem
from nextbell.tuning.sampling import Sampler, distribution

SAMPLERS = [name for name in options("tuner") if name != "none"]


def search(setup, space=None):
    fold = setup.folds()[0]
    setup.tuner.space = space or setup.tuner.space
    fitted = setup.tuner.fit(
        setup.forecaster, setup.universe.known_at(fold.cutoff), fold.train_days
    )
    return fitted, [(t.values, t.state, t.validation_loss) for t in setup.tuner.searches[-1].rows]


@pytest.mark.parametrize("tuner", SAMPLERS)
def test_each_tuner_finds_the_setting_that_sees_the_signal(tuner, setup_of):
    setup = setup_of("dataset=planted", "model=logistic", f"tuner={tuner}", "tuner.trials=10")
    fitted, _ = search(setup, {"features.returns.lags": [1, 2], "window": [1, 2]})
    assert fitted.features["returns"].lags == 2


@pytest.mark.parametrize("model", [name for name in options("model") if name != "passthrough"])
def test_every_models_space_names_its_own_parameters(model, cheap):
    targets = {"har": "volatility", "ranking_following": "rank", "ranking_replaying": "rank"}
    target = targets.get(model, "direction")
    typed = cheap(f"model={model}", f"target={target}", "tuner=random")
    typed.remove("window=5")  # A typed key is not searched.
    setup = build_setup(settle(compose(typed)))
    space = entries(setup.tuner.space)
    assert space
    for path, values in space.items():
        assert value_at(with_params(setup.forecaster, {path: 3}), path) == 3
        assert not distribution(path, values).single()


def test_a_killed_search_resumes_with_the_same_trials(setup_of, tmp_path, monkeypatch):
    def setup(cache):
        return setup_of("tuner=bayesian", "tuner.trials=12", f"cache_dir={tmp_path / cache}")

    _, whole = search(setup("a"))
    run, tried = Problem._fit_and_score, []

    def counted(self, trial):
        tried.append(trial)
        if len(tried) == 8:
            raise KeyboardInterrupt
        return run(self, trial)

    monkeypatch.setattr(Problem, "_fit_and_score", counted)
    with pytest.raises(KeyboardInterrupt):
        search(setup("b"))
    assert search(setup("b"))[1] == whole
    assert len(tried) == 13


def test_two_workers_run_the_same_trials_as_one(setup_of, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "allotted", lambda: 2)
    one, two = (
        search(setup_of("tuner=bayesian", f"tuner.workers={n}", f"cache_dir={tmp_path}/{n}"))[1]
        for n in (1, 2)
    )
    assert one == two


def test_networks_that_fall_behind_are_pruned(setup_of):
    setup = setup_of("dataset=planted", "model=mlp", "tuner=random", "tuner.trials=16")
    setup.forecaster.model.trainer.epochs = 5
    _, trials = search(setup, {"model.trainer.lr": {"low": 1e-5, "high": 1e-2, "log": True}})
    assert {state for _, state, _ in trials} == {"complete", "pruned"}


@pytest.mark.parametrize(("when", "searches"), [("once", 1), ("every_fold", 3)])
def test_the_user_chooses_once_or_every_fold(when, searches, setup_of, tmp_path):
    chain = "tuner=grid", f"tuner.when={when}", "split.refit_every=50", f"cache_dir={tmp_path}"
    setup = setup_of(*chain, "tuner.trials=5")
    result = evaluate(setup)
    titles = [one.title for one in result.stages]
    assert len(result.trials) == 5 * searches and ("fold" in result.trials) == (searches > 1)
    assert setup.forecaster.cache.usage()["Trials"][0] == 5 * searches
    assert any("importance" in title.lower() for title in titles)


def test_a_space_that_names_no_parameter_is_refused(setup_of):
    with pytest.raises(UserError, match="has no depth there"):
        search(setup_of("tuner=random"), {"model.estimator.depth": [1, 2]})


def drawn(name, count, loss):
    space = {"a": {"low": 0.01, "high": 100.0, "log": True}, "b": [1, 2, 3, 4]}
    sampler, values = Sampler(name, space, [({}, list(space))], seed=0), []
    for number in range(count):
        values.append(sampler.ask())
        sampler.tell(number, *loss(values[-1]))
    return sampler, values


def test_pruned_trials_count_towards_a_generation():
    def mostly_pruned(values):
        return ("pruned", None) if values["a"] > 1 else ("complete", values["a"])

    study = drawn("evolutionary", 30, mostly_pruned)[0].study
    # Thirty trials are five generations of six, numbered from 0.
    assert study.sampler.get_trial_generation(study, study.trials[-1]) == 4


@pytest.mark.parametrize("tuner", SAMPLERS)
def test_more_trials_are_appended(tuner, setup_of):
    space = {"model.estimator.alpha": {"low": 0.1, "high": 1e4, "log": True}, "window": [1, 2, 3]}
    few, more = (
        search(setup_of(f"tuner={tuner}", f"tuner.trials={count}"), space)[1] for count in (11, 14)
    )
    assert (len(few), len(more)) == (11, 14) and more[:11] == few


def test_a_trial_is_pruned_only_against_trials_with_its_own_loss(setup_of):
    setup = setup_of("model=mlp", "target=return", "tuner=grid", "tuner.trials=16")
    setup.forecaster.model.trainer.set_params(epochs=4, patience=None, batch_size=256)
    # On standardised labels the Huber loss is about half of the absolute error.
    space = {"model.loss": ["huber", "absolute"], "model.trainer.seed": list(range(8))}
    _, trials = search(setup, space)
    for loss in space["model.loss"]:
        states = [state for values, state, _ in trials if values["model.loss"] == loss]
        assert states[:5] == ["complete"] * 5


def test_a_space_takes_groups_and_a_key_counts_only_for_the_options_that_have_it(setup_of):
    space = "{model:[ridge,logistic],denoiser:[none,wavelet],model.estimator.C:[0.1,1.0]}"
    fitted, trials = search(setup_of("tuner=grid", "tuner.trials=30", f"tuner.space={space}"))
    tried = sorted(tuple(map(str, values.values())) for values, _, _ in trials)
    assert tried == [
        *(("logistic", name, c) for name in ("none", "wavelet") for c in ("0.1", "1.0")),
        ("ridge", "none"),
        ("ridge", "wavelet"),
    ]
    assert len({loss for _, _, loss in trials}) == 6
    best = min(trials, key=lambda trial: trial[2])[0]
    assert (fitted.inputs_.denoiser_ is None) == (best["denoiser"] == "none")
    assert type(fitted.model.estimator).__name__.lower().startswith(best["model"])


def test_a_searched_key_reaches_the_parameters_that_refer_to_it(setup_of):
    chain = "dataset=planted", "features.returns.lags=${window}", "tuner=grid"
    fitted, _ = search(setup_of(*chain, "tuner.space={window:[1,2]}"))
    assert (fitted.window, fitted.features["returns"].lags) == (2, 2)


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ("{target:[direction,return]}", "same outcomes"),
        ("{levels:[true,false]}", "same outcomes"),
        ("{backtest.cost_bps:[1,2]}", "changes no forecast"),
        ("{denoiser:[none,eemdd]}", "denoiser=eemdd is not known"),
    ],
)
def test_what_cannot_be_searched_is_refused(space, words, setup_of):
    with pytest.raises(UserError, match=words):
        search(setup_of("target=price", "tuner=random", f"tuner.space={space}"))


def test_a_trial_that_fails_in_any_way_is_listed_and_warned_of(setup_of):
    result = evaluate(setup_of("tuner=grid", "tuner.space={model.estimator.alpha:[-1.0,1.0]}"))
    assert sorted(result.trials["state"]) == ["complete", "failed"]
    assert any("1 of the search's 2 trials failed" in text for text in result.warnings)


@pytest.mark.parametrize("path", ["model.estimator.C", "model.C"])
def test_yamls_paths_name_the_parameters_of_a_bare_estimator(path):
    forecaster = Forecaster(Direction(), LogisticRegression(), [Returns()])
    tuned = with_params(forecaster, {path: 3, "features.returns.lags": 2})
    assert (tuned.model.estimator.C, tuned.features["returns"].lags) == (3, 2)


def test_yamls_paths_name_the_parameters_of_a_bare_network():
    tuned = with_params(Forecaster(Direction(), Recurrent), {"model.network.units": 3})
    assert tuned.model.network(n_features=1, n_outputs=1).encoder.units == 3


@pytest.mark.parametrize("name", ["bayesian", "evolutionary"])
def test_a_sampler_turns_away_from_settings_that_fail(name):
    space = {"option": ["a", "b", "broken"], "x": {"low": 0.0, "high": 1.0}}
    later = []
    for seed in range(4):
        sampler = Sampler(name, space, [({}, list(space))], seed)
        for number in range(40):
            values = sampler.ask()
            broken = values["option"] == "broken"
            sampler.tell(number, *(("failed", None) if broken else ("complete", values["x"])))
            later += [broken] * (number >= 10)
    assert sum(later) / len(later) < 0.25  # A third at random.


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ({"low": 1, "high": 8, "step": 1}, [1, 2, 3, 4, 5, 6, 7, 8]),
        ({"low": 1.0, "high": 7.0, "step": 1}, [1, 2, 3, 4, 5, 6, 7]),
        ({"low": 1, "high": 2, "step": 0.5}, [1, 1.5, 2]),
        ({"low": 0.1, "high": 0.4, "step": 0.1}, [0.1, 0.2, 0.3, 0.4]),
        ({"low": 1, "high": 9}, [1, 3, 5, 7, 9]),
    ],
)
def test_a_grid_has_every_step_of_a_range(entry, values):
    sampler = Sampler("grid", {"x": entry}, [({}, ["x"])], seed=0)
    assert sorted(sampler.ask()["x"] for _ in range(sampler.points)) == values


def test_a_grid_tries_all_its_points_or_says_that_it_did_not(setup_of):
    space = {"model.estimator.alpha": [1, 2, 3, 4, 5, 6, 7], "window": [1, 2, 3, 4, 5]}
    whole = setup_of("tuner=grid", "budget=full")
    assert len({str(values) for values, _, _ in search(whole, space)[1]}) == 35
    assert whole.tuner.searches[0].warnings() == []
    cut = setup_of("tuner=grid", "tuner.trials=30")
    search(cut, space)
    assert "30 of its grid's 35 points" in cut.tuner.searches[0].warnings()[0]
