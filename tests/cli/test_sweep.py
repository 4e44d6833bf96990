import json
from pathlib import Path

import pandas as pd
import pytest

from nextbell.api.job import Job
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, options, settle

pytestmark = pytest.mark.usefixtures("blank_figures")

TIMES = ["train_seconds", "total_seconds"]


@pytest.fixture
def sweep(nextbell, cheap):
    def sweep(*overrides, into="sweep"):
        return nextbell(
            "train", "-m", *cheap(*overrides), *[f"hydra.sweep.dir={into}"] * bool(into)
        )

    return sweep


def write_prices(name, seed=0):
    simulate(pd.bdate_range("2015-01-05", periods=500), seed).to_csv(name)


def stamps(folder="sweep"):
    return {f.parent.name: f.stat().st_mtime_ns for f in Path(folder).glob("*/predictions.csv")}


def predictions(folder):
    return {f.parent.name: f.read_text() for f in Path(folder).glob("*/predictions.csv")}


def board(folder="sweep"):
    return pd.read_csv(Path(folder, "leaderboard.csv")).drop(columns=TIMES)


def test_a_failed_job_is_recorded_and_is_all_that_a_rerun_does(sweep):
    write_prices("b.csv")
    command = "dataset=csv", "dataset.path=a.csv,b.csv"
    status, _, err = sweep(*command)
    (record,) = Path("sweep").glob("*/status.json")
    assert status == 1
    assert json.loads(record.read_text())["state"] == "failed"
    cause = json.loads(record.read_text())["error"]
    assert "a.csv" in cause and cause in err and "Traceback" not in err
    assert "1 job did not finish" in Path("sweep/report.html").read_text()
    assert list(board()["dataset"]) == ["b"]

    before = stamps()
    write_prices("a.csv", seed=1)
    status, _, err = sweep(*command)
    assert (status, err.count("already done")) == (0, 1)
    assert before.items() < stamps().items()
    assert not record.exists()
    assert list(board()["dataset"]) == ["a", "b"]


def test_an_unforeseen_error_keeps_its_traceback_in_the_jobs_folder(sweep):
    # A valid solver, which scikit-learn refuses only once it fits.
    status, _, err = sweep("+model.estimator.solver=auto,lbfgs")
    (saved,) = Path("sweep").glob("*/traceback.txt")
    assert status == 1
    assert "lbfgs" in saved.read_text() and "Traceback" not in err
    assert len(board()) == 1


def test_a_job_is_redone_when_its_data_changes(sweep):
    write_prices("a.csv")
    sweep("dataset=csv", "dataset.path=a.csv")
    before = predictions("sweep")
    write_prices("a.csv", seed=1)
    _, _, err = sweep("dataset=csv", "dataset.path=a.csv")
    assert "already done" not in err
    assert predictions("sweep").keys() == before.keys() and predictions("sweep") != before


def test_a_job_is_redone_when_another_configuration_lands_in_its_folder(sweep):
    fixed = "hydra.sweep.subdir=job"
    sweep("model.estimator.alpha=1", fixed)
    before = predictions("sweep")
    _, _, err = sweep("model.estimator.alpha=10000", fixed)
    assert "already done" not in err and predictions("sweep") != before


def test_a_sweep_stopped_half_way_resumes_to_the_same_leaderboard(sweep):
    command = "features.returns.lags=1,3", "seed=0,1"
    sweep(*command)
    whole = board()
    kept, half_written, *_ = sorted(Path("sweep").glob("*/metrics.json"))
    half_written.unlink()
    stopped = {"folder": kept.parent.name, "overrides": {}, "state": "stopped"}
    kept.with_name("status.json").write_text(json.dumps(stopped))
    Path("sweep/leaderboard.csv").unlink()

    status, _, err = sweep(*command)
    assert (status, err.count("already done")) == (0, 3)
    assert list(whole["seeds"]) == [2, 2]
    pd.testing.assert_frame_equal(board(), whole)


