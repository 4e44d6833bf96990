import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from sklearn.linear_model import LogisticRegression

from nextbell import Direction, Forecaster, Ranker, Returns, run

EXAMPLES = Path(__file__).parents[2] / "examples"
OWN = "model=decay_net", "denoiser=running_median", "features=[returns,channel]"


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's copy of the example, which this process has not imported."""
    folder = shutil.copytree(EXAMPLES / "own_stages", tmp_path / "own")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)


def test_own_stages_train_and_forecast_tomorrow(nextbell, cheap, own):
    status, _, err = nextbell("train", "--config-dir", own, *cheap(*OWN), "hydra.run.dir=run")
    assert status == 0, err
    assert json.loads(Path("run/metrics.json").read_text())["lookahead"] == []
    drawn = Path("run/diagnostics.json").read_text()
    assert all(name in drawn for name in ("position", "denoised close", "Model loss by epoch"))

    trust = [f"--trust={name}" for name in ("decay_net", "running_median", "channel")]
    status, out, err = nextbell("predict", "run", "--json", *trust)
    assert status == 0, err
    assert 0 < json.loads(out)["probability"] < 1


def test_own_stages_pass_the_audit(nextbell, cheap, own):
    status, out, err = nextbell("audit", "--config-dir", own, *cheap(*OWN))
    assert status == 0, out + err


def test_editing_an_own_stage_redoes_its_jobs_and_no_others(nextbell, cheap, own):
    command = ["train", "-m", "--config-dir", "own", "hydra.sweep.dir=sweep"]
    command += cheap("denoiser=none,running_median")
    assert nextbell(*command)[0] == 0
    (path,) = Path("sweep").glob("*running_median*/predictions.csv")
    before = pd.read_csv(path)["probability"]

    source = own / "running_median.py"
    source.write_text(source.read_text().replace('"reflect"', '"wrap"'))
    rerun = subprocess.run(
        [sys.executable, "-m", "nextbell", *command], capture_output=True, text=True, check=True
    )
    (skipped,) = [line for line in rerun.stderr.splitlines() if "already done" in line]
    assert "denoiser=none" in skipped
    assert not pd.read_csv(path)["probability"].equals(before)


def test_an_own_option_with_a_built_in_name_is_refused(nextbell, own):
    (own / "model/decay_net.yaml").rename(own / "model/lstm.yaml")
    status, _, err = nextbell("train", "--config-dir", own, "model=lstm")
    assert status == 2 and "Rename it" in err


def test_the_python_example_scores_the_moves_of_its_own_table():
    made = runpy.run_path(str(EXAMPLES / "from_python.py"))
    close, table = made["prices"]["Close"], made["result"].predictions
    rose = close[table["target_date"]].to_numpy() > close[table["date"]].to_numpy()
    assert len(table) > 1000
    assert list(table["y_true"]) == list(rose)


def test_a_selector_defined_inside_a_function_works_without_the_cache():
    class Last(Ranker):
        keep = 1

        def score(self, train, valid, task):
            return np.arange(len(train.frame.names))

    forecaster = Forecaster(
        Direction(), LogisticRegression(), {"returns": Returns(lags=3)}, feature_selector=Last()
    )
    assert run(sp500.load()[:600], forecaster).fitted.inputs_.selector_.kept() == ["return_lag_2"]


NOTEBOOK = """
import numpy as np
from arch.data import sp500
from sklearn.linear_model import LogisticRegression

import nextbell

for statistic in ("mean", "max"):
    exec(f'''
class Level(nextbell.TrailingFilter):
    window = 8

    def filter(self, windows):
        return np.{statistic}(windows, axis=1, keepdims=True) + 0 * windows
''')
    forecaster = nextbell.Forecaster(nextbell.Direction(), LogisticRegression(), denoiser=Level())
    found.append(nextbell.run(sp500.load()[:600], forecaster).predictions["probability"])
"""


def test_redefining_a_stage_in_a_notebook_does_not_reuse_its_cached_results(monkeypatch):
    notebook = ModuleType("__main__")
    notebook.found = []
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(NOTEBOOK, vars(notebook))
    assert not notebook.found[0].equals(notebook.found[1])
