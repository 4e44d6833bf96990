import shutil
from pathlib import Path

import pandas as pd
import pytest

from nextbell.cli.main import main

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(scope="module")
def made(tmp_path_factory, cheap):
    folder = tmp_path_factory.mktemp("made")
    sweeps = {"a": ["model=ridge,logistic"], "b": ["model=knn", "lookahead=[],[same_day]"]}
    for name, overrides in sweeps.items():
        assert main(["train", "-m", *cheap(*overrides), f"hydra.sweep.dir={folder / name}"]) == 0
    return folder


@pytest.fixture(autouse=True)
def sweeps(made, tmp_path):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("real_figures")
def test_several_sweeps_give_one_leaderboard_and_every_output_starts_with_the_mark(nextbell):
    status, out, _ = nextbell("report", "a", "b", "--out", "both", "--reference", "model=ridge")
    table = pd.read_csv("both/leaderboard.csv", keep_default_na=False)
    honest = table[table["lookahead"] == ""].set_index("model")
    assert status == 0
    assert sorted(honest.index) == ["knn", "logistic", "ridge"]
    assert list(honest.index[honest["reference"]]) == ["ridge"]

    assert list(table.iloc[:, 0]) == ["", "", "", "same_day"]
    assert out.startswith("LOOK-AHEAD")
    assert "LOOK-AHEAD" in Path("both/leaderboard.tex").read_text().splitlines()[0]
    assert "LOOK-AHEAD" in Path("both/report.html").read_text().split("</h1>")[1].split("</p>")[0]
    figures = {file.name: file.read_bytes()[:4] for file in Path("both/figures").iterdir()}
    assert figures["panel01-random_walk-roc-curve.pdf"] == b"%PDF"
    assert figures["panel02-lookahead-random_walk-roc-curve.pdf"] == b"%PDF"


def test_a_run_given_twice_counts_once(nextbell):
    shutil.copytree("a", "copy")
    nextbell("report", "a", "copy", "--out", "both")
    assert list(pd.read_csv("both/leaderboard.csv")["seeds"]) == [1, 1]


def test_a_partial_sweep_is_reported_as_far_as_it_got(nextbell):
    (job,) = Path("a").glob("*logistic*")
    (job / "status.json").write_text('{"folder": "x", "overrides": {}, "state": "stopped"}')
    status, _, err = nextbell("report", "a")
    assert status == 0 and "STOPPED x" in err
    assert list(pd.read_csv("a/leaderboard.csv")["label"]) == ["ridge"]


def test_one_job_gets_its_own_page(nextbell):
    (job,) = Path("a").glob("*logistic*")
    assert not (job / "report.html").exists()
    assert nextbell("report", job)[0] == 0
    assert "<h1>logistic on random_walk</h1>" in (job / "report.html").read_text()


def test_forecasts_from_another_tool_stand_in_the_leaderboard_marked(nextbell):
    (theirs,) = Path("a").glob("*logistic*/predictions.csv")
    pd.read_csv(theirs)[["date", "probability"]].to_csv("theirs.csv", index=False)
    data = "dataset=random_walk", "dataset.rows=600"
    assert nextbell("score", "theirs.csv", *data, "hydra.run.dir=scored")[0] == 0
    _, out, _ = nextbell("report", "a", "scored", "--out", "both")
    table = pd.read_csv("both/leaderboard.csv").set_index("model")
    assert out.startswith("Not checked for look-ahead")
    assert list(table.index[~table["checked"]]) == ["theirs.csv"]
    assert table.loc["theirs.csv", "roc_auc"] == table.loc["logistic", "roc_auc"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "is not a folder"),
        (["a/figures"], "There is no run"),
        (["a", "--reference", "ridge"], "KEY=VALUE"),
        (["a", "--names", "Ridge"], "NAME=TEXT"),
        (["a", "--metrics", "auc"], "no metric auc. They have accuracy"),
        (["a", "--label", "a}b"], "may hold only"),
    ],
)
def test_a_mistake_gets_one_message(nextbell, arguments, message):
    status, _, err = nextbell("report", *arguments)
    assert status == 2 and message in err


def test_a_leaderboard_never_replaces_a_runs_page(nextbell):
    (job,) = Path("a").glob("*logistic*")
    assert nextbell("report", "b", "--out", job)[0] == 2
    assert not (job / "report.html").exists()


def test_the_smoke_budget_is_named_first_in_every_output(nextbell):
    _, out, _ = nextbell("report", "a")
    assert "smoke" in out.splitlines()[0]
    for name in ("leaderboard.tex", "table.md"):
        assert "smoke" in Path("a", name).read_text(encoding="utf-8").splitlines()[0]
    assert "smoke" in Path("a/table.tex").read_text().split("Out-of-sample")[0]
    assert "smoke" in Path("a/report.html").read_text().split("<body>")[1].split("<table>")[0]
    for name in ("leaderboard.csv", "table.csv"):
        assert pd.read_csv(Path("a", name))["warnings"].str.contains("smoke").all()


def test_the_tables_options_reach_its_three_files(nextbell):
    names = "--names", "ridge=Ours", "logistic=Logit", "logisitc=Typo"
    _, _, err = nextbell("report", "a", "--metrics", "mcc,brier", *names, "--label", "tab:main")
    table = pd.read_csv("a/table.csv").set_index(["metric", "model"])["random_walk, 1 bar"]
    board = pd.read_csv("a/leaderboard.csv").set_index("model")
    assert list(table.index[:2]) == [("MCC", "Ours"), ("MCC", "Logit")]
    assert table["Brier score", "Logit"] == board.loc["logistic", "brier"]
    assert r"\label{tab:main}" in Path("a/table.tex").read_text()
    assert "| Ours<sup>a" in Path("a/table.md").read_text(encoding="utf-8")
    assert "called logisitc." in err


@pytest.mark.usefixtures("real_figures")
def test_a_runs_figures_are_saved_as_pdf_without_type_3_fonts(nextbell):
    assert nextbell("report", "b", "--pdf")[0] == 0
    figures = list(Path("b/figures").glob("run*/confusion-matrix.pdf"))
    assert len(figures) == 2
    assert all(b"/FontFile2" in f.read_bytes() and b"/Type3" not in f.read_bytes() for f in figures)


def test_a_sweeps_report_is_drawn_again_only_when_a_run_or_one_of_its_files_has_changed(
    nextbell, cheap
):
    def sweep(models):
        status, out, _ = nextbell("train", "-m", *cheap(f"model={models}"), "hydra.sweep.dir=a")
        assert status == 0
        return out

    page = Path("a/report.html")
    written = page.stat().st_mtime_ns
    assert "baseline: majority" in sweep("ridge,logistic")
    assert page.stat().st_mtime_ns == written

    Path("a/table.md").unlink()
    sweep("ridge,logistic")
    assert Path("a/table.md").exists()

    shutil.rmtree(next(Path("a").glob("*logistic*")))
    assert "logistic" not in sweep("ridge")
    assert len(pd.read_csv("a/leaderboard.csv")) == 1
