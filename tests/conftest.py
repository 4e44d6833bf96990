import gc
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hydra._internal import defaults_list
from matplotlib.figure import Figure

from nextbell.cli.main import main
from nextbell.core import progress
from nextbell.core.errors import UserError
from nextbell.core.threads import allotted
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.features.text import embed
from nextbell.models.chronos import Chronos
from nextbell.runs.report import page, pdf

# A chain that costs almost nothing, for a test to replace one part of.
CHEAP = {
    "dataset": "random_walk",
    "dataset.rows": "600",
    "denoiser": "none",
    "features": "returns",
    "feature_selector": "none",
    "model": "ridge",
    "window": "5",
    "budget": "smoke",
}
SVG = page._svg
SAVE_PDF = pdf._save


def pytest_configure(config):
    """Keeps the tests quick: no more threads than cores, and less garbage collection."""
    if workers := config.getoption("numprocesses", None):  # They inherit their share of the cores.
        os.environ["OMP_NUM_THREADS"] = str(max(1, allotted() // workers))
    gc.set_threshold(200_000, 50, 100)
    skip_unread_interpolation_maps(config)


def skip_unread_interpolation_maps(config):
    """A third of Hydra's composing goes on a table for `${...}` in each list of defaults."""
    create = defaults_list._create_interpolation_map

    def if_needed(overrides, defaults, self_added):
        if any(entry.is_interpolation() for entry in defaults):
            return create(overrides, defaults, self_added)
        return None

    patch = pytest.MonkeyPatch()
    patch.setattr(defaults_list, "_create_interpolation_map", if_needed)
    config.add_cleanup(patch.undo)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests share one cache, and never touch the user's, nor their list of data folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEXTBELL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """What stderr holds must not depend on how busy the machine is."""
    monkeypatch.setattr(progress, "FIRST_LINE", np.inf)


@pytest.fixture(scope="module")
def blank_figures():
    """For tests that read no figure. Each is still built, but an empty one is saved in its place.

    matplotlib's rendering is most of a small run's page, and of a small sweep.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_svg", lambda _: SVG(Figure()))
        patch.setattr(pdf, "_save", lambda pair: SAVE_PDF((Figure(), pair[1])))
        yield


@pytest.fixture
def real_figures(monkeypatch):
    """Undoes `blank_figures` for one test."""
    monkeypatch.setattr(page, "_svg", SVG)
    monkeypatch.setattr(pdf, "_save", SAVE_PDF)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("NEXTBELL_DATA", "data")).absolute()
    if not (folder / "prices" / "ftse.csv").exists():
        pytest.skip("needs real data: set NEXTBELL_DATA")
    return folder


@pytest.fixture(scope="session")
def cheap():
    """`overrides`, and the cheap chain's for the keys that they leave alone."""

    def cheap(*overrides):
        given = {one.partition("=")[0].lstrip("+") for one in overrides}
        given |= {"dataset.rows"} if "dataset" in given else set()
        return [*(f"{k}={v}" for k, v in CHEAP.items() if k not in given), *overrides]

    return cheap


@pytest.fixture(scope="session")
def setup_of(cheap):
    def setup_of(*overrides, config_dir=None):
        return build_setup(settle(compose(cheap(*overrides), config_dir)))

    return setup_of


@pytest.fixture
def nextbell(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def nextbell(*arguments):
        capsys.readouterr()
        status = main([str(one) for one in arguments])
        return status, *capsys.readouterr()

    return nextbell


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles LaTeX in plain articles of one and of two columns, and fails if it does not fit."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def pdflatex(body):
        for options in ("10pt", "twocolumn,12pt"):
            preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}"
            paper = f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}\n"
            (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
            command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout
            assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout

    return pdflatex


@pytest.fixture(scope="session")
def encoder():
    """The name of a small pretrained encoder, which the first use downloads."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        next(embed(["a post"], name, 16, "cpu"))
    except UserError as error:
        pytest.skip(f"needs the model {name}: {error}")
    return name


@pytest.fixture(scope="session")
def chronos():
    """The name of the smallest Chronos model, which the first use downloads."""
    model = Chronos("amazon/chronos-bolt-tiny")
    try:
        model.paths(np.array([[1.0, 2.0]]), 1)
    except UserError as error:
        pytest.skip(f"needs the model {model.pretrained}: {error}")
    return model.pretrained
