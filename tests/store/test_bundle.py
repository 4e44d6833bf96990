import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextbell.core.class_names import with_keys
from nextbell.core.errors import UserError
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.experiment.run import evaluate
from nextbell.runs.store import bundle, records
from nextbell.runs.store.identity import Identity
from nextbell.runs.store.state import State
from nextbell.runs.store.trust import Untrusted

NEEDS = {
    "model=arima": ["target=price"],
    "model=har": ["target=volatility"],
    "model=ranking_ensemble": ["features=[candles,styles]"],
    "feature_selector=hybrid": ["dataset.rows=300"],
}
RANKING = ("rank", "cross_stock", "ranking_following", "ranking_replaying")
CASES = [
    *(
        f"{group}={name}"
        for group in ("model", "denoiser", "feature_selector", "scaler", "target")
        for name in options(group)
        # test_records.py has the bundle of a universe, which ranks need.
        if not name.endswith(("_published", "_768", *RANKING))
    ),
    "features=ta40",
    "tuner=random",
    "row_filter=small_moves",
    "target=price model=catboost",
    "target=price model=gbdt",
    "target=change_point target.horizon=5 model=lightgbm",
]
PLUG_INS = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn


class Net(nn.Module):
    def __init__(self, n_features, n_outputs):
        super().__init__()
        self.head = nn.Linear(n_features, n_outputs)

    def forward(self, x):
        return self.head(x.mean(1))