def test_two_workers_give_the_same_predictions_as_one(sweep):
    command = "model=ridge,lstm", "seed=0,1", "target=price", "bundle=false"
    sweep(*command, into="one")
    status, *_ = sweep(*command, "hydra/launcher=local", "hydra.launcher.n_jobs=2", into=None)
    (two,) = Path("multirun_outputs").iterdir()
    assert (status, len(predictions(two)), len(board(two))) == (0, 4, 2)
    assert predictions(two) == predictions("one")
    assert sweep(*command, into=two)[2].count("already done") == 4


def test_submitit_runs_the_jobs_and_records_a_failure(sweep):
    pytest.importorskip("submitit")
    write_prices("b.csv")
    command = "dataset=csv", "dataset.path=a.csv,b.csv"
    sweep(*command, into="here")
    status, _, err = sweep(*command, "hydra/launcher=submitit_local", into="away")
    assert status == 1 and "FAILED" in err and "a.csv" in err
    assert len(predictions("away")) == 1 and predictions("away") == predictions("here")


DYING = """
import os
from sklearn.linear_model import RidgeClassifier

def Ridge(alpha):
    return os._exit(9) if alpha == 2 else RidgeClassifier(alpha)
"""


def test_a_worker_that_dies_fails_only_its_own_job(sweep):
    Path("dying.py").write_text(DYING)
    grid = "model.estimator._target_=dying.Ridge", "model.estimator.alpha=1,2,3,4"
    status, _, err = sweep(*grid, "hydra/launcher=local", "hydra.launcher.n_jobs=2")
    (record,) = Path("sweep").glob("*/status.json")
    assert status == 1 and "worker process died" in err
    assert json.loads(record.read_text())["overrides"]["model.estimator.alpha"] == "2"
    assert sorted(board()["model.estimator.alpha"]) == [1, 3, 4]
    assert "1 job did not finish" in Path("sweep/report.html").read_text()


WATCH = """
from pathlib import Path
from hydra.experimental.callback import Callback

class Watch(Callback):
    def on_job_end(self, config, job_return, **_):
        Path(f"{config.model.estimator.alpha}.{job_return.status.name}").touch()
"""


@pytest.mark.parametrize(("launcher", "alphas"), [("basic", [-1]), ("local", [-1, 2])])
def test_hydras_callbacks_are_told_which_jobs_failed(launcher, alphas, sweep):
    Path("dying.py").write_text(DYING)
    Path("watching.py").write_text(WATCH)
    grid = "model.estimator._target_=dying.Ridge", f"model.estimator.alpha=1,{str(alphas)[1:-1]}"
    sweep(*grid, f"hydra/launcher={launcher}", "+hydra.callbacks.watch._target_=watching.Watch")
    assert sorted(int(path.stem) for path in Path().glob("*.FAILED")) == alphas
    assert [path.stem for path in Path().glob("*.COMPLETED")] == ["1"]


def test_a_numbered_job_keeps_its_folder_when_others_are_done(sweep):
    sweep("seed=0", "hydra.sweep.subdir=${hydra.job.num}")
    assert sweep("seed=0,1", "hydra.sweep.subdir=${hydra.job.num}")[2].count("already done") == 1
    assert sorted(stamps()) == ["0", "1"]


def test_a_finished_sweep_is_rerun_without_launching_a_job(sweep, monkeypatch):
    simulate(pd.bdate_range("2015-01-05", periods=500), 0).assign(unused=range(500)).to_csv("a.csv")
    command = "dataset=csv", "dataset.path=a.csv", "seed=0,1"
    assert sweep(*command)[0] == 0
    monkeypatch.setattr(Job, "ensure", lambda *_: pytest.fail("a job was launched"))
    status, _, err = sweep(*command)
    assert (status, err.count("already done")) == (0, 2)


