import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from nextbell.core.diagnostic import Diagnostic
from nextbell.experiment.run import evaluate
from nextbell.runs.report.diagnostics import draw
from nextbell.runs.report.run_page import run_figures


@pytest.fixture(scope="module")
def result(setup_of):
    return evaluate(setup_of("dataset=planted", "dataset.rows=800"))


def test_the_curves_enclose_the_areas_that_scikit_learn_computes(result):
    figures, table = run_figures(result), result.predictions
    areas = {"ROC curve": roc_auc_score, "Precision and recall": average_precision_score}
    for title, score in areas.items():
        x, y = figures[title].axes[0].lines[0].get_data()
        expected = score(table["y_true"], table["probability"])
        assert np.trapezoid(y, x) == pytest.approx(expected, abs=0.005)


def test_the_confusion_matrix_has_a_row_a_true_class(result):
    axes, table = run_figures(result)["Confusion matrix"].axes[0], result.predictions
    assert axes.get_ylabel() == "outcome"
    assert (axes.images[0].get_array() == confusion_matrix(table["y_true"], table["y_pred"])).all()


def test_the_lead_ends_at_the_extra_right_answers(result):
    figure = run_figures(result)["Cumulative lead over each baseline, in error"]
    ours, theirs = (
        (one["y_true"] == one["y_pred"]).sum()
        for one in (result.predictions, result.baselines["majority"])
    )
    assert figure.axes[0].lines[0].get_ydata()[-1] == ours - theirs > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["lines", "points", "panels", "bars", "heatmap"])
def test_gaps_and_odd_names_are_drawn_as_they_are(kind):
    names = [r"$\oops{$", "_上证"]
    table = pd.DataFrame([[1.0, np.nan], [np.inf, 2.0]], names, names)
    figure = draw(Diagnostic("title", kind, table, r"$\unit$")).body
    figure.savefig(io.BytesIO(), format="svg")
    assert r"\$\oops{\$" in [
        label.get_text()
        for label in (*figure.axes[0].get_yticklabels(), *figure.axes[-1].get_xticklabels())
    ]


def test_a_table_without_numbers_stays_a_table():
    table = pd.DataFrame({"loss": [np.nan]})
    assert draw(Diagnostic("title", "lines", table)).body is table


@pytest.mark.parametrize(("values", "scale"), [([1e-4, 1e-2], "log"), ([0.1, 0.4], "linear")])
def test_a_parameter_that_spans_decades_gets_a_log_axis(values, scale):
    table = pd.DataFrame({"loss": [1.0, 2.0]}, values)
    assert draw(Diagnostic("title", "points", table)).body.axes[0].get_xscale() == scale
