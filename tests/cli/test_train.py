import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextbell.api.job import Job
from nextbell.data.datasets.simulation import simulate
from nextbell.numerics.training.trainer import Trainer

TRAIN = Path(__file__).parents[2] / "train.py"


def test_the_main_job_writes_its_folder_and_repeats_for_a_seed(nextbell):
    status, out, _ = nextbell("train", "budget=smoke", "split=holdout", "hydra.run.dir=a")
    assert status == 0
    assert "No skill shown" in out
    metrics = json.loads(Path("a/metrics.json").read_text())
    keys = {"model", "baselines", "n_test", "p_value", "skill", "verdict", "lookahead", "seconds"}
    assert keys | {"format"} <= set(metrics)
    table = pd.read_csv("a/predictions.csv")
    assert list(table) == [
        "date",
        "target_date",
        "fold",
        "y_true",
        "y_pred",
        "probability",
        "score",
    ]
    assert metrics["model"]["accuracy"] == pytest.approx((table.y_true == table.y_pred).mean())
    assert Path("a/report.html").exists()
    assert Path("a/bundle").is_dir()

    again = "train", "budget=smoke", "split=holdout", "report=false", "bundle=false"
    nextbell(*again, "hydra.run.dir=b", "cache_dir=empty")
    nextbell(*again, "hydra.run.dir=c", "seed=1")
    a, b, c = (Path(name, "predictions.csv").read_bytes() for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=lsmt", "model=lsmt is not known. Use one of: arima"),
        ("windwo=5", "windwo is not a key"),
        ("model.network.unit=5", "model.network.unit is not a key"),
        ("model=har", "HAR forecasts variances"),
        ("lookahead=[future]", "lookahead=future is not known"),
        ("dataset=csv", "dataset.path needs a value"),
        ("dataset=csv dataset.path=absent.csv", "absent.csv"),
        ("dataset=csv dataset.path=short.csv", "Too few rows"),
        ("dataset=csv dataset.path=flat.csv", "is constant at 5"),
        ("dataset=csv dataset.path=rising.csv", "has the same label"),
        ("split.test_start=2030-01-01", "outside the data"),
        ("window=0", "window=0 must be"),
        ("target.horizon=soon", "target.horizon"),
        ("model.trainer.lr=fast", "lr"),
        ("model.trainer.optimizer=adm", "optimizer=adm is not known"),
        ("model.network.activation=tahn", "Unknown activation 'tahn'"),
        ("model.network.units=-3", "units"),
        ("model=logistic model.estimator.C=-1", "'C' parameter"),
        ("model=logistic denoiser=none ++model.reads=[ta72]", "The model has no inputs"),
        ("model=ranking_ensemble denoiser=none feature_selector=none", "features=[...]"),
        ("device=tpu", "device=tpu is not available"),
    ],
)
def test_a_mistake_gets_one_message_before_any_training(overrides, message, nextbell, monkeypatch):
    bars = simulate(pd.bdate_range("2010-01-04", periods=900), 0)
    bars[:100].to_csv("short.csv")
    pd.Series(5, bars.index, name="close").to_csv("flat.csv")
    pd.Series(np.arange(1, 901), bars.index, name="close").to_csv("rising.csv")
    monkeypatch.setattr(Trainer, "_batches", lambda *_: pytest.fail("it trained"))
    status, out, err = nextbell("train", *overrides.split())
    assert (status, out) == (2, "")
    assert len(err.strip().splitlines()) == 1
    assert message in err


def test_help_and_a_config_mistake_do_not_import_torch(tmp_path):
    mistakes = ["model=lsmt"], ["model=har"], ["dataset=csv", "dataset.path=absent.csv"]
    for arguments in (["--help"], *mistakes):
        command = [sys.executable, "-X", "importtime", TRAIN, *arguments]
        imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
        assert "| nextbell.cli.main" in imports
        assert " torch" not in imports


