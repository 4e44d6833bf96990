from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("blank_figures")


def test_the_cache_is_shown_by_stage_and_cleared_without_touching_other_files(nextbell, cheap):
    Path("cache").mkdir()
    Path("cache/notes.txt").write_text("mine")
    light = "report=false", "bundle=false"
    assert nextbell("train", *cheap("denoiser=wavelet", "cache_dir=cache", *light))[0] == 0

    status, out, _ = nextbell("cache", "--cache-dir", "cache")
    assert status == 0 and "Wavelet" in out

    assert nextbell("cache", "clear", "--cache-dir", "cache")[0] == 0
    assert [one.name for one in Path("cache").iterdir()] == ["notes.txt"]
    assert "Wavelet" not in nextbell("cache", "show", "--cache-dir", "cache")[1]


def test_a_cache_that_does_not_exist_is_empty(nextbell, monkeypatch):
    monkeypatch.setenv("NEXTBELL_CACHE", "nowhere")
    status, out, _ = nextbell("cache")
    assert status == 0 and out.startswith("0.0 MB") and "nowhere" in out
    assert nextbell("cache", "clear")[0] == 0
