"""The name that forecasts are logged under changes with whatever changes them, and only then."""

import json
import sys

import pytest

from nextbell.experiment.config.compose import compose, settle
from nextbell.runs.live.track_record import track_record
from nextbell.runs.store import bundle
from nextbell.runs.store.identity import Identity

FORMULAS = "features=formulas", "features.formulas.expressions.path=$close"
UNIVERSE = "dataset=universe", "dataset.path=stocks.csv"


@pytest.fixture
def name(cheap):
    return lambda *overrides: Identity.of(settle(compose(cheap(*overrides)))).model


@pytest.mark.parametrize(
    ("common", "change"),
    [
        ((), "refit_on_validation=false"),
        ((), "test_noise=0.1"),
        ((), "split=sliding"),
        ((), "split.refit_every=20"),
        (UNIVERSE, "dataset.start=2020-01-01"),
        (UNIVERSE, "dataset.tickers=[A,B]"),
        (UNIVERSE, "dataset.adjusted=true"),
        ((*UNIVERSE, "dataset.members=a.csv"), "dataset.members=b.csv"),
        (("features=[returns,ohlcv]",), "features=[ohlcv,returns]"),
        (FORMULAS, "features.formulas.expressions.path=$open"),
    ],
)
def test_a_setting_that_changes_the_forecasts_changes_the_name(name, common, change):
    others = [line for line in common if line.partition("=")[0] != change.partition("=")[0]]
    assert name(*common) != name(*others, change)


def test_newer_data_other_folders_and_other_trading_keep_the_name(name):
    here = name(*UNIVERSE, "dataset.members=a/members.csv", "tuner=random")
    moved = "dataset=universe", "dataset.path=b/stocks.csv", "dataset.members=b/members.csv"
    others = "dataset.end=2030-01-01", "workers=2", "tuner.workers=2", "backtest.cost_bps=9"
    assert name(*moved, "tuner=random", *others, "report=false", "device=cpu") == here


def test_editing_ones_own_code_changes_the_name(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    names = []
    for shrinkage in (1, 2, 2):
        (tmp_path / "edited_model.py").write_text(f"SHRINKAGE = {shrinkage}")
        names.append(name("model.estimator._target_=edited_model.Mine"))
    assert names[0] != names[1] == names[2]


def test_a_run_of_release_0_3_keeps_its_name_and_its_track_record(format_3_runs):
    folders = [path.parent for path in format_3_runs.rglob("track_record.json")]
    assert folders
    for folder in folders:
        logged = json.loads((folder / "track_record.json").read_text())["run"]["model"]
        assert bundle.load(folder, keep_refit=False).identity.model == logged
        assert track_record(folder) is not None
