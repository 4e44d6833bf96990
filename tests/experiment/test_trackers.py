import json
from pathlib import Path

import pytest

from nextbell.experiment.trackers import media_keys


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    wandb = pytest.importorskip("wandb")
    yield
    wandb.teardown()


def records(path):
    """W&B's log is a 7-byte header, then LevelDB's log format in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, payload = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        payload, at = payload + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield Record.FromString(payload)
            payload = b""


def values(items):
    return {one.key or ".".join(one.nested_key): json.loads(one.value_json) for one in items}


def test_each_job_is_one_run_of_its_sweeps_group_however_often_the_sweep_is_resumed(
    nextbell, cheap
):
    command = "train", "-m", *cheap("model=lstm", "target=price"), "hydra.sweep.dir=study"
    assert nextbell(*command, "seed=0")[0] == 0
    assert not list(Path("study").rglob("wandb"))
    for _ in range(2):
        status, _, err = nextbell(*command, "seed=0,1", "tracker=wandb")
        assert status == 0, err

    seeds = []
    for job in Path("study").glob("*/metrics.json"):
        (log,) = job.parent.glob("wandb/offline-run-*/*.wandb")
        found = list(records(log))
        run = next(one.run for one in found if one.HasField("run"))
        history = [values(one.history.item) for one in found if one.HasField("history")]
        summary = values(item for one in found for item in one.summary.update)
        seeds.append(values(run.config.update)["seed"])
        assert run.run_group == "study"
        curve = [one for one in history if "Model loss by epoch/training loss" in one]
        assert [one["epoch"] for one in curve] == [1, 2]
        assert summary["mape"] == json.loads(job.read_text())["model"]["mape"]
        assert list(log.parent.rglob("Forecast against outcome*.png"))
    assert sorted(seeds) == [0, 1]


def test_a_tuned_run_logs_the_values_that_it_chose_and_its_trials(nextbell, cheap):
    space = "tuner.space={window:[1,2],denoiser:[wavelet],model.alpha:[7.0]}"
    chain = cheap("tuner=grid", space, "tracker=wandb", "report=false", "bundle=false")
    assert nextbell("train", *chain, "hydra.run.dir=run")[0] == 0
    found = list(records(*Path("run").glob("wandb/offline-run-*/*.wandb")))
    config = values(next(one.run for one in found if one.HasField("run")).config.update)
    assert config["window"] == config["tuned"]["window"] < 3
    assert config["model"]["estimator"]["alpha"] == 7
    assert config["options"]["denoiser"] == "wavelet" and config["denoiser"]["wavelet"] == "db4"
    history = [values(one.history.item) for one in found if one.HasField("history")]
    assert sorted(one["trials/window"] for one in history if "trial" in one) == [1, 2]
    assert list(Path("run").rglob("trials*.table.json"))


def test_an_unknown_mode_is_refused_before_training(nextbell, cheap):
    status, _, err = nextbell("train", *cheap("tracker=wandb", "tracker.mode=of"))
    assert status == 2 and "offline, online" in err
    assert not list(Path().rglob("metrics.json"))


def test_figures_get_distinct_keys_that_windows_takes_as_file_names():
    titles = ["Backtest: equity", "Backtest? equity", 'a/b "c" <d>|*.', "x" * 90, "x" * 91]
    names = [key.removeprefix("figures/") for key in media_keys(titles)]
    assert len(set(names)) == len(titles) and names[0] == "Backtest equity"
    assert not any(set(name) & set('<>:"/\\|?*') or len(name) > 45 for name in names)
