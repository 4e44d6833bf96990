import importlib
import os
import subprocess
import sys
from dataclasses import replace
from types import ModuleType

import pandas as pd
import pytest

from nextbell.core.fingerprint import fingerprint, repeatable
from nextbell.data.universe import Universe
from nextbell.experiment.run import code_digest, data_digest

NOTEBOOK = """
import functools, logging, re
import numpy as np
import pandas as pd
import nextbell

WIDTH = 3
WEIGHTS = pd.Series([1.0, 2.0])
SETTINGS = {"kinds": {"a", "b", "c"}, "log": logging.getLogger("own"), "word": re.compile("a+")}
unrelated = 1

def inner(x):
    return x * WEIGHTS.sum()

@functools.lru_cache
def remembered():
    return 1

def smooth(x, power=1):
    return [inner(row[-WIDTH:].mean()) ** power * remembered() for row in x if "a" in {"a", "b"}]

class Level(nextbell.TrailingFilter):
    window = 8

    @property
    def kinds(self):
        return SETTINGS["kinds"]

    def filter(self, windows):
        return np.array(smooth(windows))
"""


@pytest.fixture
def cell(monkeypatch):
    """Runs a notebook's cell, and gives the fingerprint of the stage that the notebook defines."""
    notebook = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)

    def cell(code):
        exec(code, vars(notebook))
        return fingerprint(notebook.Level())

    return cell


@pytest.mark.parametrize(
    "change",
    [
        "WIDTH = 4",
        "WEIGHTS[0] = 5.0",
        "SETTINGS['kinds'].add('d')",
        "Level.window = 9",
        "def inner(x): return x",
        "@functools.lru_cache\ndef remembered(): return 2",
        "smooth.__defaults__ = (2,)",
    ],
)
def test_a_change_to_what_a_notebooks_stage_uses_changes_its_fingerprint(cell, change):
    before, after = cell(NOTEBOOK), cell(change)
    assert repeatable(before) and repeatable(after)
    assert before != after


def test_running_a_notebook_again_keeps_the_fingerprint(cell):
    assert cell(NOTEBOOK) == cell("\n\n" + NOTEBOOK) == cell("unrelated = 2")


def test_another_process_gives_the_same_fingerprint():
    script = NOTEBOOK.replace("nextbell.TrailingFilter", "")
    script += "from nextbell.core.fingerprint import fingerprint; print(fingerprint(Level()))"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    )
    assert first == second
    assert repeatable(first)


@pytest.mark.parametrize(
    "change",
    [
        "import sqlite3; WEIGHTS = sqlite3.connect(':memory:'); WEIGHTS.close()",
        "WEIGHTS = (n for n in range(3))",
        "def inner(x): return pd.read_csv('weights.csv')",
        "def inner(x): return open('weights.txt')",
    ],
)
def test_a_stage_that_reaches_outside_has_no_fingerprint(cell, change):
    cell(NOTEBOOK)
    first = cell(change)
    assert not repeatable(first)
    assert first != cell("")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A plug-in, and a package in another folder that it imports from."""
    files = {
        "stages/own_stage.py": "import mylib.maths\nclass Own:\n"
        "    def f(self):\n        import late\n        return mylib.maths.WIDTH\n",
        "stages/late.py": "",
        "stages/notes.py": "",
        "library/mylib/__init__.py": "",
        "library/mylib/maths.py": "from . import deep\nWIDTH = 1\n",
        "library/mylib/deep/__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "stages")
    monkeypatch.syspath_prepend(tmp_path / "library")
    yield importlib.import_module("own_stage")
    for name in ("own_stage", "mylib", "mylib.maths", "mylib.deep"):
        del sys.modules[name]


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("stages/own_stage.py", True),
        ("stages/late.py", True),
        ("library/mylib/__init__.py", True),
        ("library/mylib/deep/__init__.py", True),
        ("stages/notes.py", False),
    ],
)
def test_a_plug_in_stands_by_every_file_that_it_runs(project, tmp_path, edited, counts):
    before = fingerprint(project.Own())
    with (tmp_path / edited).open("a") as file:
        file.write("SCALE = 2\n")
    assert (fingerprint(project.Own()) != before) == counts


def test_an_edit_that_is_not_yet_loaded_does_not_take_the_new_codes_place(project, tmp_path):
    (tmp_path / "library/mylib/maths.py").write_text("WIDTH = 22\n")
    edited_only = fingerprint(project.Own())
    importlib.reload(project.mylib.maths)
    assert fingerprint(project.Own()) != edited_only


def test_a_universe_keeps_its_fingerprint_once_it_has_numbered_its_samples(setup_of):
    universe = setup_of().universe
    before = fingerprint(universe)
    assert universe.grid.shape == (600, 1)
    assert fingerprint(universe) == before


def test_the_data_digest_follows_the_bars_and_not_their_name(setup_of):
    market = setup_of().universe.market
    corrected = market.bars.copy()
    corrected.iloc[7, corrected.columns.get_loc("close")] += 0.01
    same, renamed, other = (
        data_digest(Universe.of(one))
        for one in (market, replace(market, name="renamed"), replace(market, bars=corrected))
    )
    assert same == renamed != other


def test_the_code_digest_follows_the_code_and_not_the_seed(setup_of, cell):
    def digest(seed, code):
        cell(code)
        setup = setup_of(f"seed={seed}", f"dataset.seed={seed}")
        setup.forecaster.denoiser = sys.modules["__main__"].Level()
        return code_digest(setup)

    assert digest(0, NOTEBOOK) == digest(1, "")
    assert digest(0, "") != digest(0, "def inner(x): return x") != digest(0, "WIDTH = 4")


@pytest.mark.filterwarnings("error")
def test_times_with_a_zone_are_told_apart_without_a_warning():
    times = pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo")
    assert fingerprint(times) != fingerprint(times + pd.Timedelta("1s"))
