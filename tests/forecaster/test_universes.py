import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

import nextbell
from nextbell import Direction, Forecaster, Rank, Returns, Universe, UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.data.rows import Rows
from nextbell.data.samples import Histories
from nextbell.experiment.leakage.audit import audit
from nextbell.experiment.run import evaluate
from nextbell.forecaster.cross_section import CrossSectionalRank, CrossSectionalZscore
from nextbell.runs.report.answer import next_forecast
from nextbell.targets.base import labels_of, truth_of

MANY = "dataset=planted_universe", "dataset.stocks=12", "dataset.rows=450"
DATES = pd.bdate_range("2020-01-06", periods=5)


@pytest.fixture
def three():
    """B is suspended on the third day, and C is a member from the fourth."""
    closes = {"A": [10, 11, 12, 13, 14], "B": [20, 19, None, 22, 21], "C": [5, 50, 500, 400, 800]}
    bars = {k: pd.DataFrame({"close": v}, DATES, dtype=float).dropna() for k, v in closes.items()}
    intervals = pd.DataFrame({"ticker": [*"ABC"], "start": DATES[[0, 0, 3]], "end": pd.NaT})
    return Universe.of_bars(bars, intervals)


def test_a_horizon_counts_the_universes_dates_and_not_a_stocks_rows(three):
    of_b = Rows.on(three).instruments == 1
    np.testing.assert_array_equal(labels_of(Direction(), three)[of_b, 0], [0, np.nan, 0, np.nan])
    np.testing.assert_array_equal(
        labels_of(Direction(2), three)[of_b, 0], [np.nan, 1, np.nan, np.nan]
    )


def test_a_ranks_return_starts_after_the_delay(three):
    truth = truth_of(Rank(delay=1), Rows.on(three, np.array([0])))["y_true"]
    assert truth.tolist() == pytest.approx([12 / 11 - 1])  # B has no close to sell at.


def test_only_a_days_members_enter_its_ranks_and_labels(three):
    forecaster = Forecaster(Rank(), Ridge(), Returns(1), cross_section=CrossSectionalRank())
    ranks = forecaster.input_chain().unscaled(three).rows(Rows.on(three).numbers).values[:, 0]
    assert ranks[three.sample_days == 1].tolist() == [0.5, -0.5]
    assert ranks[three.sample_days == 4] == pytest.approx([0, -2 / 3, 2 / 3])
    assert labels_of(Rank(delay=0), three)[three.sample_days == 0, 0].tolist() == [1, -1]


def test_shorter_horizons_join_the_label_and_leave_the_truth_alone():
    # After one date the order is A, B, C, and D is suspended. After two it is D, C, A, B.
    closes = {"A": [10, 13, 12], "B": [10, 12, 11], "C": [10, 11, 13], "D": [10, None, 14]}
    bars = {k: pd.DataFrame({"close": v}, DATES[:3], dtype=float) for k, v in closes.items()}
    universe = Universe.of_bars({ticker: own.dropna() for ticker, own in bars.items()})
    target = Rank(horizon=2, delay=0, shorter=[1])
    labels = labels_of(target, universe)[:, 0]
    total = np.array([1, 0, -1, 0]) * 1.5**0.5 + np.array([-1, -3, 1, 3]) / 5**0.5
    assert labels[:4] == pytest.approx(total / total.std())
    assert np.isnan(labels[4:]).all()  # The second date's shorter label does not suffice.
    truth = truth_of(target, Rows.on(universe))["y_true"]
    assert truth.tolist() == pytest.approx([0.2, 0.1, 0.3, 0.4])


@pytest.mark.parametrize("shorter", [[5], [0], [1.5], 2, "12"])
def test_a_shorter_horizon_must_be_one(shorter):
    with pytest.raises(UserError, match=r"below target\.horizon=5"):
        Rank(horizon=5, shorter=shorter).check_parameters()


def test_a_ranking_without_a_delay_must_beat_the_reversal_of_the_last_move(setup_of):
    many = "dataset=planted_universe", "dataset.stocks=6", "dataset.rows=400", "split=holdout"
    setup = setup_of(*many, "target=rank", "target.delay=0")
    rule = evaluate(setup).baselines["reverse_last_move"]
    ticker = setup.universe.tickers[0]
    own = rule[rule["ticker"] == ticker].set_index("date")["y_pred"]
    returns = np.log(setup.universe.markets[ticker].close).diff().reindex(own.index).dropna()
    assert len(returns) > 20
    np.testing.assert_allclose(own[returns.index], -returns)


def test_histories_hold_a_stocks_own_bars_and_windows_mark_its_missing_days(three):
    past, b_on_day_3 = Histories(three), three.grid[3, 1:2]
    np.testing.assert_array_equal(past.values("close", b_on_day_3, 4, 0), [[np.nan, 20, 19, 22]])
    assert past.window_rows(b_on_day_3, 3).tolist() == [[three.grid[1, 1], -1, b_on_day_3[0]]]


def test_the_cross_section_agrees_with_pandas_and_leaves_gaps():
    values = np.random.default_rng(0).integers(5, size=(9, 3)).astype(np.float32)
    values[2, 1] = np.nan
    table = pd.DataFrame(values)
    ranks = (2 * table.rank() - 1) / table.count() - 1
    np.testing.assert_allclose(CrossSectionalRank().transform(values), ranks)
    scores = (table - table.mean()) / table.std(ddof=0)
    np.testing.assert_allclose(CrossSectionalZscore().transform(values), scores, atol=1e-6)


