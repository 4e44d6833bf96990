import io
import json
import pkgutil
import sys
import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
import yaml
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import nextbell
from nextbell.core import class_names
from nextbell.data.series import SideSeries
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, conf_dir, options, settle
from nextbell.features.text import Text
from nextbell.runs.store import bundle, trust
from nextbell.runs.store.identity import Identity
from nextbell.runs.store.state import State

SERIES = {"_target_": "nextbell.data.series.SideSeries", "file": "a.csv"}
CATBOOST = {"_target_": "catboost.CatBoostClassifier", "allow_writing_files": False}
OTHER = {"_target_": "nextbell.data.world.OtherMarket", "name": "ftse"}


@pytest.fixture
def folder(cheap, tmp_path, monkeypatch):
    """A bundle's folder, with a module `stranger` that could be imported."""
    config = settle(compose(cheap()))
    setup = build_setup(config)
    tested = bundle.Tested("", False, "2006-01-02")
    made = bundle.Bundle(config, setup, setup.forecaster, tested, Identity.of(config))
    bundle.save(made.refitted(setup.universe), tmp_path)
    (tmp_path / "stranger.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "bundle"


@pytest.mark.parametrize("place", ["configuration", "state"])
def test_an_unlisted_class_is_refused_without_importing_it(folder, nextbell, place):
    if place == "state":
        path = folder / "state.npz"
        state = State.from_bytes(path.read_bytes())
        state.tree["model_"]["estimator_"]["_target_"] = "stranger.Thing"
        path.write_bytes(state.to_bytes())
    else:
        path = folder / "bundle.json"
        text = path.read_text().replace("sklearn.linear_model.RidgeClassifier", "stranger.Thing")
        path.write_text(text)
    status, out, err = nextbell("predict", folder.parent, "--trust", "strange")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "add --trust stranger." in err
    assert "stranger" not in sys.modules


@pytest.mark.parametrize(
    ("node", "word"),
    [
        ({"_target_": "builtins.print"}, "builtins"),
        ({"_target_": "builtins.print", "_partial_": True}, "builtins"),
        ({"_target_": "nextbell.core.files.write_text"}, "nextbell.core.files"),
        ({"_target_": "nextbell.core.files.Path"}, "nextbell.core.files"),
        ({"_target_": "nextbell.core.cache.pickle.loads"}, "nextbell.core.cache.pickle"),
        ({"_target_": "sklearn.pipeline.Pipeline"}, "sklearn.pipeline"),
        ({"_target_": "xgboost.core.Booster", "model_file": "a"}, "xgboost.core"),
        ({**SERIES, "_args_": ["a.csv"]}, "nextbell.data.series"),
        ({**SERIES, "url": "https://example.invalid/a.csv"}, "https://example.invalid/a.csv"),
        ({**OTHER, "ticker": "ACME"}, "ACME"),
        ({**CATBOOST, "train_dir": "elsewhere"}, "catboost"),
        ({**CATBOOST, "allow_writing_files": True}, "catboost"),
        ({"_target_": "lightgbm.LGBMClassifier", "forcedsplits_filename": "a"}, "lightgbm"),
        ({"_target_": "lightgbm.LGBMClassifier", "num_machines": 2}, "lightgbm"),
        ({"_target_": "nextbell.features.text.Text", "encoder": "some/one"}, "some/one"),
    ],
)
def test_a_setting_that_reaches_outside_needs_the_trust_that_the_message_names(node, word):
    config = {"model": {"members": [node]}}
    with pytest.raises(trust.Untrusted) as refusal:
        trust.check_config(config, [])
    assert str(refusal.value).endswith(f"add --trust {word}.")
    trust.check_config(config, [word])


def test_an_interpolation_is_refused():
    with pytest.raises(trust.Untrusted, match="interpolation"):
        trust.check_config({"seed": "${oc.env:HOME}"}, [])


@pytest.mark.parametrize(
    ("path", "value", "word"),
    [
        ("model.estimator.allow_writing_files", True, "catboost"),
        ("features.text.encoder", "some/one", "some/one"),
    ],
)
def test_tuning_cannot_set_what_the_configuration_may_not(folder, path, value, word):
    about = json.loads((folder / "bundle.json").read_text())
    about["config"]["model"]["estimator"] = CATBOOST
    about["config"]["features"]["text"] = {"_target_": "nextbell.features.text.Text"}
    search = {"_target_": "nextbell.tuning.search.Search", "space": {path: [value]}}
    for change in ({"tuned": {path: value}}, {"config": about["config"] | {"tuner": search}}):
        (folder / "bundle.json").write_text(json.dumps(about | change))
        with pytest.raises(trust.Untrusted, match=f"add --trust {word}"):
            bundle.load(folder.parent)


@pytest.mark.parametrize(
    "thing",
    [
        print,
        partial(print, "a"),
        partial(Path, a=1),
        Path,
        StandardScaler().fit,
        Pipeline([], memory="folder"),
        Text(None, encoder="some/one"),
        {1: Text(None, encoder="some/one")},
        SideSeries("a.csv", url="https://example.invalid/a.csv"),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_state_holds_no_function_and_reaches_no_further_than_a_configuration(thing):
    with pytest.raises(trust.Untrusted):
        trust.check_state(State.of({"model_": thing}), [])


def test_a_format_1_state_is_checked_too(format_1, tmp_path, monkeypatch):
    path = format_1("logistic") / "bundle" / "forecaster.skops"
    (tmp_path / "stranger.py").write_text("class LogisticRegression: ...")
    monkeypatch.syspath_prepend(tmp_path)
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"sklearn.linear_model._logistic", b"stranger")
            )
    with pytest.raises(trust.Untrusted, match="add --trust stranger"):
        bundle.load(path.parents[1])
    assert "stranger" not in sys.modules


def test_state_cannot_replace_the_parameters(folder):
    path = folder / "state.npz"
    state = State.from_bytes(path.read_bytes())
    state.tree["window"] = 99
    path.write_bytes(state.to_bytes())
    assert bundle.load(folder.parent).fitted.window == 5


def test_every_class_of_a_shipped_option_is_trusted_and_declares_what_it_reaches():
    outside = {"path", "file", "url", "encoder", "pretrained"}
    files = [path for path in conf_dir().glob("*/*.yaml") if path.parent.name != "tracker"]
    for node in class_names.nodes([yaml.safe_load(path.read_text("utf-8")) for path in files]):
        name = node.get("_target_", "")
        if name.startswith("nextbell."):
            trust.check_config({"_target_": name}, [])
            declared = {reach.parameter for reach in trust.reaches_of(name)}
            # The mixer's `encoder` is a kind of layer.
            assert outside & set(node) <= declared or name.endswith(".Mixer"), name


def test_every_class_that_a_bundle_may_name_is_found_again():
    found = pkgutil.walk_packages(nextbell.__path__, "nextbell.")
    for module in (import_module(one.name) for one in found if one.name != "nextbell.__main__"):
        for name, kind in vars(module).items():
            path = f"{module.__name__}.{name}"
            if (
                isinstance(kind, type)
                and class_names.class_path(kind) == path
                and trust._allowed(path)
            ):
                key = class_names.key_of(path)
                assert class_names.path_of(key) == path, (
                    f"{path} has moved, or shares its name. Say so in core/classes.yaml."
                )


def test_a_class_that_was_stored_under_its_path_is_found_after_a_move():
    new = {"_target_": "nextbell.denoise.kalman.Kalman"}
    assert class_names.with_paths(class_names.with_keys(new)) == new
    moved = class_names.with_paths({"_target_": "nextbell.denoise.shrinkage.Wavelet"})
    assert moved == {"_target_": "nextbell.denoise.wavelet.Wavelet"}


def test_the_shipped_feature_sets_need_no_trust():
    config = settle(compose([f"features=[{','.join(options('features'))}]"]))
    assert {"world", "factors", "cases", "text"} <= set(config["features"])
    trust.check_config(config, [])