@pytest.mark.parametrize("change", ["option", "variable", "file"])
def test_a_job_is_done_again_when_what_it_was_made_from_changes(change, sweep, monkeypatch):
    option = Path("own/features/lagged.yaml")
    option.parent.mkdir(parents=True)
    text = "r: {_target_: nextbell.features.prices.Returns, lags: '${oc.decode:${oc.env:LAGS}}'}"
    if change != "variable":
        text = "r: {_target_: nextbell.features.prices.Returns, lags: 2}"
    option.write_text(text)
    monkeypatch.setenv("LAGS", "2")
    command = "features=lagged", "--config-dir=own"
    assert sweep(*command)[0] == 0
    before = predictions("sweep")
    monkeypatch.setenv("LAGS", "3")
    if change == "option":
        option.write_text(text.replace("2", "3"))
    if change == "file":
        next(Path("sweep").glob("*/predictions.csv")).unlink()
    status, _, err = sweep(*command)
    assert status == 0 and "already done" not in err
    assert (predictions("sweep") == before) == (change == "file")


def test_a_job_follows_the_environment_variable_that_names_its_data(sweep, monkeypatch):
    for seed, name in enumerate(["a.csv", "b.csv"]):
        write_prices(name, seed)
        monkeypatch.setenv("PRICES", name)
        status, _, err = sweep("dataset=csv", "dataset.path=${oc.env:PRICES}")
        assert status == 0 and "already done" not in err


def test_resuming_never_deletes_a_bundle(sweep, nextbell):
    write_prices("a.csv")
    command = "dataset=csv", "dataset.path=a.csv"
    sweep(*command, "bundle=true")
    (bars,) = Path("sweep").glob("*/bundle/bars.parquet")
    before = bars.read_bytes()
    assert "already done" in sweep(*command)[2] and bars.read_bytes() == before
    write_prices("a.csv", seed=1)
    assert "already done" not in sweep(*command)[2]
    assert pd.read_parquet(bars)["close"].iloc[-1] == pytest.approx(
        pd.read_csv("a.csv")["close"].iloc[-1]
    )


def test_ctrl_c_in_a_sweep_says_how_to_go_on_and_the_finished_job_is_kept(sweep, monkeypatch):
    run = Job.run

    def stop_at_the_second(job, *given):
        if job.config["seed"] == 1:
            raise KeyboardInterrupt
        return run(job, *given)

    with monkeypatch.context() as patch:
        patch.setattr(Job, "run", stop_at_the_second)
        status, _, err = sweep("seed=0,1")
    assert status == 130 and f"hydra.sweep.dir={Path.cwd() / 'sweep'}" in err
    assert sweep("seed=0,1")[2].count("already done") == 1


def test_a_misspelt_option_is_refused_before_any_job(sweep):
    status, _, err = sweep("model=ridge,rigde")
    assert status == 2 and "model=rigde is not known" in err
    assert not stamps()


def test_the_slurm_launcher_asks_for_one_core_a_job():
    pytest.importorskip("submitit")
    launcher = compose(["hydra/launcher=slurm"]).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher") and launcher.cpus_per_task == 1


def test_the_full_arm_is_the_reference_of_its_grid(sweep):
    assert sweep("arm=glob([full,noise_0*])")[0] == 0
    table = board().set_index("arm")
    assert sorted(table.index) == ["full", "noise_010", "noise_025", "noise_050"]
    assert list(table.index[table["reference"]]) == ["full"]


def test_seeds_of_a_shuffled_split_are_scored_on_all_their_rows(sweep):
    sweep("lookahead=[shuffle]", "seed=0,1")
    rows = {len(pd.read_csv(f)) for f in Path("sweep").glob("*/predictions.csv")}
    assert set(board()["n_test"]) == rows


@pytest.mark.parametrize(
    ("prefix", "experiment"),
    [
        ("plstm", "plstm_tal"),
        ("noise", "plstm_tal"),
        ("tablstm", "tablstm"),
        ("covid", "covid_ann"),
        ("dae", "dae_lstm"),
        ("mixer", "bert_bilstm"),
    ],
)
def test_each_arm_of_a_grid_is_a_different_configuration(prefix, experiment):
    arms = ["full", *(name for name in options("arm") if name.startswith(prefix))]
    configs = [settle(compose([f"experiment={experiment}", f"arm={arm}"])) for arm in arms]
    distinct = {json.dumps(one | {"reference": None}, sort_keys=True) for one in configs}
    assert len(distinct) == len(arms) > 1
