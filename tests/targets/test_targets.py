import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from nextbell import (
    ChangePoint,
    Direction,
    Market,
    Model,
    Price,
    PricePath,
    Return,
    ReturnIncrease,
    Trend,
    Volatility,
)
from nextbell.data.rows import Rows
from nextbell.experiment.run import evaluate
from nextbell.targets.classes import many_class_metrics, two_class_metrics
from nextbell.targets.tables import DAY


def market(close, **columns):
    dates = pd.bdate_range("2020-01-06", periods=len(close))
    return Market.of(pd.DataFrame({"close": close, **columns}, index=dates, dtype=float))


@pytest.mark.parametrize(
    ("target", "labels"),
    [
        (Direction(), [1, 0, 0, 1, np.nan]),
        (Direction(2), [1, 0, 1, np.nan, np.nan]),
        (ReturnIncrease(), [np.nan, 0, 0, 1, np.nan]),
        (Price(levels=True), [110, 110, 99, 120, np.nan]),
        (Price(2), [*np.log([1.1, 0.9, 120 / 110]), np.nan, np.nan]),
    ],
)
def test_labels_of_a_worked_example_end_where_the_future_does(target, labels):
    np.testing.assert_allclose(target.labels(market([100, 110, 110, 99, 120]))[:, 0], labels)


def test_volatility_is_parkinsons_estimate_of_the_next_bar():
    bars = market([100, 100], high=[101, 110], low=[99, 100])
    truth = Volatility().truth(bars, np.array([0, 1]))["y_true"]
    assert truth.to_dict() == {0: pytest.approx(np.log(1.1) ** 2 / (4 * np.log(2)))}


@pytest.mark.parametrize("seed", range(5))
def test_class_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=200)
    p = (0.1 + 0.7 * rng.random(200) + 0.1 * y).round(1 + seed)
    said = (p > 0.5) * 1
    by_class = {
        "accuracy": metrics.accuracy_score,
        "error_rate": metrics.zero_one_loss,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "mcc": metrics.matthews_corrcoef,
    }
    by_probability = {
        "roc_auc": metrics.roc_auc_score,
        "pr_auc": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
    }
    expected = {name: score(y, said) for name, score in by_class.items()}
    expected |= {name: score(y, p) for name, score in by_probability.items()}
    assert two_class_metrics({"y_true": y, "y_pred": said, "probability": p}) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("days", "stocks"), [(4, 1), (120, 1), (30, 7)])
def test_two_classes_have_the_same_intervals_from_weights_as_from_drawn_rows(days, stocks):
    class WithOwnMetric(Direction):
        def metrics(self, table):
            return super().metrics(table) | {"calls": table["y_pred"].mean()}

    rng = np.random.default_rng(days)
    p = rng.random(days * stocks).round(1)  # With ties.
    table = {"y_true": rng.integers(2, size=len(p)), "y_pred": (p > 0.5) * 1, "probability": p}
    table[DAY] = np.repeat(np.arange(days), stocks)
    by_rows = WithOwnMetric().intervals(table, 2)
    assert by_rows.pop("calls")[1] > 0
    by_weights = Direction().intervals(table, 2)
    pd.testing.assert_frame_equal(pd.DataFrame(by_weights), pd.DataFrame(by_rows), rtol=1e-9)


def test_price_metrics_of_a_worked_example():
    table = {"y_true": [100.0, 200], "y_pred": [101.0, 197], "last_close": [96.0, 202]}
    found = Price().metrics({name: np.array(values) for name, values in table.items()})
    assert found == pytest.approx({"mape": 1.25, "mse": 5, "rmse": 5**0.5, "mae": 2, "r2_oos": 0.5})


def test_a_change_point_is_dated_at_the_step_in_the_path():
    prices, origin = market([100] * 71 + [110] * 20), np.array([60])
    target = ChangePoint(history=20)
    truth = target.truth(prices, origin).iloc[0]
    assert (truth["y_true"], truth["true_change_date"]) == (11, prices.dates[71])
    flat = target.forecast(np.zeros((1, 30)), Rows.on(prices, origin), None)
    assert flat["y_pred"].isna().all()


def test_a_recursive_path_is_fed_its_own_forecasts():
    def halved(rows):
        return rows.at(lambda known: np.log(known.close).diff())[:, None] / 2

    prices = market(100 * np.exp([0, 0, 0.8, -5, -5, -5]))
    target, origin = ChangePoint(3, recursive=True), Rows.on(prices, np.array([2]))
    path = target.forecast(target.outputs(halved, origin), origin, None)
    np.testing.assert_allclose(path.filter(like="path_").iloc[0], 100 * np.exp([1.2, 1.4, 1.5]))


def test_the_easy_rule_for_return_increase_is_a_baseline(setup_of):
    scores = evaluate(setup_of("target=return_increase", "dataset.rows=3000")).scores
    assert scores.model["accuracy"] > 0.7
    assert scores.baselines["below_median_return"]["accuracy"] == pytest.approx(0.75, abs=0.04)
    assert not scores.skill


