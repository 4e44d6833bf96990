"""Which value wins, and that a sweep's table has the rows that were asked for."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.experiment.config.compose import compose, conf_dir, settle

pytestmark = pytest.mark.usefixtures("blank_figures")

SMOOTHER = """
from nextbell import TrailingFilter

class Smoother(TrailingFilter):
    window = 8

    def filter(self, windows):
        return windows - {weight} * (windows - windows.mean(axis=1, keepdims=True))
"""


@pytest.fixture
def own(tmp_path):
    """Writes a file into the user's own folder of options, and gives that folder."""

    def own(name, text):
        path = tmp_path / "myconf" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return tmp_path / "myconf"

    return own


def sweep(nextbell, *overrides):
    small = "split.refit_every=null", "window=1", "hydra.sweep.dir=study"
    status, out, err = nextbell("train", "-m", *overrides, *small)
    assert status == 0, err
    return pd.read_csv("study/leaderboard.csv").fillna({"warnings": ""}), out


def test_arms_replace_the_model_of_the_command_line(nextbell, cheap):
    arms = "arm=full,plstm_vs_random_forest,plstm_vs_svm"
    table, out = sweep(nextbell, *cheap("model=logistic", "model.estimator.max_iter=500", arms))
    assert sorted(table["arm"]) == ["full", "plstm_vs_random_forest", "plstm_vs_svm"]
    assert table["log_loss"].is_unique
    assert "did nothing" not in out


def test_a_typed_key_applies_to_the_jobs_that_have_it(nextbell, cheap):
    typed = ["model=ridge,knn", "model.estimator.alpha=1,1000", "model.estimator.n_neighbors=9"]
    table, _ = sweep(nextbell, *cheap(*typed))
    assert sorted(table["label"]) == [
        "model=knn",
        "model=ridge model.estimator.alpha=1",
        "model=ridge model.estimator.alpha=1000",
    ]
    (knn,) = Path("study").glob("*model=knn*/.hydra/config.yaml")
    assert "n_neighbors: 9" in knn.read_text()


def test_an_added_key_applies_to_the_jobs_that_have_its_table(nextbell, cheap):
    table, _ = sweep(nextbell, *cheap("model=logistic,garch", "+model.estimator.tol=0.01"))
    assert sorted(table["model"]) == ["garch", "logistic"]


def test_a_key_that_no_job_has_is_refused_before_any_starts(nextbell, cheap):
    status, _, err = nextbell("train", "-m", *cheap("model=ridge,knn", "model.estimator.alhpa=1"))
    assert status == 2
    assert "model=ridge or model=knn. Did you mean model.estimator.alpha?" in err
    assert not Path("multirun_outputs").exists()


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        (
            ["features=none", "denoiser=wavelet", "feature_selector=none,pca,lasso"],
            "no feature set",
        ),
        (["decomposition=ssa,vmd"], "no chosen option reads it"),
        (["arm=full,plstm_no_denoiser"], "They are one configuration"),
        (["model=ridge,knn", "arm=plstm_vs_svm"], "the arm replaces it"),
        (["model.most_values=1000000,2000000"], "model.most_values made no difference"),
    ],
)
def test_equal_rows_are_all_kept_and_the_table_says_why(nextbell, cheap, typed, why):
    table, out = sweep(nextbell, *cheap(*typed))
    assert len(table) == " ".join(typed).count(",") + 1
    assert all("gave the same forecasts" in text and why in text for text in table["warnings"])
    assert why in out and why in Path("study/table.md").read_text().replace("\\", "")
    assert "a tie" not in out


def test_an_arm_wins_over_a_tuners_space(cheap):
    space = "tuner.space={denoiser:[wavelet,ssa],model.estimator.alpha:[1,10]}"
    config = settle(compose(cheap("tuner=grid", space, "arm=plstm_no_denoiser")))
    assert not config["denoiser"]
    assert config["tuner"]["space"] == {"model.estimator.alpha": [1, 10]}
    rival = settle(compose(cheap("tuner=grid", space, "arm=plstm_vs_svm")))
    assert "space" not in rival["tuner"]


def test_a_typed_key_wins_over_the_space_that_a_model_brings():
    config = settle(compose(["model=lstm", "tuner=random", "model.network.units=7"]))
    assert set(config["model"]["space"]) == {"model.network.dropout", "model.trainer.lr"}


