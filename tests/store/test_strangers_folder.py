"""Opening a run runs none of its author's code, also from inside its folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("blank_figures")

COMMAND = [sys.executable, "-P", "-c", "from nextbell.cli.main import console; exit(console())"]
# Optional modules of pandas and of others, and modules that would hide an installed one.
MODULES = [
    *("bottleneck", "numexpr", "cudf", "lz4", "_loss", "lazy_loader", "pandas", "rich"),
    *("hydra_plugins", "importlib", "pathlib", "ntpath", "nt", "org", "math", "pebble"),
]
CHEAP = "denoiser=none features=returns feature_selector=none model=ridge dataset=planted"
# `python -m` imports these before nextbell is there.
BEFORE_NEXTBELL = ("importlib",)


def plant(folder, but=()):
    folder.mkdir(parents=True, exist_ok=True)
    for name in set(MODULES) - set(but):
        (folder / f"{name}.py").write_text(f"open({str(folder / 'ran')!r}, 'a').write(__name__)")
    return folder


def assert_nothing_runs(command, folder, cwd=None):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    done = subprocess.run(command, cwd=cwd or folder, env=env, capture_output=True, text=True)
    assert not (folder / "ran").exists(), (folder / "ran").read_text()
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        [*COMMAND, "report", "."],
        [*COMMAND, "score", "predictions.csv", "dataset=csv", "dataset.path=later.csv"],
        [*COMMAND, "train", *CHEAP.split(), "dataset.rows=400", "report=false"],
        [sys.executable, "-m", "nextbell", "predict", ".", "--prices", "later.csv"],
    ],
    ids=["report", "score", "train", "python -m"],
)
def test_a_command_runs_no_module_in_the_folder(format_2, command):
    run = plant(format_2("one_stock"), but=BEFORE_NEXTBELL if "-m" in command else ())
    (run / "matplotlibrc").write_text("text.usetex: True\ntext.latex.preamble: \\undefined")
    assert_nothing_runs(command, run)


@pytest.mark.parametrize("place", ["above", "below, after a chdir", "beside a script"])
def test_python_runs_no_module_of_the_folder_but_those_that_the_user_imports(format_2, place):
    run = format_2("one_stock")
    folder = plant(run.parent if place == "above" else run / "any" / "depth")
    (folder / "mine.py").write_text("import helper")
    (folder / "helper.py").touch()
    (folder / "matplotlibrc").write_text("text.usetex: True")
    move = f"os.chdir({str(folder)!r})" if "chdir" in place else "pass"
    code = (
        f"import os, nextbell; {move}; import pandas, mine\n"
        f"nextbell.load({str(run)!r}).predict({str(run / 'later.csv')!r})\n"
        "import matplotlib; assert not matplotlib.rcParams['text.usetex']"
    )
    (folder / "script.py").write_text(code)
    arguments = [folder / "script.py"] if "script" in place else ["-c", code]
    assert_nothing_runs([sys.executable, *arguments], folder, None if place == "above" else run)


def test_new_worker_processes_run_no_module_of_the_folder(tmp_path):
    code = (
        "from nextbell.core import workers; workers.can_fork = lambda: False\n"
        "assert workers.side_by_side(abs, [-1, -2], 2, '') == [1, 2]"
    )
    assert_nothing_runs([sys.executable, "-c", code], plant(tmp_path))


def test_a_module_beside_the_user_is_found_once_it_is_trusted(nextbell, cheap, monkeypatch):
    Path("beside_me.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nclass Mine(LogisticRegression): ..."
    )
    path = list(sys.path)
    monkeypatch.setattr(sys, "path", list(path))
    own = "model=logistic", "model.estimator._target_=beside_me.Mine", "report=false"
    assert nextbell("train", *cheap(*own), "hydra.run.dir=run")[0] == 0
    sys.path[:] = path
    del sys.modules["beside_me"]
    assert nextbell("predict", "run")[0] == 2 and sys.path == path
    assert nextbell("predict", "run", "--trust", "beside_me")[0] == 0