class Centroid(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.axis_ = x[y == 1].mean(0) - x[y == 0].mean(0)
        return self

    def decision_function(self, x):
        return x @ self.axis_


class Opaque(Centroid):
    def fit(self, x, y):
        self.link_ = lambda score: np.tanh(score)
        return super().fit(x, y)

    def decision_function(self, x):
        return self.link_(super().decision_function(x))
"""


@pytest.fixture
def save_fold(cheap, tmp_path, monkeypatch):
    """Runs one fold and bundles its model. Gives the market, and a line of predictions.csv."""
    # The metrics' bootstrap would take most of the time.
    monkeypatch.setattr("nextbell.targets.base.Target.intervals", lambda *_: {})

    def save_fold(*overrides, config_dir=None):
        typed = cheap("dataset=planted", "dataset.rows=500", "split=holdout", *overrides)
        config = settle(compose([*typed, "split.test_fraction=0.1"], config_dir))
        setup = build_setup(config)
        result = evaluate(setup)
        records.save(result, tmp_path)
        past = setup.universe.known_at(setup.folds()[0].cutoff)
        tested = bundle.Tested("", False, past.dates[-1].isoformat())
        known = replace(setup, universe=past)
        fold = bundle.Bundle(config, known, result.fitted, tested, Identity.of(config))
        bundle.save(fold, tmp_path)
        return setup.universe.market, pd.read_csv(tmp_path / "predictions.csv").iloc[10]

    return save_fold


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    folder = tmp_path / "own"
    (folder / "model").mkdir(parents=True)
    (folder / "own_models.py").write_text(PLUG_INS)
    (folder / "model" / "Net.yaml").write_text("_target_: own_models.Net\n_partial_: true\n")
    for name in ("Centroid", "Opaque"):
        (folder / "model" / f"{name}.yaml").write_text(f"_target_: own_models.{name}\n")
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("own_models", None)


@pytest.fixture
def no_refit(monkeypatch):
    monkeypatch.setattr(bundle.Bundle, "refitted", lambda *_: pytest.fail("refitted"))


def assert_forecasts(loaded, market, line):
    history = market.between(0, market.dates.get_loc(line["date"]) + 1)
    said = loaded.fitted.predict(history, np.array([len(history) - 1]))
    said = said.select_dtypes("number").iloc[0]
    keys = said.index.intersection(line.index)
    assert "y_pred" in keys
    np.testing.assert_allclose(said[keys].astype(float), line[keys].astype(float), rtol=1e-6)


def edit_about(folder, **changes):
    path = folder / "bundle" / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("case", CASES)
def test_a_folds_saved_state_gives_its_forecast(save_fold, tmp_path, no_refit, case, request):
    if case == "model=chronos":
        request.getfixturevalue("chronos")
    market, line = save_fold(*case.split(), *NEEDS.get(case, []))
    assert_forecasts(bundle.load(tmp_path), market, line)
    with np.load(tmp_path / "bundle" / "state.npz", allow_pickle=False) as state:
        assert all(array.dtype != object for array in state.values())
        tree = json.loads(state["tree"].tobytes())
    stored = [tree, json.loads((tmp_path / "bundle" / "bundle.json").read_text())]
    assert with_keys(stored) == stored  # No class that has a key is stored under its path.
    files = {path.name for path in (tmp_path / "bundle").iterdir()}
    assert files == {"bundle.json", "bars.parquet", "state.npz"}


def test_a_bundle_holds_its_posts(save_fold, tmp_path, no_refit, encoder):
    days = pd.bdate_range("2005-01-03 12:00", periods=500, tz="UTC", normalize=False)
    texts = np.random.default_rng(0).choice(["Buyers are lining up", "Expect a sell-off"], 500)
    posts = tmp_path / "posts.csv"
    pd.DataFrame({"timestamp": days, "text": texts}).to_csv(posts, index=False)
    market, line = save_fold(
        "features=[returns,text]", f"features.text.posts.file={posts}", "model=mixer"
    )
    posts.unlink()
    loaded = bundle.load(tmp_path)
    assert set(loaded.setup.universe.side["posts"].records["text"]) == set(texts)
    assert_forecasts(loaded, market, line)


@pytest.mark.parametrize("name", ["Net", "Centroid"])
def test_a_plug_in_loads_only_with_trust(save_fold, plug_ins, tmp_path, no_refit, name):
    market, line = save_fold(f"model={name}", config_dir=plug_ins)
    del sys.modules["own_models"]
    with pytest.raises(Untrusted, match="--trust own_models"):
        bundle.load(tmp_path)
    assert "own_models" not in sys.modules
    assert_forecasts(bundle.load(tmp_path, ["own_models"]), market, line)


def test_state_that_cannot_be_saved_is_refitted(save_fold, plug_ins, tmp_path, capsys):
    market, line = save_fold("model=Opaque", config_dir=plug_ins)
    assert "cannot be saved" in capsys.readouterr().err
    assert_forecasts(bundle.load(tmp_path, ["own_models"]), market, line)
    assert "Refitting" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["cut short", "older scikit-learn", "other forecast"])
def test_state_that_no_longer_reads_is_refitted_with_a_notice(
    save_fold, tmp_path, capsys, monkeypatch, fault
):
    market, line = save_fold()
    state = tmp_path / "bundle" / "state.npz"
    if fault == "cut short":
        state.write_bytes(state.read_bytes()[:500])
    elif fault == "older scikit-learn":
        monkeypatch.setattr("sklearn.base.__version__", "99.0")
    else:
        edit_about(tmp_path, libraries={"numpy": "1.0"}, last_outputs=[[0.999]])
    for refits in (1, 0):
        assert_forecasts(bundle.load(tmp_path), market, line)
        assert capsys.readouterr().err.count("Refitting from the bundle's data") == refits


def test_a_class_that_has_moved_is_found_by_its_key(save_fold, tmp_path, no_refit):
    market, line = save_fold()
    about = tmp_path / "bundle" / "bundle.json"
    moved = about.read_text().replace("nextbell:forecaster/Scaler", "nextbell:elsewhere/Scaler")
    assert moved != about.read_text()
    about.write_text(moved)
    assert_forecasts(bundle.load(tmp_path), market, line)


def test_a_parameter_that_was_added_since_takes_its_default(save_fold, tmp_path, no_refit):
    market, line = save_fold()
    path = tmp_path / "bundle" / "state.npz"
    state = State.from_bytes(path.read_bytes())
    config = json.loads((tmp_path / "bundle" / "bundle.json").read_text())["config"]
    del state.tree["model_"]["flatten"], config["model"]["flatten"]
    del config["test_noise"], config["row_filter"]
    path.write_bytes(state.to_bytes())
    edit_about(tmp_path, config=config)
    assert_forecasts(bundle.load(tmp_path), market, line)


def test_a_regression_and_the_boosters_need_neither_torch_nor_skops(save_fold, tmp_path):
    for model in ("xgboost", "catboost", "logistic", "lightgbm"):
        market, line = save_fold(f"model={model}")
        assert not State.from_bytes((tmp_path / "bundle" / "state.npz").read_bytes()).foreign
        assert_forecasts(bundle.load(tmp_path), market, line)
    script = (
        "import sys, pathlib; from nextbell.runs.store import bundle; "
        "run = pathlib.Path(sys.argv[1]); "
        "bundle.save(bundle.load(run), run); print({'torch', 'skops'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("set()\n", "")


def test_other_versions_that_give_the_same_forecast_need_no_refit(save_fold, tmp_path, no_refit):
    market, line = save_fold()
    edit_about(tmp_path, libraries={"numpy": "1.0"})
    assert_forecasts(bundle.load(tmp_path), market, line)


def test_a_bundle_from_a_gpu_refits_without_one(save_fold, tmp_path):
    save_fold("model=mlp", "device=cpu")
    about = tmp_path / "bundle" / "bundle.json"
    about.write_text(about.read_text().replace('"device": "cpu"', '"device": "cuda:7"'))
    (tmp_path / "bundle" / "state.npz").unlink()
    assert bundle.load(tmp_path).fitted.model_.trainer.device == "auto"


def test_a_bundle_that_cannot_be_read_gives_one_message(save_fold, tmp_path):
    with pytest.raises(UserError, match="holds no bundle"):
        bundle.load(tmp_path)
    save_fold()
    faults = [{"config": {}}, {"tuned": 3}, {"market": None}, {"tested": []}]
    whole = (tmp_path / "bundle" / "bundle.json").read_text()
    for fault in faults:
        edit_about(tmp_path, **fault)
        with pytest.raises(UserError, match="is damaged"):
            bundle.load(tmp_path)
        (tmp_path / "bundle" / "bundle.json").write_text(whole)
    (tmp_path / "bundle" / "bars.parquet").write_text("")
    with pytest.raises(UserError, match="is damaged"):
        bundle.load(tmp_path)
    edit_about(tmp_path, format=records.FORMAT + 1)
    with pytest.raises(UserError, match=", from a newer nextbell"):
        bundle.load(tmp_path)


def test_a_sweep_makes_again_only_a_bundle_that_is_missing(nextbell, cheap, tmp_path, monkeypatch):
    monkeypatch.setattr("nextbell.runs.report.sweep_page.write_sweep", lambda *_: None)
    sweep = ["train", "-m", *cheap("seed=0,1"), "hydra.sweep.dir=sweep", "bundle=true"]
    assert nextbell(*sweep)[0] == 0
    first, _ = sorted(tmp_path.glob("sweep/*/bundle"))
    shutil.rmtree(first)
    status, _, err = nextbell(*sweep)
    assert (status, err.count("already done")) == (0, 1)
    assert len(bundle.load(first.parent).setup.universe) == 600