@pytest.mark.parametrize("header", ["# @package _global_\n", ""])
def test_dotted_keys_and_plain_choices_count_in_an_experiment(own, header):
    text = "features: returns\nmodel: lstm\nfeatures.returns.lags: 1\nmodel.trainer: {lr: 0.5}\n"
    config = settle(compose(["experiment=mine"], own("experiment/mine.yaml", header + text)))
    assert config["features"]["returns"]["lags"] == 1
    assert (config["model"]["network"]["cell"], config["model"]["trainer"]["lr"]) == ("lstm", 0.5)


def test_dotted_keys_count_in_an_option_and_stay_whole_where_they_are_names(own):
    own("model/mine.yaml", "defaults: [lstm, _self_]\nnetwork.units: 3\n")
    text = "defaults: [csv, _self_]\npath: a.csv\ncolumns: {Adj.Close: close}\n"
    config = settle(compose(["model=mine", "dataset=mine"], own("dataset/mine.yaml", text)))
    assert config["model"]["network"]["units"] == 3
    assert config["dataset"]["columns"] == {"Adj.Close": "close"}


def test_a_misspelt_key_of_an_experiment_is_refused_and_one_that_is_read_is_not(own):
    with pytest.raises(UserError, match="windw would do nothing"):
        compose(["experiment=mine"], own("experiment/mine.yaml", "windw: 5\n"))
    folder = own("experiment/mine.yaml", "bars: 5\nwindow: ${bars}\n")
    assert settle(compose(["experiment=mine", "bars=9"], folder))["window"] == 9


def test_an_experiments_keys_go_with_the_option_that_is_replaced(own):
    text = "dataset: planted\nmodel: lstm\ndataset.rows: 900\nmodel.network.units: 3\n"
    folder = own("experiment/mine.yaml", text)
    config = settle(compose(["experiment=mine", "dataset=ftse", "arm=plstm_vs_svm"], folder))
    assert "rows" not in config["dataset"] and "network" not in config["model"]
    config = settle(compose(["experiment=mine", "model=gru"], folder))
    assert config["model"]["network"]["units"] == 3
    assert (
        "rows" not in compose(["experiment=mine", "dataset=ftse", "~dataset.rows"], folder).dataset
    )


def test_an_arm_keeps_the_rest_of_a_method_whose_model_it_replaces(own):
    defaults = "defaults:\n  - /model/lstm@model\n  - override /denoiser: ssa\n"
    own("model/whole.yaml", f"# @package _global_\n{defaults}window: 7\n")
    folder = own("arm/rival.yaml", "model: knn\n")
    cfg = compose(["model=whole", "arm=rival"], folder)
    assert (cfg.window, cfg.hydra.runtime.choices.denoiser) == (7, "ssa")
    assert "network" not in cfg.model and "Ssa" in cfg.denoiser._target_


@pytest.mark.parametrize("edited", ["edited_smoother.py", "denoiser/mine.yaml"])
def test_rows_of_an_old_and_a_new_version_are_marked(nextbell, cheap, own, edited, monkeypatch):
    monkeypatch.syspath_prepend(own("edited_smoother.py", SMOOTHER.format(weight=0.5)))
    option = "_target_: edited_smoother.Smoother\n"
    command = ["--config-dir", own("denoiser/mine.yaml", option)]
    table, _ = sweep(nextbell, *command, *cheap("denoiser=mine,none", "model=ridge,knn"))
    assert not table["label"].str.contains("code").any()
    own(edited, SMOOTHER.format(weight=0.25) if ".py" in edited else f"{option}about: new\n")
    table, out = sweep(nextbell, *command, *cheap("denoiser=mine", "model=ridge"))
    tags = table.set_index(["denoiser", "model"])["label"].str.partition(" (code")[2]
    assert tags["mine"].is_unique and all(tags["mine"]) and not any(tags["none"])
    assert f"different versions of {edited.removesuffix('.py')}" in out


@pytest.mark.parametrize("whose", ["built-in", "user's"])
def test_an_option_that_is_edited_within_a_process_is_read_again(whose, tmp_path, monkeypatch):
    folder = tmp_path / "conf"
    config_dir = folder
    if whose == "built-in":
        shutil.copytree(conf_dir(), folder)
        monkeypatch.setattr("nextbell.experiment.config.compose.conf_dir", lambda: folder)
        config_dir = None
    option = folder / "experiment" / "edited.yaml"
    option.parent.mkdir(parents=True, exist_ok=True)
    for window in (7, 9):
        option.write_text(f"window: {window}\n")
        assert compose(["experiment=edited"], config_dir).window == window
