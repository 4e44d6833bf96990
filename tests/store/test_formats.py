"""What a release wrote is never made again: every later release must open it.

format_N.tar.xz comes from make_format_N.py. format_1/ is the mean of an LSTM and a random forest,
on 300 bars of `dataset=planted` and a side series, with three logged forecasts.
"""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
import yaml
from sklearn.metrics import roc_auc_score

from nextbell import compare
from nextbell.core import class_names
from nextbell.data.datasets.simulation import simulate
from nextbell.data.rows import Rows
from nextbell.experiment.config.instantiate import build
from nextbell.runs.live.predict import predict
from nextbell.runs.store import bundle, records, trust

# Training a network magnifies rounding, which differs between processors. Other fits do not.
EXACT = [
    "1/logistic", "1/return_increase", "1/price", "1/arima", "1/arima_path", "1/har",
    "1/change_point", "1/recursive", "1/xgboost", "1/catboost", "1/knn", "1/tuned", "1/pre_open",
    "1/ta_lib_0_6", "1/sweep", "2/one_stock", "2/universe", "2/tuned", "2/alpha158",
    "3/one_stock", "3/tuned", "3/search", "3/price", "3/formulas",
]  # fmt: skip
NETWORKS = [
    "1/default", "1/price_levels", "1/tabnet", "1/cnn", "1/two_stream_gru", "1/ensemble", "1/text",
    "2/default", "2/ranking_ensemble", "2/pooled_trend", "2/dae", "2/tabnet",
]  # fmt: skip
BUNDLES = [
    *EXACT, *NETWORKS, "2/sweep", "2/return", "2/path", "2/garch", "2/components", "3/default",
    "3/universe", "3/sweep", "3/volatility", "3/following", "3/tabnet", "3/hybrid",
]  # fmt: skip


def assert_stored_forecasts(run):
    expected = pd.read_csv(run / "expected.csv", index_col="row").select_dtypes("number")
    expected = expected.dropna(axis="columns", how="all")
    loaded = bundle.load(run)
    forecasts = loaded.fitted.predict(loaded.setup.universe, expected.index.unique().to_numpy())
    tolerance = {"rtol": 1e-6, "atol": 1e-12}
    if "probability" in expected:  # A text's encoder works in single precision.
        tolerance = {"rtol": 0, "atol": 1e-5 if run.name == "text" else 1e-6}
    np.testing.assert_allclose(forecasts[expected.columns].astype(float), expected, **tolerance)


def settings(model):
    return {k: v for k, v in model.get_params().items() if isinstance(v, int | float | str)}


def remove_state(run):
    (state,) = [*run.glob("bundle/*.skops"), *run.glob("bundle/*.npz")]
    state.unlink()


@pytest.fixture
def stored(request):
    """A copy of the folder that the test's `name`, as FORMAT/CASE, stands for."""
    number, case = request.node.callspec.params["name"].split("/")
    return request.getfixturevalue(f"format_{number}")(case)


@pytest.fixture
def bundled(stored, request):
    """That run's folder; of a sweep, its first job."""
    if stored.name == "text":
        request.getfixturevalue("encoder")
    return min(stored.rglob("expected.csv")).parent


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_gives_its_stored_forecasts(bundled, name, capsys):
    libraries = json.loads((bundled / "run.json").read_text())["libraries"]
    assert_stored_forecasts(bundled)
    if libraries["scikit-learn"] == sklearn.__version__:
        assert "Refitting" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "logged_as"),
    [
        ("1/default", "f471733f"),
        ("2/default", "aef23ace"),
        ("2/tabnet", "cf2a42f9"),
        ("3/default", "6935376a"),
    ],
)
def test_a_bundle_keeps_the_name_that_it_was_logged_under(bundled, name, logged_as):
    bundle.save(bundle.load(bundled), bundled)
    assert bundle.load(bundled).identity.model == f"Network-{logged_as}"


