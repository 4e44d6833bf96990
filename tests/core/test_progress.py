import re

import pytest

import nextbell as nb
from nextbell.core import progress
from nextbell.core.progress import track
from nextbell.core.workers import side_by_side


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE", 0)
    monkeypatch.setattr(progress, "NEXT_LINE", 0)


def test_the_time_left_is_that_of_the_outermost_loop_that_has_moved(monkeypatch, capsys):
    clock = [1.0]
    monkeypatch.setattr(progress, "monotonic", lambda: clock[0])
    monkeypatch.setattr(progress, "FIRST_LINE", 10)
    for _ in track(range(3), "Folds"):
        for epoch in track(range(100), "Epochs", at_least=lambda: 4):
            for _ in track(range(5), "Batches"):
                clock[0] += 12
            if epoch == 3:
                break
    lines = capsys.readouterr().err.splitlines()
    # A batch takes 12 seconds, and a line comes every minute.
    assert lines[0] == "Folds 0/3, Epochs 0/4, Batches 1/5: at least 48 s left"
    assert lines[2] == "Folds 0/3, Epochs 2/4, Batches 1/5: at least 2 min left"
    assert lines[4] == "Folds 1/3, Epochs 0/4, Batches 1/5: about 8 min left"
    assert len(lines) == 12


def test_only_the_parent_shows_progress(at_once, capfd):
    side_by_side(lambda _: list(track(range(3), "Steps")), [0, 1], 2, "Folds")
    shown = capfd.readouterr().err
    assert "Folds 2/2" in shown
    assert "Steps" not in shown


@pytest.mark.parametrize(("model", "counted"), [("mlp", "Batches"), ("lightgbm", "Trees")])
def test_a_fit_shows_its_progress_before_it_ends(model, counted, at_once, cheap, capsys):
    pytest.importorskip("lightgbm")
    nb.train(*cheap(f"model={model}", "workers=1", "split=holdout", "bundle=false"))
    assert re.search(rf"{counted} 1/\d+: at least \d+ \w+ left", capsys.readouterr().err)
