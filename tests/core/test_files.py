"""Writes that fail or are killed: what they say, and what they leave."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nextbell import UserError
from nextbell.core.cache import Cache
from nextbell.core.files import atomic, write_text
from nextbell.core.fingerprint import fingerprint
from nextbell.forecaster import feature_table
from nextbell.runs.store.tables import write_csv

KILLED = {
    "file": "with atomic(folder / 'a.csv') as scratch: scratch.write_text('half'); os._exit(1)",
    "cache": "os.replace = lambda *_: os._exit(1); Cache(folder).get('A', 'a' * 32, list)",
}


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def small_disk():
    """Calls a function while no file can grow past 1,000 bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def small_disk(function, *arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            function(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return small_disk


@pytest.mark.parametrize(
    ("write", "content"),
    [(write_text, "x" * 9000), (write_csv, pd.DataFrame({"x": range(9000)}))],
    ids=["text", "table"],
)
def test_a_failed_write_names_its_file_and_leaves_nothing(write, content, small_disk, tmp_path):
    with pytest.raises(OSError, match="too large") as raised:
        small_disk(write, tmp_path / "a.csv", content)
    assert raised.value.filename == str(tmp_path / "a.csv")
    assert files(tmp_path) == []


def test_a_full_temporary_disk_is_one_message(small_disk, monkeypatch):
    monkeypatch.setattr(feature_table, "IN_MEMORY", 10)
    assert np.isnan(feature_table.blank(1000, 7)).all()
    with pytest.raises(UserError, match="set TMPDIR"):
        small_disk(feature_table.blank, 1000, 7)


@pytest.mark.parametrize("kind", KILLED)
def test_the_next_write_removes_what_a_killed_one_left(kind, tmp_path):
    start = (
        "import os, pathlib; from nextbell.core.files import atomic\n"
        f"from nextbell.core.cache import Cache; folder = pathlib.Path({str(tmp_path)!r})\n"
    )
    subprocess.run([sys.executable, "-c", start + KILLED[kind]], check=False)
    assert any("part" in name for name in files(tmp_path))
    if kind == "file":
        write_text(tmp_path / "b.csv", "whole")
        assert files(tmp_path) == ["b.csv"]
    else:
        Cache(tmp_path).get("B", key := fingerprint(1), list)
        assert files(tmp_path) == [".size", f"{key}.pkl"]


def test_a_write_in_progress_is_left_alone(tmp_path):
    with atomic(tmp_path / "slow.csv") as scratch:
        scratch.write_text("slow")
        write_text(tmp_path / "quick.csv", "quick")
    assert files(tmp_path) == ["quick.csv", "slow.csv"]