@pytest.mark.parametrize(
    ("name", "rows"),
    [("1/ensemble", "valid_rows_"), ("1/default", "learn_rows_"), ("2/one_stock", "learn_rows_")],
)
def test_an_old_bundle_says_what_it_learned_from(bundled, name, rows):
    old = bundle.load(bundled)
    last = old.setup.universe.dates[getattr(old.fitted, rows).max()]
    assert pd.Timestamp(old.fitted.labelled_through_) == last


@pytest.mark.parametrize("name", EXACT)
def test_a_refit_from_a_bundles_data_gives_its_stored_forecasts(bundled, name, capsys):
    remove_state(bundled)
    assert_stored_forecasts(bundled)
    assert "Refitting" in capsys.readouterr().err


@pytest.mark.parametrize("name", NETWORKS)
def test_a_networks_refit_has_the_stored_rows_inputs_and_settings_and_is_kept(
    bundled, name, capsys
):
    before = bundle.load(bundled, keep_refit=False)
    remove_state(bundled)
    capsys.readouterr()
    refit, kept = (bundle.load(bundled).fitted for _ in range(2))
    assert capsys.readouterr().err.count("Refitting") == 1

    old, rows = before.fitted, Rows.on(before.setup.universe)[-5:]
    np.testing.assert_array_equal(refit.learn_rows_, old.learn_rows_)
    np.testing.assert_array_equal(refit.valid_rows_, old.valid_rows_)
    assert settings(refit.model_) == settings(old.model_)
    if hasattr(refit.model_, "weights_"):  # No release let a network learn the validation rows.
        assert refit.model_ is refit.as_validated().model_
    unscaled = old.inputs_.unscaled(rows.universe).rows(Rows.on(rows.universe).numbers)
    ours, theirs = (fit.inputs_.scaler_.transform(unscaled) for fit in (refit, old))
    features = ~ours.within(["denoised"])  # A denoiser may be a network too.
    # An encoder is one too, and its rounding moves the spread of a nearly constant column.
    ours, theirs = ours.take(features).values, theirs.take(features).values
    np.testing.assert_allclose(ours, theirs, rtol=5e-3 if "text" in name else 1e-7, atol=1e-4)
    np.testing.assert_array_equal(kept.outputs(rows), refit.outputs(rows))


@pytest.mark.parametrize("name", ["1/logistic", "1/ta_lib_0_6", "2/one_stock"])
def test_another_scikit_learn_refits_once_to_the_stored_forecasts(
    bundled, name, capsys, monkeypatch
):
    monkeypatch.setattr("sklearn.base.__version__", "99.0")
    log = (bundled / "forecast_log.csv").read_bytes()
    for refits in (1, 0):
        assert_stored_forecasts(bundled)
        assert capsys.readouterr().err.count("Refitting") == refits
    assert (bundled / "forecast_log.csv").read_bytes() == log
    assert records.load(bundled).scores.n_test


@pytest.mark.parametrize("runs", ["format_1_runs", "format_2_runs", "format_3_runs"])
def test_every_option_that_was_shipped_is_still_trusted_and_built(runs, request):
    shipped = json.loads((request.getfixturevalue(runs) / "options.json").read_text())
    assert {"features=factors", "features=cases", "dataset=csv", "model=har"} <= set(shipped)
    for option, node in shipped.items():
        group = option.partition("=")[0]
        config = class_names.with_paths(class_names.with_keys({group: node}))
        trust.check_config(config, [])
        assert (build(config, group) is None) == (not node), option


def test_a_bundle_of_revised_side_data_says_so_and_keeps_its_forecast(format_1, capsys):
    run = format_1("side_series")
    about = run / "bundle" / "bundle.json"
    about.write_text(about.read_text().replace('"rate.csv"', '"factors/fred_md.csv"'))
    bundle.save(bundle.load(run), run)
    loaded = bundle.load(run)
    assert capsys.readouterr().err.count("fred_md as they were later revised") == 2
    forecast = loaded.fitted.predict(loaded.setup.universe, np.array([299]))
    assert forecast["probability"].item() == pytest.approx(0.558873413945884, abs=1e-6)


