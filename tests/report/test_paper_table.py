import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from nextbell.api.comparing import Comparison
from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.findings import Finding, Severity
from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.runs.comparison.leaderboard import standings
from nextbell.runs.comparison.paper_table import TableOptions, paper_tables
from nextbell.runs.report import boards, text
from nextbell.runs.report.paper_formats import as_csv, as_markdown
from nextbell.runs.report.paper_latex import as_latex
from nextbell.runs.report.sweep_figures import LEARNING_CURVE, GroupFigures, overview
from nextbell.runs.report.sweep_page import write_periods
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


def written(write, panels, lost=(), **options):
    chosen = TableOptions(**options)
    return write(paper_tables(panels, chosen), chosen, lost)


def typeset(latex):
    return "\n".join(line for line in latex.splitlines() if not line.startswith("%"))


def numbers(panels, **options):
    table = pd.read_csv(StringIO(as_csv(paper_tables(panels, TableOptions(**options)))))
    marks = table.filter(like="marks").astype(object).fillna("")
    return table.assign(**marks).set_index("model")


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
    names = {"ours": "Ours", "tcn": "TCN", "y": "S&P 500"}
    n = len(panels[0].group.first.predictions)
    table = written(as_markdown, panels, names=names, decimals=2).split("\n\n")[-2]
    header, _, ours, tcn, *_ = table.splitlines()
    assert header == r"| metric | model | S\&P 500 | x | Mean rank | Overall Δ error |"
    assert ours.startswith(f"| Accuracy ↑ | Ours | {1 - 21 / n:.2f} \\* | **")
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
    assert named in as_csv(paper_tables(panels, TableOptions()), lost)
    assert named in written(as_markdown, panels, lost)
    assert named in written(as_latex, panels, lost)
    pdflatex(written(as_latex, panels, lost))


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
    latex = written(as_latex, standings([*runs, peeking]))
    _, honest, marked = typeset(latex).split(r"\begin{table")
    assert "LOOK-AHEAD" not in honest and r"\caption{LOOK-AHEAD" in marked
    assert r"{model}\textsuperscript{a}" in marked and r"\textsuperscript{a}~LOOK-AHEAD" in marked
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
    latex = written(as_latex, standings(runs), metrics=metrics)
    assert latex.count(r"\begin{table") > 2
    pdflatex(latex)


def test_a_warning_is_a_comment_and_one_that_voids_a_row_is_also_its_note(runs, pdflatex):
    warnings = "Odd opens.\n\\stop", Finding("A toy size.", "toy", Severity.VOID)
    warned = [replace(run, warnings=warnings) if "tcn" in run.origin.arm else run for run in runs]
    latex = written(as_latex, standings(warned))
    assert "Odd opens" in latex and "Odd opens" not in typeset(latex)
    assert re.findall(r"\{(\w+)\}\\textsuperscript\{a\}", latex) == ["tcn"]
    assert r"\textsuperscript{a}~A toy size." in latex
    pdflatex(latex)


def test_a_name_is_latex_only_where_the_user_says_so(panels, pdflatex):
    names = {"ours": r"latex:$\alpha$-Net", "lstm": r"$\beta$", "x": r"latex:S\&P$^2$"}
    latex = written(as_latex, panels, names=names)
    assert latex.count(r"$\alpha$-Net") == 2  # Its row, and as the reference.
    assert r"S\&P$^2$" in latex and r"$\beta$" not in latex
    assert list(numbers(panels, names=names).index[:2]) == ["α-Net", r"$\beta$"]
    pdflatex(latex)


@pytest.mark.parametrize("broken", ["$x", "{a", "a}", "a}{b", "5% off"])
def test_a_name_that_is_not_whole_latex_is_refused(broken):
    with pytest.raises(UserError, match="not whole LaTeX"):
        TableOptions(names={"ours": f"latex:{broken}"})


def test_a_row_has_one_number_of_decimals_and_no_spread_of_zero(runs):
    seconds = {"x": 164.0, "y": 0.52}
    timed = [replace(run, seconds={"model": seconds[run.dataset]}, parameters=164) for run in runs]
    table = written(as_markdown, standings(timed), metrics=["train_seconds", "parameters"])
    assert "| **164.000** | **0.520** |" in table and "| **164** | **164** |" in table


def test_a_sharpe_ratio_stands_beside_that_of_buy_and_hold(panels):
    held = panels[0].group.first.backtest["buy_and_hold"]
    sharpes = numbers(panels, metrics=["sharpe"])["x, 1 bar"]
    assert list(sharpes.index) == ["lstm", "tcn", "ours", "buy and hold"]
    assert sharpes["buy and hold"] == pytest.approx(held.mean() / held.std() * 261**0.5, rel=0.02)
    assert "deflated Sharpe" in written(as_markdown, panels, metrics=["sharpe"])
    assert "deflated Sharpe" not in written(as_markdown, panels)


