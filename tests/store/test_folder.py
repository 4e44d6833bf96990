import errno
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.runs.store import bundle, records
from nextbell.runs.store.folder import COMMITTED, reading, replacing, require_free

LOG, WATCHERS = "forecast_log.csv", []


def audit(event, arguments):
    opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
    if WATCHERS and (opens_to_write or changes):
        watcher = WATCHERS.pop()  # What it writes itself is not watched.
        try:
            watcher(arguments[0], bool(opens_to_write and arguments[2] & os.O_TRUNC))
        finally:
            WATCHERS.append(watcher)


sys.addaudithook(audit)


@contextmanager
def before_each_write(watcher):
    """Calls `watcher(path, truncates)` before every change to the file system."""
    WATCHERS.append(watcher)
    try:
        yield
    finally:
        WATCHERS.clear()


def run_files(folder):
    """The content of each file but the hidden ones of nextbell's own, and those of the log."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in files.items()
        if name.parts[0] == ".hydra"
        or not name.parts[0].startswith((".", "forecast_log", "track_record"))
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def put(folder, files, stale="*"):
    with replacing(folder, stale) as staged:
        write(staged, files)


@pytest.fixture
def commands(nextbell, cheap, tmp_path, monkeypatch):
    """Each command's arguments, and the folder, which holds an earlier run with a log."""

    def page(result, path, record=None):  # Drawing the figures would take most of the time.
        Path(path).write_text(f"Made by nextbell: {result.scores.verdict}")

    monkeypatch.setattr("nextbell.api.pages.write_run_page", page)
    bars = simulate(pd.bdate_range("2005-01-03", periods=380), seed=0).rename_axis("date")
    bars[:330].to_csv("early.csv")
    bars.to_csv("later.csv")
    data = ["dataset=csv", "dataset.path=early.csv", "split.refit_every=40", "hydra.run.dir=run"]
    assert nextbell("train", *cheap(*data))[0] == 0
    assert nextbell("predict", "run", "--prices", "early.csv")[0] == 0
    forecasts = pd.read_csv("run/predictions.csv")
    forecasts.to_csv("forecasts.csv", index=False)
    forecasts.assign(probability=0.6, y_pred=1).to_csv("constant.csv", index=False)
    (tmp_path / "run" / "notes.txt").write_text("mine")
    return {
        "train": ["train", *cheap(*data, "model=logistic")],
        "predict": ["predict", "run", "--prices", "later.csv", "--refit"],
        "score": ["score", "forecasts.csv", *data],
    }


