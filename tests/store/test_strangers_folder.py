"""Opening a run runs none of its author's code, also from inside its folder."""

import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-P", "-c", "from nextbell.cli.main import console; exit(console())"]
# Optional modules of pandas and of others, and modules that would shadow an installed one.
MODULES = ["bottleneck", "numexpr", "cudf", "lazy_loader", "pandas", "rich"]


@pytest.fixture
def sent(format_2):
    run = format_2("one_stock")
    for name in MODULES:
        (run / f"{name}.py").write_text(f"open({str(run / 'ran')!r}, 'a').write(__name__)")
    (run / "matplotlibrc").write_text("text.usetex: True\ntext.latex.preamble: \\undefined")
    return run


@pytest.mark.parametrize(
    "command",
    [
        [*COMMAND, "report", "."],
        [*COMMAND, "score", "predictions.csv", "dataset=csv", "dataset.path=later.csv"],
        [sys.executable, "-m", "nextbell", "predict", ".", "--prices", "later.csv"],
        [sys.executable, "-c", "import nextbell; nextbell.load('.').predict('later.csv')"],
    ],
    ids=["report", "score", "python -m", "notebook"],
)
def test_no_module_in_the_folder_is_run(sent, command):
    done = subprocess.run(command, cwd=sent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (sent / "ran").exists()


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
