import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import nextbell
from nextbell.core.findings import Code, Finding, Severity, with_code
from nextbell.experiment.config.compose import options
from nextbell.experiment.run import evaluate
from nextbell.features.titles import readable
from nextbell.runs.report import text
from nextbell.runs.report.run_page import run_figures, write_run_page
from nextbell.runs.store import records
from nextbell.targets.base import Target
from nextbell.targets.metrics import BASELINES, METRICS

PAGES = {
    "denoiser=eemd feature_selector=cae model=plstm_tal": [
        "Confusion matrix", "ROC curve", "Precision and recall", "Reliability",
        "Accuracy over time", "Backtest", "IMFs", "Sample entropy", "relied on",
        "autoencoder loss", "Autoencoder codes", "loss by epoch", "accuracy by epoch",
        "F1 by epoch", "Attention weights",
    ],
    "target=price feature_selector=hybrid scaler.clip=1.5 split.refit_every=80": [
        "Forecast against outcome", "Score by method", "Selected features by fold",
    ],
    "target=volatility tuner=bayesian tuner.trials=6": [
        "Forecast against outcome", "trial history", "score by model.estimator.alpha",
        "importances", "correlations",
    ],
    "target=change_point denoiser=dae split=origins": [
        "Denoised against raw", "Validation fit", "The path from", "Path error by step",
        "splits from", "Mean spacing",
    ],
}  # fmt: skip


@pytest.mark.parametrize("overrides", PAGES)
def test_a_saved_run_gives_one_self_contained_page_with_its_figures(overrides, setup_of, tmp_path):
    records.save(evaluate(setup_of(*overrides.split())), tmp_path)
    write_run_page(records.load(tmp_path), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    captions = "\n".join(re.findall(r"<figcaption>(.*?)<", page))
    assert [one for one in PAGES[overrides] if one not in captions] == []
    assert page.index('class="verdict') < page.index("<table>") < page.index("<figure")
    assert set(re.findall(r'(?:src|href)="([^#].{4})', page)) == {"data:"}
    assert set(re.findall(r'href="#(.+?)"', page)) <= set(re.findall(r'id="(.+?)"', page))


def test_look_ahead_is_marked_above_the_page_and_on_every_figure(setup_of, tmp_path):
    result = evaluate(setup_of("target=price", "lookahead=[scaler]"))
    write_run_page(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<title>LOOK-AHEAD" in page and "LOOK-AHEAD" in page.split("</h1>")[1].split("</p>")[0]
    assert {one.get_suptitle() for one in run_figures(result).values()} == {"LOOK-AHEAD (scaler)"}


def test_a_page_answers_and_then_warns_before_any_detail(setup_of, tmp_path):
    warnings = "A <split> was undone.", Finding("A toy size.", "toy", Severity.VOID)
    result = replace(evaluate(setup_of()), warnings=warnings)
    write_run_page(result, str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text("utf-8").partition("<body>")[2]
    in_order = [
        "<h1>", "A toy size.", "whether the close will be higher", "did not beat every",
        "Next forecast", "with a probability of", "Track record", "A &lt;split&gt; was undone.",
        "Contents", "All metrics",
    ]  # fmt: skip
    places = [page.index(words) for words in in_order]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("stale", "target", "warned"),
    [
        (slice(690, None), nextbell.Return, True),
        (slice(690, None), nextbell.Volatility, False),  # It is not traded.
        (slice(None), nextbell.Return, False),  # Every order fills at the close.
        (slice(200), nextbell.Return, False),  # Long before the test span.
    ],
)
def test_stale_opens_are_a_warning_only_if_orders_fill_at_opens_among_them(stale, target, warned):
    nights, days = np.random.default_rng(0).normal(0, 0.007, (2, 800))
    nights[stale] = 0
    closes = 100 * np.exp(np.cumsum(nights + days))
    dates = pd.bdate_range(end="2022-12-30", periods=800)
    prices = pd.DataFrame({"open": closes / np.exp(days), "close": closes}, dates).round(4)
    prices = prices.assign(high=1.005 * prices.max(axis=1), low=0.995 * prices.min(axis=1))
    result = nextbell.run(prices, nextbell.Forecaster(target(), Ridge(), window=1))
    assert bool(with_code(Code.STALE_OPENS, result.warnings)) == warned
    assert with_code(Code.STALE_OPENS, result.findings)


def test_a_rankings_page_names_its_sectors_and_lists_no_best_and_worst_stocks(setup_of, tmp_path):
    setup = setup_of(
        "target=rank", "dataset=planted_universe", "dataset.stocks=6", "dataset.rows=400"
    )
    universe = setup.universe
    given = {"sector": ["48", "23", "21"], "sector_name": ["银行", "Steel", np.nan]}
    tables = {
        name: pd.DataFrame(
            np.resize(np.array(own, object), len(universe.tickers))[None].repeat(len(universe), 0),
            universe.dates,
            universe.tickers,
            dtype=object,
        )
        for name, own in given.items()
    }
    result = evaluate(replace(setup, universe=universe.with_attributes(tables)))
    write_run_page(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    ticks = run_figures(result)["Exposure to sectors"].axes[0].get_yticklabels()
    assert {tick.get_text() for tick in ticks} == {"Banks", "Steel", "sector 21"}
    assert "Results by stock" not in page and not re.search(r" (low|high)</th>", page)
    assert page.index("excess return of") < page.index("excess return and drawdown")


@pytest.mark.parametrize("name", options("target"))
def test_every_metric_and_baseline_has_its_words(name, setup_of):
    many = ["dataset=planted_universe", "dataset.stocks=6", "dataset.rows=400"] * (name == "rank")
    scores = evaluate(setup_of(f"target={name}", "split.step=20", *many)).scores
    assert [key for key in scores.model if not (METRICS[key].unit and METRICS[key].meaning)] == []
    assert scores.baselines.keys() <= BASELINES.keys()


@pytest.mark.parametrize("name", ["ta40", "ta72", "covid30", "alpha158", "returns", "ohlcv"])
def test_every_feature_has_a_readable_name(name, setup_of):
    setup = setup_of(f"features={name}")
    columns = setup.forecaster.features[name].transform(setup.universe.market).columns
    assert [column for column in columns if readable(column) == column.replace("_", " ")] == []


def test_a_figure_that_rounds_to_zero_has_no_sign():
    assert text.column([0.5, -0.0, -1e-9], tiny=False) == ["0.5000", "0.0000", "0.0000"]
    assert text.column([-0.0, 0.0]) == ["0", "0"]


def test_no_direction_is_guessed_for_a_metric_that_a_plug_in_does_not_explain():
    class Mine(Target):
        headline, higher_is_better = "profit", True

    assert Mine().explain("profit").definition == "profit: Higher is better."
    assert Mine().explain("wins").better is None and not Mine().explain("wins").definition
