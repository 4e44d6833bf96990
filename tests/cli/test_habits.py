"""What Hydra's users type by habit, what repeats a run, and the tables for reviewers."""

import shlex
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from nextbell.forecaster.chain import Forecaster

pytestmark = pytest.mark.usefixtures("blank_figures")

NETWORK = """from torch import nn

from own_sizes import UNITS


class Own(nn.Module):
    def __init__(self, n_features, n_outputs):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(n_features, UNITS), nn.Linear(UNITS, n_outputs))

    def forward(self, x):
        return self.layers(x[:, -1])
"""
OPTION = "defaults: [/parts/network@_here_, _self_]\nnetwork: {_target_: own_network.Own}\n"


def test_a_part_of_the_configuration_and_hydras_info(nextbell):
    status, out, _ = nextbell("train", "--cfg", "job", "-p", "model.network", "model=gru")
    assert status == 0 and out.startswith("# @package model.network") and "cell: gru" in out
    assert nextbell("train", "--cfg", "job", "-p", "window")[1] == "20\n"
    assert "no such key" in nextbell("train", "--cfg", "job", "-p", "modle")[2]
    info = [sys.executable, "-m", "nextbell", "train", "model=gru", "--info", "defaults"]
    assert "model/gru" in subprocess.run(info, capture_output=True, text=True, check=True).stdout


def test_a_users_options_are_in_the_help_and_are_completed(nextbell, tmp_path, monkeypatch, capsys):
    (tmp_path / "conf" / "model").mkdir(parents=True)
    (tmp_path / "conf" / "model" / "lstm_own.yaml").write_text("defaults: [lstm]\n")
    with pytest.raises(SystemExit):
        nextbell("train", "--config-dir", "conf", "--help")
    assert "xgboost, lstm_own" in capsys.readouterr().out
    asked = shlex.split(
        shlex.split(nextbell("train", "-sc", "install=bash")[1])[-2].removesuffix("; true")
    )[1:]
    for line, offer in (
        ("-cd conf model=lstm_o", "lstm_own"),
        ("model=gru model.network.ce", "model.network.cell="),
    ):
        monkeypatch.setenv("COMP_LINE", f"nextbell train {line}")
        assert nextbell(*asked)[1].split() == [offer]


def test_a_primary_configuration_is_laid_over_the_built_in_one(nextbell, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "config.yaml").write_text(
        "defaults:\n  - override model: gru\nwindow: 7\n"
    )
    out = nextbell("train", "--config-path", "mine", "--cfg", "job", "seed=3")[1]
    assert "window: 7" in out and "cell: gru" in out and "seed: 3" in out
    assert "does not exist" in nextbell("train", "--config-name", "other")[2]


def test_a_sweep_and_a_run_repeat_elsewhere_from_what_they_stored(nextbell, cheap, tmp_path):
    def command(folder, line, *more):
        words = [sys.executable, "-P", "-m", *shlex.split(line), *more, f"cache_dir={folder}/cache"]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)

    home, moved = tmp_path / "home", tmp_path / "moved"
    (home / "conf" / "model").mkdir(parents=True)
    (home / "conf" / "model" / "own.yaml").write_text(OPTION)
    (home / "own_network.py").write_text(NETWORK)
    (home / "own_sizes.py").write_text("UNITS = 3\n")
    sweep = cheap("model=own,ridge", "seed=0,1")
    with chdir(home):
        assert nextbell("train", "-m", "-cd", "conf", *sweep, "hydra.sweep.dir=first")[0] == 0
    shutil.move(home / "first", moved)
    shutil.rmtree(home)

    command(
        moved, (moved / "source" / "command.txt").read_text(), f"hydra.sweep.dir={tmp_path}/again"
    )
    assert (tmp_path / "again" / "table.md").read_text() == (moved / "table.md").read_text()
    (job,) = moved.glob("*model=own*seed=1*")
    command(
        tmp_path,
        f"nextbell train --config-path {job}/.hydra --config-name config",
        "hydra.run.dir=one",
    )
    assert (tmp_path / "one" / "predictions.csv").read_text() == (
        job / "predictions.csv"
    ).read_text()
    assert "own on" in (tmp_path / "one" / "report.html").read_text()


def test_portfolios_share_one_fit_and_are_told_apart(nextbell, cheap, tmp_path, monkeypatch):
    fits, fit = [], Forecaster.fit
    monkeypatch.setattr(Forecaster, "fit", lambda *given: fits.append(1) or fit(*given))
    planted = "dataset=planted_universe", "dataset.stocks=20", "target=rank", "split=holdout"
    grid = "portfolio=simple,optimized", "backtest.cost_bps=0,20"
    status, out, _ = nextbell("train", "-m", *cheap(*planted, *grid), "hydra.sweep.dir=s")
    board = pd.read_csv(tmp_path / "s" / "leaderboard.csv").set_index(
        ["portfolio", "backtest.cost_bps"]
    )
    assert status == 0 and len(fits) == 1
    assert "differ only in how they trade" in out and "probability of backtest overfitting" in out
    assert board.loc[("simple", 0), "net_return"] > board.loc[("simple", 20), "net_return"] + 10
    net = pd.read_csv(next(tmp_path.glob("s/backtest.cost_bps=20*/backtest.csv")))["top_k"]
    sharpe = net.mean() / net.std() * np.sqrt(261)
    assert board.loc[("simple", 20), "sharpe"] == pytest.approx(sharpe, rel=0.01)
    assert board["deflated_sharpe"].between(0, 1).all() and (board["parameters"] == 6).all()
    assert nextbell("report", "s", "--metrics", "sharpe,turnover,parameters,train_seconds")[0] == 0
    assert "Turnover (a year)" in (tmp_path / "s" / "table.tex").read_text()


def test_validation_chooses_without_the_test_and_scores_are_split_by_period(
    nextbell, cheap, tmp_path
):
    grid = cheap("dataset=planted", "dataset.lag=3", "features.returns.lags=1,5", "model=logistic")
    out = nextbell("train", "-m", *grid, "hydra.sweep.dir=s")[1]
    assert "would have chosen features.returns.lags=5" in out
    (job,) = tmp_path.glob("s/*lags=5*")
    table = pd.read_csv(job / "predictions.csv", parse_dates=["date"])
    right = table["y_true"] == table["y_pred"]
    flags = pd.read_csv(job / "regimes.csv").set_index("date").loc[table["date"].astype(str)]
    for by, periods in (
        ("year", table["date"].dt.year),
        ("regime", flags["wild"].map({1: "wild", 0: "calm"})),
    ):
        assert nextbell("report", "s", "--by", by)[0] == 0
        ours = pd.read_csv(tmp_path / "s" / f"by_{by}.csv").set_index(["label", by])["accuracy"]
        wanted = right.groupby(periods.to_numpy()).mean()
        np.testing.assert_allclose(ours["features.returns.lags=5"][wanted.index], wanted)


def test_a_pipe_that_is_closed_early_is_no_error(tmp_path):
    command = [sys.executable, "-u", "-m", "nextbell", "cache"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_terminal_gives_the_verdicts_figures_once(nextbell):
    _, out, _ = nextbell("train", "experiment=minimal", "dataset.start=2017-01-01", "report=false")
    assert (out.count("hardest"), out.count("95% interval")) == (1, 1)
