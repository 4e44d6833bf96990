"""Every command checks its folder before it works, and overwrites no file of the user's."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import nextbell as nb
from nextbell.data.datasets.simulation import simulate
from nextbell.runs.store.folder import WRITTEN, replacing

pytestmark = pytest.mark.usefixtures("blank_figures")

TUNED = "tuner=grid", "tuner.space={window:[1,2]}"
SEARCH = "-m", "hydra/sweeper=optuna", "window=1,2"
RUN_DIR, SWEEP_DIR = "hydra.run.dir=out", "hydra.sweep.dir=out"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def no_work(monkeypatch):
    def work(*_, **__):
        pytest.fail("The command began its work.")

    for name in ("api.runs.evaluate", "api.screening.screen", "tuning.problem.Problem.run"):
        monkeypatch.setattr(f"nextbell.{name}", work)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["train", RUN_DIR, *TUNED], "best.yaml"),
        (["train", RUN_DIR, *TUNED], "trials.csv"),
        (["factors", RUN_DIR], "report.html"),
        (["factors", RUN_DIR], "factors.csv"),
        (["score", "forecasts.csv", RUN_DIR], "report.html"),
        *(
            (["train", "-m", "window=1,2", SWEEP_DIR], name)
            for name in ("report.html", "table.tex", "multirun.yaml", "source/command.txt")
        ),
        *(
            (["train", *SEARCH, SWEEP_DIR], name)
            for name in ("best.yaml", "multirun.yaml", "source/command.txt", "best/trials.csv")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value[:3]),
)
def test_a_users_file_stops_a_command_before_it_works(command, name, nextbell, cheap, no_work):
    put(Path("out", name))
    overrides = [word for word in command if "=" in word]
    status, _, err = nextbell(*(word for word in command if "=" not in word), *cheap(*overrides))
    assert status == 2 and f"{Path('out', name)} was not written by nextbell" in err
    assert contents("out") == {Path("out", name): b"mine"}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["report", "one_stock"], "report.html"),
        (["report", "one_stock", "--by", "year"], "by_year.csv"),
        (["report", "one_stock", "price"], "leaderboard.csv"),
        (["reproduce", "plstm_tal"], "summary.csv"),
    ],
)
def test_a_report_leaves_a_users_file_alone(arguments, name, nextbell, format_3, no_work):
    format_3("one_stock")
    format_3("price")
    put(Path("out", name))
    status, _, err = nextbell(*arguments, "--out", "out")
    assert status == 2 and "was not written by nextbell" in err and "--out" in err
    assert contents("out") == {Path("out", name): b"mine"}


def test_save_leaves_a_users_file_alone(format_3, tmp_path):
    run = nb.load(format_3("one_stock"))
    put(tmp_path / "out" / "report.html")
    for result in (run, nb.compare(run)):
        with pytest.raises(nb.UserError, match="was not written by nextbell"):
            result.save(tmp_path / "out")
    assert list(contents(tmp_path / "out").values()) == [b"mine"]


@pytest.mark.parametrize(("command", "name"), [("factors", "factors.csv"), ("train", "paths.csv")])
def test_a_command_does_not_replace_its_own_input(command, name, nextbell, cheap, no_work):
    with replacing(Path("out")) as staged:
        put(staged / name, "an earlier result")
    simulate(pd.bdate_range("2015-01-05", periods=400), 0).to_csv(f"out/{name}")
    status, _, err = nextbell(command, *cheap("dataset=csv", f"dataset.path=out/{name}"), RUN_DIR)
    assert status == 2 and "This command reads" in err


def test_a_run_and_a_sweep_do_not_share_a_folder(nextbell, cheap, format_3, no_work):
    format_3("one_stock")
    with replacing(Path("out")) as staged:
        put(staged / "multirun.yaml")
    assert "is a sweep's folder" in nextbell("train", *cheap(), RUN_DIR)[2]
    for sweep in (SEARCH, ("-m", "window=1,2")):
        err = nextbell("train", sweep[0], *cheap(*sweep[1:]), "hydra.sweep.dir=one_stock")[2]
        assert "is a run's folder" in err


def test_a_report_replaces_its_own_files_and_keeps_one_that_was_edited(nextbell, format_3):
    runs = format_3("one_stock"), format_3("hybrid")
    assert nextbell("report", *runs, "--out", "out")[0] == 0
    shutil.copytree("out", "unlisted", ignore=shutil.ignore_patterns(WRITTEN))  # As in 0.3.0.
    put("out/table.tex", "with my caption")
    for out in ("out", "unlisted"):
        assert nextbell("report", *runs, "--out", out)[0] == 0
    edited = Path().rglob("*.edited-*")
    assert {path: path.read_text() for path in edited} == {
        Path("out/table.edited-1.tex"): "with my caption"
    }


def test_orders_that_nextbell_has_not_listed_are_kept(tmp_path):
    put(tmp_path / "today.csv", "ticker,side,shares,filled\n")
    for _ in range(2):
        with replacing(tmp_path, stale="") as staged:
            put(staged / "today.csv", "ticker,side,shares,price\n")
    assert [path.read_text() for path in tmp_path.glob("*.edited-*")] == [
        "ticker,side,shares,filled\n"
    ]