@pytest.mark.parametrize("name", [*BUNDLES, "1/lookahead", "1/side_series"])
def test_a_run_folder_opens_whole(stored, name):
    run = min(stored.rglob("metrics.json")).parent
    result, metrics = records.load(run), json.loads((run / "metrics.json").read_text())
    written = pd.read_csv(run / "predictions.csv")
    assert result.scores.verdict == metrics["verdict"]
    assert result.scores.n_test == len(result.predictions) == len(written)
    np.testing.assert_allclose(result.predictions["y_pred"], written["y_pred"])
    assert set(result.baselines) == set(metrics["baselines"])
    assert {len(table) for table in result.baselines.values()} == {len(written)}
    assert len(result.pending) == len(pd.read_csv(run / "pending.csv"))
    assert result.lookahead == tuple(metrics["lookahead"])
    assert result.stages
    assert (result.backtest is not None) == (run / "backtest.csv").exists()


def test_class_forecasts_are_ranked_within_their_folds(format_1):
    run = format_1("logistic")
    # A second fold, in which the training share of rises and so every probability was higher.
    for name in ("predictions.csv", "baselines.csv"):
        table = pd.read_csv(run / name)
        table["fold"] = (table["date"] > "2006-03-15").astype(int)
        table.assign(probability=table["probability"] + 0.2 * table["fold"]).to_csv(
            run / name, index=False
        )
    stored = json.loads((run / "metrics.json").read_text())
    pooled = pd.read_csv(run / "predictions.csv")
    within_folds = stored["model"]["roc_auc"]
    stored["model"]["roc_auc"] = roc_auc_score(pooled["y_true"], pooled["probability"])
    assert stored["model"]["roc_auc"] != pytest.approx(within_folds)
    (run / "metrics.json").write_text(json.dumps(stored))
    scores = records.load(run).scores
    areas = {name: metrics["roc_auc"] for name, metrics in scores.baselines.items()}
    assert scores.model["roc_auc"] == pytest.approx(within_folds)
    assert areas["majority"] == 0.5
    assert areas["repeat_last_move"] == pytest.approx(1 - areas["reverse_last_move"])


@pytest.mark.parametrize("name", ["1/sweep", "2/sweep", "3/sweep"])
def test_a_sweep_is_reported_on(stored, name, nextbell, tmp_path):
    assert nextbell("report", stored, "--out", "again")[0] == 0
    before, after = (pd.read_csv(path / "leaderboard.csv") for path in (stored, tmp_path / "again"))
    assert sorted(after["accuracy"]) == pytest.approx(sorted(before["accuracy"]))


def test_runs_without_digests_are_seeds_of_one_configuration_only_with_the_same_outcomes(format_1):
    sweep = format_1("sweep")
    assert list(compare(sweep).table["seeds"]) == [2, 2]
    (job,) = sweep.glob("*logistic,seed=1*")
    for name in ("predictions.csv", "baselines.csv"):
        table = pd.read_csv(job / name)
        table[table["date"] > table["date"].min()].to_csv(job / name, index=False)
    assert sorted(compare(sweep).table["seeds"]) == [1, 1, 2]


@pytest.mark.parametrize("name", ["1/tuned", "2/tuned", "2/universe", "3/universe"])
def test_a_runs_page_is_made_again(stored, name, nextbell):
    assert nextbell("report", stored)[0] == 0
    assert records.load(stored).dataset in (stored / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["2/one_stock", "2/universe", "3/one_stock", "3/universe"])
