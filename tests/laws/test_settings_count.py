"""Law 7: what a user sets changes what is computed, or the run says why not, or refuses it."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import Ridge

import nextbell
from nextbell.core.errors import UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, conf_dir, options, settle

STAGE_GROUPS = [
    "denoiser", "decomposition", "features", "cross_section", "scaler", "feature_selector",
    "row_filter", "model", "tuner", "target", "split", "portfolio",
]  # fmt: skip
# An experiment in which each family of arms has the keys that it sets.
FAMILIES = {"mixer": "bert_bilstm", "covid": "covid_ann", "tablstm": "tablstm", "dae": "dae_lstm"}
SMALL = ["dataset=planted", "dataset.rows=500", "budget=smoke", "split.refit_every=null"]


def written(group, option):
    """The options that a built-in file chooses, and the dotted keys that it sets."""
    content = yaml.safe_load((conf_dir() / group / f"{option}.yaml").read_text())
    entries = [one for one in content.pop("defaults", []) if isinstance(one, dict)]
    chosen = {k.rpartition("/")[2]: v for one in entries for k, v in one.items() if "override" in k}
    flat = pd.json_normalize(content).iloc[0].to_dict() if content else {}
    return chosen, flat


def at(config, key):
    for name in key.split("."):
        config = config[name]
    return config


def another_option(group, option):
    plain = {"features": ["close", "returns"], "model": ["ridge", "lstm"]}.get(group)
    return next(one for one in plain or options(group) if one != option)


def as_typed(value):
    return f"[{','.join(value)}]" if isinstance(value, list) else str(value)


def test_the_law_knows_every_group():
    others = {"arm", "experiment", "budget", "dataset", "hydra", "parts", "tracker"}
    assert {path.name for path in conf_dir().iterdir() if path.is_dir()} == {*STAGE_GROUPS, *others}


@pytest.mark.parametrize("arm", options("arm"))
def test_an_arm_wins_over_the_command_line(arm):
    base = [f"experiment={FAMILIES.get(arm.partition('_')[0], 'plstm_tal')}", f"arm={arm}"]
    chosen, keys = written("arm", arm)
    keys.pop("reference", None)
    against = [f"{group}={another_option(group, option)}" for group, option in chosen.items()]
    against += [f"++{key}=7" for key in keys]
    assert settle(compose([*against, *base])) == settle(compose(base))


@pytest.mark.parametrize("experiment", options("experiment"))
def test_the_command_line_wins_over_an_experiment(experiment):
    chosen, keys = written("experiment", experiment)
    other = {group: another_option(group, option) for group, option in chosen.items()}
    typed = [f"{group}={option}" for group, option in other.items() if group != "dataset"]
    cfg = compose([f"experiment={experiment}", "dataset=planted", "window=7", *typed])
    assert all(cfg.hydra.runtime.choices[g] == o for g, o in other.items() if g != "dataset")
    assert cfg.window == 7
    as_it_is = settle(compose([f"experiment={experiment}"]))
    assert all(at(as_it_is, key) == value for key, value in keys.items() if type(value) is int)


def outcome(*overrides):
    """A small run; None if it was refused."""
    try:
        return nextbell.train(*overrides, "bundle=false", "workers=1")
    except UserError:
        return None


def same(first, second):
    """Whether the second run computed nothing new, but for rounding."""
    ours, theirs = first.predictions["probability"], second.predictions["probability"]
    if second.searches or len(ours) != len(theirs) or not np.allclose(ours, theirs, atol=1e-6):
        return False
    return first.backtest.equals(second.backtest)


# For each group, a cheap option that no chain below has.
CHANGES = {
    "denoiser": "wavelet", "decomposition": "vmd", "features": "ohlcv", "cross_section": "rank",
    "scaler": "minmax", "feature_selector": "spearman", "row_filter": "small_moves", "model": "knn",
    "tuner": "random", "target": "return_increase", "split": "holdout", "portfolio": "optimized",
}  # fmt: skip
CHAINS = {
    "of features": ["denoiser=none", "features=returns", "feature_selector=none", "model=ridge"],
    "of prices": ["denoiser=none", "features=returns", "feature_selector=none", "model=garch"],
    "of the denoised close": [
        "denoiser=ssa", "features=none", "feature_selector=none", "model=ridge",
    ],
}  # fmt: skip


@pytest.fixture(scope="module", params=CHAINS)
def chain(request):
    overrides = [*SMALL, *CHAINS[request.param]]
    return overrides, outcome(*overrides)


@pytest.mark.parametrize("group", STAGE_GROUPS)
def test_another_option_of_any_group_counts_or_is_named_or_refused(chain, group):
    overrides, before = chain
    setting = f"{group}={CHANGES[group]}"
    after = outcome(*overrides, setting)
    if after is not None:
        named = any(setting in text and "did nothing" in text for text in after.warnings)
        assert named == same(before, after)


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["features=[returns,text]"], "features.text did nothing: the data lacks text"),
        (["calibration.coverage=0.5"], "calibration.coverage did nothing"),
        (["target=price", "calibration.probabilities=false"], "calibration.probabilities did"),
        (["target=trend", "target.width=0.02"], "target.width did nothing"),
        (["split.test_start=2006-09-01", "split.test_fraction=0.5"], "split.test_fraction did"),
        (["backtest.top_k=3"], "backtest.top_k did nothing"),
        (["backtest.impact=1"], "without backtest.capital"),
        (["target=volatility", "backtest.cost_bps=1"], "are not traded"),
        (["window=9"], "window did nothing: RidgeClassifier reads no window"),
        (["levels=true"], "levels did nothing"),
        (["budget.epochs=5"], "budget.epochs did nothing"),
        (["seed=3"], "seed did nothing"),
        (["hydra/launcher=local"], "only a sweep reads it"),
        (["model=knn", "arm=plstm_vs_svm"], "model=knn did nothing: the arm replaces it"),
        (["test_noise=0.3", "arm=noise_010"], "test_noise did nothing: the arm sets it"),
        (["denoiser=wavelet", "model.reads=[returns]"], "denoiser=wavelet did nothing"),
        (["features=[returns,ohlcv]", "model.reads=[returns]"], "features.ohlcv did nothing"),
    ],
)
def test_a_setting_that_cannot_count_is_named_with_its_reason(cheap, overrides, named):
    run = nextbell.train(*cheap("window=1", *overrides), "bundle=false", "split.refit_every=null")
    (warning,) = [text for text in run.warnings if "did nothing" in text]
    assert named in warning


@pytest.mark.parametrize(
    ("part", "counts"),
    [
        ("schedule={_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:0.02}", False),
        ("optimizer={_target_:torch.optim.Adam,lr:0.02}", False),
        ("schedule={_target_:torch.optim.lr_scheduler.ExponentialLR,gamma:0.5}", True),
    ],
)
def test_a_learning_rate_is_named_where_a_schedule_or_an_optimizer_has_its_own(cheap, part, counts):
    network = cheap("model=mlp", "window=1", f"++model.trainer.{part}", "split.refit_every=null")
    slow, fast = (nextbell.train(*network, f"model.trainer.lr={lr}") for lr in (0.001, 0.1))
    assert slow.predictions.equals(fast.predictions) != counts
    assert ("model.trainer.lr" in fast.idle) != counts


def test_settings_that_count_are_not_named(cheap):
    stages = "denoiser=wavelet", "features=ta40", "feature_selector=pca", "model.flatten=true"
    run = nextbell.train(*cheap(*stages), "bundle=false")
    assert run.idle == {}


@pytest.mark.parametrize("typed", ["+windw=5", "++windw=5", "+modle.estimator.alpha=1"])
def test_a_key_that_nothing_reads_is_refused(typed):
    with pytest.raises(UserError, match=r"would do nothing.*Did you mean (window|model)\?"):
        compose([typed])


def test_a_denoiser_that_gives_the_model_nothing_is_named():
    class Centred(nextbell.TrailingFilter):
        window = 9

        def filter(self, windows):
            return pd.DataFrame(windows.T).rolling(5, center=True).mean().to_numpy().T

    prices = simulate(pd.bdate_range("2015-01-05", periods=400), 0)
    stages = {"features": [nextbell.Returns()], "denoiser": Centred()}
    run = nextbell.run(prices, nextbell.Forecaster(nextbell.Price(), Ridge(), **stages))
    assert list(run.idle) == ["denoiser"]


def test_a_search_whose_trials_all_tie_says_so(cheap):
    search = "tuner=grid", "tuner.space={window:[5,10]}", "window=20", "bundle=false"
    assert "All trials tied, so window" in " ".join(nextbell.train(*cheap(*search)).warnings)
