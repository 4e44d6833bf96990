import shutil
import tarfile
from pathlib import Path

import pytest


def unpacked(name, tmp_path_factory):
    root = tmp_path_factory.mktemp(name)
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    return root / "runs"


@pytest.fixture(scope="session")
def format_1_runs(tmp_path_factory):
    """The folders that nextbell 0.1.0 wrote, by make_format_1.py. Not to be changed by a test."""
    runs = unpacked("format_1", tmp_path_factory)
    shutil.copytree(Path(__file__).with_name("format_1"), runs / "side_series")
    return runs


@pytest.fixture(scope="session")
def format_2_runs(tmp_path_factory):
    """The folders that nextbell 0.2.0 wrote, by make_format_2.py. Not to be changed by a test."""
    return unpacked("format_2", tmp_path_factory)


@pytest.fixture(scope="session")
def format_3_runs(tmp_path_factory):
    """The folders that nextbell 0.3.0 wrote, by make_format_3.py. Not to be changed by a test."""
    return unpacked("format_3", tmp_path_factory)


@pytest.fixture
def format_1(format_1_runs, tmp_path):
    """A copy of one of those folders, by its name."""
    return lambda name: shutil.copytree(format_1_runs / name, tmp_path / name)


@pytest.fixture
def format_2(format_2_runs, tmp_path):
    """A copy of one of those folders, by its name."""
    return lambda name: shutil.copytree(format_2_runs / name, tmp_path / name)


@pytest.fixture
def format_3(format_3_runs, tmp_path):
    """A copy of one of those folders, by its name."""
    return lambda name: shutil.copytree(format_3_runs / name, tmp_path / name)
