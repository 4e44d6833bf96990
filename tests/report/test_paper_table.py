from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.runs.comparison.leaderboard import standings
from nextbell.runs.comparison.paper_table import TableOptions
from nextbell.runs.report import text
from nextbell.runs.report.paper_formats import as_csv, as_latex, as_markdown
from nextbell.runs.store.records import Unfinished
from nextbell.targets.direction import Direction

# Each model's errors on the markets x and y with seed 0. Seed 1 makes two more.
ERRORS = {"ours": (20, 20), "lstm": (80, 21), "tcn": (20, 2)}


@pytest.fixture(scope="module")
def run_of(setup_of):
    walk = evaluate(setup_of("dataset.rows=1200"))

    def run_of(model, dataset, errors, seed=0, horizon=1):
        y_pred = walk.predictions["y_true"] ^ (walk.predictions.index < errors).astype(int)
        table = walk.predictions.assign(y_pred=y_pred, probability=0.4 + 0.2 * y_pred)
        typed = {"model": model, "dataset": dataset, "target.horizon": str(horizon)}
        origin = Origin(f"{typed}{seed}", str(typed), seed, typed)
        target = Direction(horizon=horizon)
        return replace(walk, dataset=dataset, target=target, predictions=table, origin=origin)

    return run_of


@pytest.fixture(scope="module")
def runs(run_of):
    return [
        run_of(model, dataset, errors + 2 * seed, seed)
        for model, by_market in ERRORS.items()
        for dataset, errors in zip("xy", by_market, strict=True)
        for seed in (0, 1)
    ]


@pytest.fixture(scope="module")
def panels(runs):
    return standings(runs, {"model": "ours"})


def numbers(panels, **options):
    table = pd.read_csv(StringIO(as_csv(panels, TableOptions(**options))))
    return table.fillna(dict.fromkeys(table.filter(like="marks"), "")).set_index("model")


def test_models_stand_by_market_with_their_mean_spread_best_marks_and_rank(panels):
    table, n = numbers(panels)[:3], len(panels[0].group.first.predictions)
    assert list(table.index) == ["lstm", "tcn", "ours"]
    assert list(table["x, 1 bar"]) == pytest.approx(1 - np.array([81, 21, 21]) / n)
    assert list(table["y, 1 bar: std"]) == pytest.approx([2**0.5 / n] * 3)
    assert list(table["x, 1 bar: best"]) == [False, True, True]
    assert list(table["x, 1 bar: marks"]) == ["*†", "*", "*"]
    assert list(table["y, 1 bar: marks"]) == ["*", "*‡", "*"]
    assert list(table["mean_rank"]) == [3, 1.25, 1.75]


def test_the_best_error_is_the_lowest(panels):
    table = numbers(panels, metrics=["error_rate"])
    assert list(table.index[table["y, 1 bar: best"]]) == ["tcn"]


def test_names_rename_and_order_rows_and_columns(panels):
    options = TableOptions(names={"ours": "Ours", "tcn": "TCN", "y": "S&P 500"}, decimals=2)
    n = len(panels[0].group.first.predictions)
    header, _, ours, tcn, *_ = as_markdown(panels, options).split("\n\n")[-1].splitlines()
    assert header == r"| metric | model | S\&P 500 | x | Mean rank |"
    assert ours.startswith(f"| Accuracy ↑ | Ours | {1 - 21 / n:.2f} ± 0.00 \\* | **")
    assert f"| TCN | **{1 - 3 / n:.2f}**" in tcn


def test_a_missing_job_leaves_a_hole_and_no_marks_against_a_stand_in(runs):
    kept = [run for run in runs if (run.dataset, run.origin.overrides["model"]) != ("x", "ours")]
    table = numbers(standings(kept, {"model": "ours"}))
    assert table.loc["ours", ["x, 1 bar", "mean_rank"]].isna().all()
    assert not table["x, 1 bar: marks"].str.contains("†|‡").any()
    assert table.loc["tcn", "y, 1 bar: marks"] == "*‡"


def test_a_lost_seed_is_marked_and_never_bold_and_a_failed_arm_is_named(runs, pdflatex):
    def typed(model, seed):
        return {"model": model, "dataset": "y", "target.horizon": "1", "seed": str(seed)}

    kept = [
        replace(run, random=True)
        for run in runs
        if run.dataset == "y" and (run.origin.overrides["model"], run.origin.seed) != ("tcn", 1)
    ]
    lost = [Unfinished("", typed(*job), "failed") for job in [("tcn", 1), ("big", 0), ("big", 1)]]
    panels = standings(kept, {"model": "ours"})
    table = numbers(panels)
    assert table.loc["tcn", "y, 1 bar: marks"] == "*§"
    assert list(table.index[table["y, 1 bar: best"]]) == ["ours"]
    named = "3 jobs that did not finish: model=tcn seed=1 and model=big seed=0,1."
    for write in (as_latex, as_markdown, as_csv):
        assert named in write(panels, TableOptions(), lost)
    pdflatex(as_latex(panels, TableOptions(), lost))


@pytest.mark.parametrize("unit", [1, 1e-3, 1e3])
def test_numbers_that_differ_get_the_digits_that_show_it(unit):
    errors = [unit * error for error in (0.008601, 0.008612, 0.008623, 0.008634)]
    assert len(set(text.column(errors))) == 4
    assert text.column([0.51234, 0.52345]) == ["0.5123", "0.5234"]


def test_a_run_without_a_verdict_is_not_the_best(run_of):
    perfect = run_of("theirs", "x", 0)
    perfect = replace(perfect, scores=replace(perfect.scores, withheld="too good"))
    table = numbers(standings([perfect, run_of("ours", "x", 30)]))
    assert list(table.index[table["x, 1 bar: best"]]) == ["ours"]
    assert table.loc["theirs (no verdict)", "x, 1 bar: marks"] == ""


def test_look_ahead_gets_a_table_of_its_own_that_says_so_first(runs):
    peeking = replace(runs[0], lookahead=("denoiser",), origin=Origin("peek", "peek"))
    latex = as_latex(standings([*runs, peeking]), TableOptions())
    _, honest, marked = latex.split(r"\begin{table}")
    assert "LOOK-AHEAD" not in honest and "LOOK-AHEAD" in marked.split(r"\caption")[0]
    assert r"\label{tab:results}" in honest and r"\label{tab:results-2}" in marked


def test_a_table_too_wide_and_long_for_a_page_is_continued(run_of, pdflatex):
    runs = [
        run_of(model, f"market_{market}", 30 + seed, seed, horizon)
        for model in ("a", "a_model_with_a_rather_long_name")
        for market in range(4)
        for horizon in (1, 5)
        for seed in (0, 1)
    ]
    metrics = ["accuracy", "mcc", "f1", "brier", "recall", "precision"]
    latex = as_latex(standings(runs), TableOptions(metrics))
    assert latex.count(r"\begin{table}") == 4
    pdflatex(latex)