def test_every_output_of_a_run_with_look_ahead_says_so_first(nextbell, cheap):
    _, out, _ = nextbell("train", *cheap("lookahead=[same_day]"), "hydra.run.dir=run")
    assert out.startswith("LOOK-AHEAD (same_day)")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["model"]["accuracy"] > 0.9
    assert not metrics["skill"]
    for path in [*Path("run").glob("*.csv"), *Path("run").glob("[!.]*.json")]:
        assert "lookahead" in path.read_text()[:16], path
    assert not Path("run/bundle").exists()


@pytest.mark.parametrize("freq", ["5min", "W-FRI", "D"])
def test_bars_of_any_frequency_count_horizons_in_bars(freq, nextbell, cheap):
    dates = pd.date_range("2015-01-02", periods=700, freq=freq)
    simulate(dates, 0)["close"].to_csv("closes.csv")
    data = cheap("dataset=csv", "dataset.path=closes.csv", "target.horizon=3")
    assert nextbell("train", *data, "report=false", "hydra.run.dir=run")[0] == 0
    table = pd.read_csv("run/predictions.csv", parse_dates=["date", "target_date"])
    assert set(table["target_date"] - table["date"]) == {dates[3] - dates[0]}


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_failed_or_stopped_command_leaves_the_old_run_as_it_was(nextbell, cheap, monkeypatch):
    command = "train", *cheap(), "report=false", "hydra.run.dir=run"
    assert nextbell(*command)[0] == 0
    before = files_of("run")
    assert "- model=ridge" in Path("run/.hydra/overrides.yaml").read_text()

    assert nextbell(*command, "split.test_start=2100-01-01")[0] == 2
    assert files_of("run") == before

    def press_ctrl_c(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Job, "run", press_ctrl_c)
    status, _, err = nextbell(*command, "seed=1")
    assert status == 130 and "Nothing was saved" in err and "is as it was" in err
    assert files_of("run") == before
    _, _, err = nextbell("train", *cheap())
    assert err == "Stopped. Nothing was saved.\n" and not Path("outputs").exists()


def test_score_does_not_overwrite_the_file_that_it_judges(nextbell):
    Path("res").mkdir()
    dates = pd.bdate_range("2010-01-04", periods=200)
    pd.DataFrame({"date": dates, "y_pred": 1}).to_csv("res/predictions.csv", index=False)
    before = files_of("res")
    status, _, err = nextbell(
        "score", "res/predictions.csv", "dataset=planted", "hydra.run.dir=res"
    )
    assert status == 2 and "would overwrite" in err
    assert files_of("res") == before


def test_a_small_run_warns_first_and_needs_neither_utf_8_nor_a_heavy_library(tmp_path, cheap):
    simulate(pd.bdate_range("2010-01-04", periods=600), 0).to_csv(tmp_path / "삼성전자.csv")
    overrides = cheap("dataset=csv", "dataset.path=삼성전자.csv", "model=logistic", "workers=1")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", TRAIN, *overrides, "hydra.run.dir=run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.split("\n\n")[1].startswith("Warning: budget=smoke")
    assert "budget=smoke: every stage" in (tmp_path / "run/report.html").read_text("utf-8")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sklearn" in imported and not imported & {"torch", "optuna", "numba"}


def test_cfg_shows_the_configuration_and_resolve_fills_in_references(nextbell):
    assert "seed: ${seed}" in nextbell("train", "seed=7", "--cfg", "job")[1]
    assert "    seed: 7" in nextbell("train", "seed=7", "--cfg", "job", "--resolve")[1]
    assert nextbell("train", "--cfg", "hydra")[1].startswith("hydra:")


def test_the_terminal_explains_each_metric_that_it_shows(nextbell, cheap):
    _, out, _ = nextbell("train", *cheap("target=price"))
    assert "MAPE (%): The mean error, as a percentage of the true value. Lower is better." in out
    assert "RMSE (the forecast's unit): " in out and "must be beaten in" not in out


def test_a_target_with_two_losses_says_that_both_are_tested(nextbell, cheap):
    target = "target=change_point", "target.horizon=10", "split=origins"
    _, out, _ = nextbell("train", *cheap(*target), "hydra.run.dir=run")
    sentence = "A rule must be beaten in date error and in path error"
    assert sentence in out and sentence in Path("run/report.html").read_text("utf-8")
