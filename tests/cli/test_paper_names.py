"""Each paper's method by its name, on any dataset."""

import pytest

from nextbell.core.errors import UserError
from nextbell.experiment.config.compose import compose, settle

pytestmark = pytest.mark.usefixtures("blank_figures")

ARMS = {
    "tablstm": "tablstm_vs_knn",
    "covid_ann": "covid_vs_mlp",
    "dae_lstm": "dae_no_denoiser",
    "bert_bilstm": "mixer_encoder_gru",
}


def method(*overrides):
    """All of a configuration but its data and its test span."""
    config = settle(compose(["dataset=ftse", *overrides]))
    return {key: value for key, value in config.items() if key not in ("dataset", "split")}


@pytest.mark.parametrize(("name", "ablation"), ARMS.items())
def test_a_papers_name_gives_its_experiments_method_also_under_an_arm(name, ablation):
    for arm in ("full", ablation):
        assert method(f"model={name}", f"arm={arm}") == method(f"experiment={name}", f"arm={arm}")
    assert compose([f"model={name}", "dataset=ftse"]).dataset.start == "2005-01-01"


def test_what_is_typed_beside_a_name_wins():
    config = method("model=tablstm", "feature_selector=none", "target.horizon=5")
    assert (config["feature_selector"], config["target"]["horizon"]) == ({}, 5)
    assert "StandardScaler" in config["scaler"]["method"]["_target_"]
    assert config["model"]["network"]["units"] == 128


def test_another_model_keeps_the_rest_of_an_experiment():
    ours, theirs = method("experiment=tablstm", "model=gbdt"), method("experiment=tablstm")
    assert [key for key in ours if ours[key] != theirs[key]] == ["model"]


def test_a_name_wins_over_an_experiment_and_an_arm_over_both():
    assert method("experiment=tablstm", "model=tablstm") == method("experiment=tablstm")
    both = "experiment=dae_lstm", "model=covid_ann"
    for more in (["arm=covid_vs_mlp"], ["window=3", "features=close"]):
        ours, theirs = method(*both, *more), method("model=covid_ann", *more)
        assert [key for key in ours if ours[key] != theirs[key]] == ["validation"]


def test_a_runs_first_line_names_the_stages_that_took_part(nextbell):
    small = "dataset=random_walk", "dataset.rows=500", "budget=smoke", "split=holdout"
    small = *small, "bundle=false", "report=false"
    chains = {
        "model=ridge denoiser=wavelet": "denoiser=wavelet features=ta40 scaler=standard "
        "feature_selector=cae model=ridge target=direction",
        "model=garch target=volatility": "model=garch target=volatility",
        "model=dae_lstm denoiser=none target=price": "features=close scaler=standard "
        "model=dae_lstm target=price",
    }
    for typed, chain in chains.items():
        _, out, _ = nextbell("train", *typed.split(), *small)
        assert out.splitlines()[0] == f"Chain: {chain}"


def test_one_papers_name_does_not_forecast_anothers_target():
    for experiment, name in (("tablstm", "covid_ann"), ("covid_ann", "tablstm")):
        ours = method(f"experiment={experiment}", f"model={name}")
        assert ours["target"] == method(f"model={name}")["target"]


def test_an_arm_may_name_a_whole_method(tmp_path):
    (tmp_path / "arm").mkdir()
    (tmp_path / "arm" / "rival.yaml").write_text("model: tablstm\n")
    ours = settle(
        compose(["experiment=csi300", "dataset=ftse", "denoiser=ssa", "arm=rival"], tmp_path)
    )
    theirs = method("model=tablstm")
    assert all(ours[key] == theirs[key] for key in ("denoiser", "features", "feature_selector"))


def test_a_whole_method_is_no_member_of_an_ensemble():
    with pytest.raises(UserError, match="cannot be a part of another model"):
        compose(["model=ensemble", "model@model.members.a=tablstm"])