@pytest.mark.parametrize("command", ["train", "predict", "score"])
def test_a_kill_at_any_write_leaves_the_old_run_or_the_new_one_with_its_log(
    commands, command, nextbell, tmp_path
):
    run, killed = tmp_path / "run", []
    if command == "score":  # Scores may replace only earlier scores.
        log = (run / LOG).read_bytes()
        shutil.rmtree(run)
        assert nextbell("score", "constant.csv", *commands["score"][2:])[0] == 0
        (run / LOG).write_bytes(log)
    old, logged = run_files(run), pd.read_csv(run / LOG)[["date", "probability"]]

    def keep_what_a_kill_would_leave(path, truncates):
        if isinstance(path, str) and Path(path).is_absolute() and not path.startswith(str(run)):
            return  # Such as the cache, or Python's own.
        killed.append(shutil.copytree(run, tmp_path / "killed" / str(len(killed))))
        if truncates and (path := Path(path).absolute()).is_relative_to(run):
            (killed[-1] / path.relative_to(run)).write_bytes(b"")

    with before_each_write(keep_what_a_kill_would_leave):
        assert nextbell(*commands[command])[0] == 0
    new = run_files(run)
    assert new != old
    assert any((folder / COMMITTED).exists() for folder in killed)
    half_moved = [folder for folder in killed if not (folder / "metrics.json").exists()]
    assert len(records.find(half_moved[:1] or killed[:1])[0]) == 1
    for folder in killed:
        if (folder / "metrics.json").exists() and command != "predict":
            assert run_files(folder) in (old, new)  # Even to a reader other than nextbell.
        with reading(folder):
            assert run_files(folder) in (old, new)
        pd.testing.assert_frame_equal(pd.read_csv(folder / LOG)[logged.columns][:1], logged)
    assert bundle.exists(run) == (command != "score")


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space")], ids=repr)
def test_an_error_at_any_write_leaves_one_run_whole(tmp_path, fault, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # Waiting for the disk would take the time.
    names = ["metrics.json", "bundle/bundle.json"]
    old = dict.fromkeys([*names, "paths.csv"], "old")
    new = dict.fromkeys([*names, "backtest.csv"], "new")
    outcomes, writes = [], []

    def stop(*_):
        writes.append(1)
        if len(writes) == len(outcomes) + 1:
            raise fault

    while not outcomes or len(writes) >= len(outcomes):
        run = tmp_path / str(len(outcomes))
        put(run, old)
        writes.clear()
        with suppress(KeyboardInterrupt, OSError), before_each_write(stop):
            put(run, new)
        outcomes.append({name: text.decode() for name, text in run_files(run).items()})
        assert outcomes[-1] in (old, new)
        put(run, {"metrics.json": "third"})
        assert run_files(run) == {"metrics.json": b"third"}
    assert old in outcomes
    assert outcomes[-1] == new


def test_a_failed_retrain_leaves_the_run_as_it_was(commands, nextbell, tmp_path):
    old = run_files(tmp_path / "run")
    assert ".hydra/config.yaml" in old
    assert nextbell(*commands["train"], "split.test_start=2030-01-01")[0] == 2
    assert run_files(tmp_path / "run") == old


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", ".hydra/config.yaml", "bundle"])
def test_a_file_that_nextbell_did_not_write_is_never_overwritten(tmp_path, name):
    write(tmp_path, {name: "mine"})
    with pytest.raises(UserError, match="was not written by nextbell"):
        put(tmp_path, {name.replace("bundle", "bundle/bundle.json"): "new", "run.json": "new"})
    with pytest.raises(UserError, match="was not written by nextbell"):
        require_free(tmp_path)
    assert run_files(tmp_path) == {name: b"mine"}


def test_scoring_into_the_forecasts_own_folder_keeps_them(commands, nextbell, tmp_path):
    write(tmp_path, {"res/predictions.csv": (tmp_path / "forecasts.csv").read_text()})
    before = run_files(tmp_path / "res")
    data = commands["score"][2:-1]
    assert nextbell("score", "res/predictions.csv", *data, "hydra.run.dir=res")[0] == 2
    assert run_files(tmp_path / "res") == before


def test_a_table_that_the_user_changed_is_kept_under_another_name(tmp_path):
    put(tmp_path, {"predictions.csv": "old", "pending.csv": "old"})
    write(tmp_path, {"predictions.csv": "annotated"})
    put(tmp_path, {"predictions.csv": "new"})
    assert run_files(tmp_path) == {
        "predictions.csv": b"new",
        "predictions.edited-1.csv": b"annotated",
    }


def test_a_format_1_run_is_replaced_and_the_users_files_in_it_stay(format_1):
    run = format_1("change_point")
    write(run, {"backtest.csv": "mine", "bundle/notes.txt": "mine"})
    log = (run / LOG).read_bytes()
    put(run, {"metrics.json": "new"})
    assert set(run_files(run)) == {
        "metrics.json",
        "expected.csv",
        "backtest.csv",
        "bundle/notes.txt",
    }
    assert (run / LOG).read_bytes() == log


def test_a_bundle_without_its_json_does_not_block_training(format_1, nextbell, cheap):
    run = format_1("logistic")
    (run / "bundle" / "bundle.json").unlink()
    assert nextbell("train", *cheap("report=false"), f"hydra.run.dir={run}")[0] == 0
    assert len(bundle.load(run).setup.universe) == 600
    assert not (run / "bundle" / "forecaster.skops").exists()


def test_a_folder_from_elsewhere_cannot_remove_files_outside_it(tmp_path):
    listed = '{"../mine.txt": null}'
    write(tmp_path, {"mine.txt": "mine", "run/.nextbell-written.json": listed})
    write(tmp_path, {f"run/{COMMITTED}/.nextbell-leaving.json": listed})
    with reading(tmp_path / "run"):
        put(tmp_path / "run", {"metrics.json": "new"})
    assert (tmp_path / "mine.txt").read_text() == "mine"
