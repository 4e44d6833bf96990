import re
import time

import pytest

import nextbell as nb
from nextbell.core import progress
from nextbell.core.progress import track
from nextbell.core.workers import can_fork, side_by_side


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE", 0)
    monkeypatch.setattr(progress, "NEXT_LINE", 0)


def test_the_time_left_is_known_after_the_first_batch(monkeypatch, capsys):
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
    # 60 batches of 12 seconds are 12 minutes, and a line comes every minute.
    assert lines[0] == "Folds 0/3, Epochs 0/4, Batches 1/5: at least 12 min left"
    assert lines[-1] == "Folds 2/3, Epochs 3/4, Batches 1/5: about 48 s left"
    assert len(lines) == 12


@pytest.mark.skipif(not can_fork(), reason="only forks share their estimates")
def test_a_worker_tells_its_parent_the_time_left(at_once, capsys):
    def work(_):
        for step in track(range(36_000), "Steps"):
            time.sleep(0.1)
            if step == 12:
                return

    side_by_side(work, [0, 1], 2, "Folds")
    assert re.search(r"Folds 0/2: at least [\d.]+ (min|h) left", capsys.readouterr().err)


@pytest.mark.parametrize(("model", "counted"), [("mlp", "Batches"), ("lightgbm", "Trees")])
def test_a_fit_shows_its_progress_before_it_ends(model, counted, at_once, cheap, capsys):
    pytest.importorskip("lightgbm")
    nb.train(*cheap(f"model={model}", "workers=1", "split=holdout", "bundle=false"))
    assert re.search(rf"{counted} 1/\d+: at least \d+ \w+ left", capsys.readouterr().err)