def test_notes_say_who_was_tuned_and_which_rows_are_the_same(runs):
    def tuned(run):
        trials = 20 * ("lstm" in run.origin.arm)
        origin = replace(run.origin, tuned_trials=trials, config=run.origin.overrides)
        return replace(run, origin=origin)

    notes = numbers(standings(list(map(tuned, runs))))["notes"].fillna("")
    assert notes["lstm"] == "Tuned on validation data, with 20 trials." and not notes["ours"]
    assert notes["tcn"] == "x: Same forecasts as ours. On this data, model made no difference."


def test_what_each_search_chose_is_in_the_leaderboard_and_in_a_comment(runs):
    def tuned(run):
        chosen = {"window": 5 + run.origin.seed * (run.dataset == "y")}
        return replace(run, origin=replace(run.origin, tuned=chosen, tuned_trials=9))

    panels = standings([tuned(run) for run in runs if "lstm" in run.origin.arm])
    chosen = ["window=5", "seed=0: window=5; seed=1: window=6"]
    board = boards.leaderboard(panels)
    assert list(board["tuned_values"]) == chosen and set(board["tuning_trials"]) == {9}
    latex = written(as_latex, panels)
    assert all(values in latex and values not in typeset(latex) for values in chosen)


@pytest.mark.parametrize("by", ["year", "regime"])
def test_tables_by_period_have_names_and_intervals_and_compile(runs, by, tmp_path, pdflatex):
    lstm = runs[4]
    options = TableOptions(names={"lstm": r"latex:$\alpha$-Net"})
    write_periods(standings([runs[0], lstm]), [], tmp_path, by, options)
    scores = pd.read_csv(tmp_path / f"by_{by}.csv").query("name == 'α-Net'")
    assert (scores["accuracy_low"] <= scores["accuracy"]).all()
    assert (scores["accuracy"] <= scores["accuracy_high"]).all()
    whole = np.average(scores["accuracy"], weights=scores["dates"])
    assert whole == pytest.approx(1 - 80 / len(lstm.predictions))
    latex = (tmp_path / f"by_{by}.tex").read_text()
    assert r"$\alpha$-Net" in latex and re.search(r"\[0\.\d+, 0\.\d+\]", latex)
    assert rf"\label{{tab:by_{by}}}" in latex  # A paper has table.tex too.
    pdflatex(latex)


def test_figures_have_display_names_and_a_numeric_key_is_an_axis(run_of):
    errors = {"2": 40, "5": 20, "10": 30}
    runs = [run_of(key, "x", n + 2 * seed, seed) for key, n in errors.items() for seed in (0, 1)]
    options = TableOptions(names={"model": "Window", "x": "FTSE", "10": "Ten"})
    (table,) = paper_tables(standings(runs), options)
    figures = {one.title: one.body for one in GroupFigures(table, 0, options).exhibits()}
    axes = figures["Accuracy against model"].axes[0]
    values, means = axes.lines[0].get_data()
    assert axes.get_xlabel() == "Window" and list(values) == [2, 5, 10]
    assert means == pytest.approx(1 - np.array([41, 21, 31]) / len(runs[0].predictions))
    assert "Ten" in [label.get_text().strip() for label in figures["ROC curve"].legends[0].texts]
    assert "Precision and recall" not in figures
    assert table.models == ["Ten", "2", "5"]
    assert overview(table).body.axes[0].get_title() == "FTSE"


def test_an_arm_has_one_colour_in_the_learning_curves_and_the_roc_curves(run_of):
    losses = Diagnostic(LEARNING_CURVE, "line", pd.DataFrame({"validation loss": [0.7, 0.6]}))
    runs = [run_of("bayes", "x", 10), replace(run_of("lstm", "x", 20), stages=[losses])]
    (table,) = paper_tables(standings(runs, {"model": "lstm"}), TableOptions())
    figures = {one.title: one.body for one in GroupFigures(table, 0, TableOptions()).exhibits()}
    (learning,) = figures["Learning curves"].axes[0].lines
    assert table.models == ["bayes", "lstm"]
    assert learning.get_color() == figures["ROC curve"].axes[0].lines[1].get_color()


def test_a_continued_table_has_only_the_columns_and_notes_of_its_own_metrics(panels):
    metrics = ["accuracy", "mcc", "f1", "brier", "sharpe"]
    first, *_, last = written(as_latex, panels, metrics=metrics).split(r"\begin{table")[1:]
    assert "Overall" in first and "Holm" in first and "Sharpe" not in first
    assert "Overall" not in last and "Holm" not in last and "deflated Sharpe" in last


def test_the_page_has_true_digits_and_names_in_its_sentences(runs, tmp_path, capsys):
    on_y = standings([run for run in runs if run.dataset == "y" and run.origin.seed == 0])
    Comparison(on_y).save(tmp_path, {"tcn": "Temporal net", "ours": r"$\alpha$"})
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.search("The best[a-z ]* is Temporal net, with", page)
    backtests = page.partition("<figcaption>Backtests")[2]
    sharpe = re.findall(r"<td>(.*?)</td>", backtests)[1]
    decimals = len(sharpe.partition(".")[2])
    assert sharpe == f"{on_y[0].table['sharpe'].iloc[0]:.{decimals}f}"
    assert r"write latex:$\alpha$" in capsys.readouterr().err