def test_every_member_with_a_bar_gets_a_forecast_and_ic_is_the_daily_correlation(setup_of):
    setup = setup_of(*MANY, "target=rank")
    result, universe = evaluate(setup), setup.universe
    days = setup.split.test_rows(universe)
    assert len(result.predictions) + len(result.pending) == (universe.grid[days] >= 0).sum()
    by_date = [day for _, day in result.predictions.groupby("date")]
    pearson = [day["y_pred"].corr(day["y_true"]) for day in by_date]
    spearman = [spearmanr(day["y_pred"], day["y_true"]).statistic for day in by_date]
    assert result.scores.model == pytest.approx(
        {
            "ic": np.mean(pearson),
            "icir": np.mean(pearson) / np.std(pearson, ddof=1),
            "rank_ic": np.mean(spearman),
            "rank_icir": np.mean(spearman) / np.std(spearman, ddof=1),
        }
    )
    assert list(result.backtest) == ["top_k", "long_short", "equal_weight"]


def test_validation_and_its_purge_go_by_date(setup_of):
    setup = setup_of(*MANY, "target=rank", "target.horizon=3", "target.delay=2")
    fitted, days = evaluate(setup).fitted, setup.universe.sample_days
    assert days[fitted.valid_rows_].min() - days[fitted.learn_rows_].max() == 5


def test_copies_of_one_stock_are_no_more_evidence_than_one(setup_of):
    alone = setup_of(
        "dataset=planted", "dataset.rows=700", "target=return", "model.estimator.alpha=1e-9"
    )
    copies = Universe.of_bars(dict.fromkeys("ABCDE", alone.universe.market.bars))
    one, five = (
        evaluate(type(alone)(m, alone.forecaster)).scores for m in (alone.universe, copies)
    )
    assert five.n_test == 5 * one.n_test
    assert five.comparisons["no_change"] == pytest.approx(one.comparisons["no_change"], rel=1e-4)


def test_features_are_worked_out_once_a_run_for_each_stock(setup_of):
    lengths = []

    class Counting(Returns):
        def transform(self, market):
            lengths.append((market.name, len(market)))
            return super().transform(market)

    setup = setup_of(*MANY, "split.refit_every=20")
    setup.forecaster.features = {"returns": Counting()}
    evaluate(setup, final=True)
    # The run's own check reads three stocks again.
    assert np.median(pd.Series([name for name, _ in lengths]).value_counts()) == 1


def test_the_audit_passes_a_universe_and_names_todays_members(setup_of):
    chain = *MANY, "target=rank", "cross_section=rank"
    honest = audit(setup_of(*chain))
    assert not honest.leaks
    assert {"membership", "labels", "model"} <= set(honest.passed)
    assert audit(setup_of(*chain, "lookahead=[membership]")).leaks[0].stage == "membership"


@pytest.mark.parametrize("override", ["target=rank", "cross_section=rank"])
def test_what_needs_many_stocks_is_refused_for_one(override, setup_of):
    with pytest.raises(UserError, match="this data has one"):
        evaluate(setup_of(override))


@pytest.mark.parametrize("target", ["direction", "price"])
def test_the_run_and_predict_rank_the_most_bullish_stock_first(target, cheap):
    run = nextbell.train(*cheap(*MANY, f"target={target}"))
    live = run.predict().set_index("ticker")
    close = run.bundle.setup.universe.table("close").iloc[-1]
    bullish = live["probability"] if target == "direction" else live["y_pred"] / close[live.index]
    assert live["rank"].tolist() == list(range(1, len(live) + 1))
    assert bullish.is_monotonic_decreasing
    assert f"highest for {live.index[0]}, {live.index[1]}," in next_forecast(run)


def test_too_large_a_table_is_drawn_from_and_still_gives_the_planted_ranking(setup_of, capsys):
    chain = "dataset=planted_universe dataset.stocks=40 dataset.rows=600 dataset.coefficient=0.3"
    typed = *chain.split(), "target=rank", "split=holdout", "features.returns.lags=5"
    result = evaluate(setup_of(*typed, "model.most_values=20000"))
    assert result.fitted.model_.n_samples_ == 4000 and "a draw of 4,000" in capsys.readouterr().err
    assert result.scores.model["rank_ic"] > 0.2


@pytest.mark.parametrize(("first", "second"), [(0, 0.5), (True, 2), ("up", "down")])
def test_gathered_values_are_not_cut_to_the_type_of_the_first_stocks(first, second):
    dates = pd.bdate_range("2020-01-01", periods=2)
    universe = Universe.of_bars({"A": simulate(dates, 0), "B": simulate(dates, 1)})
    values = {"A": first, "B": second}
    gathered = Rows.on(universe).at(lambda market: [values[market.name]] * len(market))
    assert gathered.tolist() == [first, second, first, second]


def test_features_that_were_computed_for_a_whole_run_are_refused_past_the_cutoff(setup_of):
    setup = setup_of()
    chain = setup.forecaster.input_chain()
    whole = setup.universe.remembering()
    assert len(chain.unscaled(whole).rows(np.array([100, 101])).values) == 2
    inputs = chain.unscaled(whole.known_at(whole.issues[100]))
    assert len(inputs.rows(np.array([100])).values) == 1
    with pytest.raises(IndexError):
        inputs.rows(np.array([101]))