def test_an_old_log_is_continued_and_keeps_its_lines(stored, name):
    def log():
        return pd.read_csv(stored / "forecast_log.csv", keep_default_na=False, dtype=str)

    before, about = log(), json.loads((stored / "bundle" / "bundle.json").read_text())
    if about["config"]["dataset"].get("members"):  # The user's list, which is no part of the run.
        members = pd.read_parquet(stored / "bundle" / "members.parquet").iloc[-1]
        listed = pd.DataFrame({"ticker": members.index[members], "start": "2005-01-03", "end": ""})
        listed.to_csv(stored / "members.csv", index=False)
        about["config"]["dataset"]["members"] = str(stored / "members.csv")
        (stored / "bundle" / "bundle.json").write_text(json.dumps(about))
    forecast = predict(stored, stored / "later.csv", now=pd.Timestamp("2006-04-17 09:00", tz="UTC"))
    after, kept = log(), list(before.columns.intersection(["date", "ticker", "logged_at"]))
    assert forecast.logged and len(after) == len(before) * 4 / 3
    assert after[kept][: len(before)].equals(before[kept])
    old = after[: len(before)]
    assert list(old["y_pred"].map(float)) == pytest.approx(list(before["y_pred"].map(float)))
    assert (old["y_true"] != "").all() and after["model"].nunique() == 1


def test_a_bundle_gives_the_forecast_that_it_logged(format_1, tmp_path):
    run = format_1("side_series")
    logged = pd.read_csv(run / "forecast_log.csv").iloc[0]
    forecast = predict(run, as_of=logged["date"], data_dir=tmp_path).values
    assert forecast["target_date"] == logged["target_date"]
    assert forecast["probability"] == pytest.approx(logged["probability"], abs=1e-6)


def test_the_log_is_continued(format_1, tmp_path):
    run = format_1("side_series")
    bars = simulate(pd.bdate_range("2005-01-03", periods=303), seed=0, coefficient=0.4, lag=2)
    bars.rename_axis("date").to_csv(tmp_path / "prices.csv")
    pd.DataFrame({"date": bars.index, "rate": 0.5}).to_csv(tmp_path / "rate.csv", index=False)
    before = pd.read_csv(run / "forecast_log.csv")
    assert predict(run, tmp_path / "prices.csv", data_dir=tmp_path).logged
    after = pd.read_csv(run / "forecast_log.csv")
    assert after["probability"][:3].tolist() == pytest.approx(before["probability"].tolist())
    assert after["y_true"][:3].tolist() == (bars["close"].diff()[-3:] > 0).tolist()


def test_a_stored_search_keeps_its_trials_and_its_winner(format_3):
    search = format_3("search")
    winner, trials = records.load(search / "best"), pd.read_csv(search / "trials.csv")
    assert list(winner.trials["validation_loss"]) == pytest.approx(list(trials["validation_loss"]))
    assert winner.tuned == yaml.safe_load((search / "best.yaml").read_text())


def test_a_stored_universe_keeps_its_trades_and_gives_its_orders_again(format_3, nextbell):
    run = format_3("universe")
    result = records.load(run, with_ledger=True)
    assert len(result.trades) == len(pd.read_csv(run / "trades.csv")) > 0
    assert len(result.positions) == len(pd.read_csv(run / "positions.csv")) > 0
    before = pd.read_csv(run / "orders.csv")
    later = pd.read_csv(run / "later.csv", dtype=str, keep_default_na=False)
    later[later["date"] <= "2006-04-12"].to_csv("prices.csv", index=False)
    status, *_ = nextbell(
        "predict", run, "--prices", "prices.csv", "--holdings", run / "holdings.csv"
    )
    after = pd.read_csv(run / "orders.csv")
    assert status == 0
    assert after[["ticker", "side"]].equals(before[["ticker", "side"]])
    # The optimiser has since come to estimate its expected returns in another way.
    assert (after["value"] - before["value"]).abs().sum() < 0.05 * before["value"].abs().sum()