@pytest.mark.parametrize(("target", "model"), [("price", "ridge"), ("volatility", "har")])
def test_ninety_percent_intervals_cover_about_that(target, model, setup_of):
    data = "dataset.rows=6000", "dataset.clustering=0.4", "split.test_fraction=0.5"
    scores = evaluate(setup_of(f"target={target}", f"model={model}", *data)).scores
    assert scores.model["coverage"] == pytest.approx(0.9, abs=0.025)


def test_a_trend_is_flat_inside_its_band():
    labels = Trend(band="fixed", width=0.02).labels(market([100, 101, 104, 101, 100]))
    np.testing.assert_array_equal(labels, [1, 2, 0, 1, np.nan])


def test_a_band_that_follows_volatility_makes_the_classes_about_equal(setup_of):
    prices = setup_of("dataset.rows=6000", "dataset.volatility=0.04").universe.market
    shares = pd.Series(Trend(horizon=3).labels(prices)).value_counts(normalize=True)
    assert shares.tolist() == pytest.approx([1 / 3] * 3, abs=0.04)


def test_three_class_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=200), rng.dirichlet([1, 1, 1], 200)
    called = p.argmax(axis=1)
    assert many_class_metrics(y, called, p) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, called),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
            "macro_f1": metrics.f1_score(y, called, average="macro"),
            "mcc": metrics.matthews_corrcoef(y, called),
            "log_loss": metrics.log_loss(y, p),
        }
    )


def test_a_return_is_simple_and_a_path_has_a_close_a_step():
    prices, origin = market([100, 110, 99]), np.array([0, 1])
    assert Return(2).truth(prices, origin)["y_true"].tolist() == pytest.approx([-0.01])
    truth = PricePath(2).truth(prices, origin).to_dict("records")
    assert truth == [{"true_1": 110, "true_2": 99, "y_true": 99, "last_close": 100}]


@pytest.mark.parametrize(
    ("target", "model"),
    [("trend", "logistic"), ("trend", "mlp"), ("return", "ridge"), ("path", "ridge")],
)
def test_each_newer_target_finds_a_planted_signal_and_trades_it(target, model, setup_of):
    data = "dataset=planted", "dataset.rows=3000", "budget=full", "split=holdout"
    horizon = ["target.horizon=2"] if target == "path" else []
    setup = setup_of(*data, f"target={target}", f"model={model}", *horizon)
    result = evaluate(setup)
    assert result.scores.skill
    rows = Rows.on(setup.universe, setup.universe.dates.get_indexer(result.predictions["date"]))
    moves = rows.at(lambda known: known.close.shift(-result.target.horizon) / known.close)
    assert result.target.view(result.predictions, rows)["signal"].corr(pd.Series(moves)) > 0.25
    assert result.backtest["long_short"].any()
    low, high = result.scores.intervals[result.target.headline]
    assert low < result.scores.model[result.target.headline] < high


@pytest.mark.parametrize("target", ["direction", "price"])
def test_always_up_with_a_long_horizon_equals_holding(target, setup_of):
    class Rising(Model):
        def fit(self, train, valid, task):
            return self

        def predict(self, samples):
            return np.full(len(samples), 0.9 if samples.task.classes else 0.01)

    spaced = "target.horizon=20", "split.step=20", "calibration.probabilities=false"
    setup = setup_of(f"target={target}", *spaced)
    setup.forecaster.model = Rising()
    returns = evaluate(setup).backtest
    assert len(returns) > 140
    np.testing.assert_allclose(returns["long_flat"], returns["buy_and_hold"])


@pytest.mark.parametrize(
    ("loss", "share_below"),
    [("absolute", 0.5), ("huber", 0.5), ("quantile model.quantile=0.9", 0.9)],
)
def test_a_loss_aims_at_its_quantile(loss, share_below, setup_of):
    chain = "target=return", "model=mlp", "budget=full", "split=holdout", "dataset.rows=2000"
    forecasts = evaluate(setup_of(*chain, *f"model.loss={loss}".split())).predictions
    assert (forecasts["y_true"] < forecasts["y_pred"]).mean() == pytest.approx(
        share_below, abs=0.07
    )


@pytest.mark.parametrize("target", ["price", "path"])
def test_forecasts_after_an_undone_split_are_at_the_quoted_prices(
    target, nextbell, cheap, setup_of
):
    bars = setup_of().universe.market.bars.copy()
    bars.iloc[500:] *= [0.1, 0.1, 0.1, 0.1, 10]
    bars.to_csv("split.csv")
    data = "dataset=csv", "dataset.path=split.csv", f"target={target}"
    assert nextbell("train", *cheap(*data), "report=false", "hydra.run.dir=run")[0] == 0
    scored = pd.read_csv("run/predictions.csv", index_col="date", parse_dates=True)
    np.testing.assert_allclose(scored["last_close"], bars["close"][scored.index])
    assert (scored["y_true"] / scored["y_pred"]).between(0.9, 1.1).all()
    live = json.loads(nextbell("predict", "run", "--prices", "split.csv", "--json")[1])
    assert pd.read_csv("run/pending.csv")["y_pred"].iloc[-1] == pytest.approx(live["y_pred"])
