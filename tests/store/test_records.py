import json
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nextbell.core.errors import UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.data.side import Side
from nextbell.data.universe import Universe
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.evaluation.verdict import Scores
from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.runs.store import bundle, markets, records
from nextbell.targets.tables import columns_of

TICKERS = ["000001", "NA", "=1+1", "'t Hooft", "null", "1e5"]
DAYS = pd.bdate_range("2005-01-03", periods=330).as_unit("ns")
OWN_TARGETS = """
import numpy as np
import pandas as pd
from nextbell.core.diagnostic import Diagnostic
from nextbell.targets.base import Target
from nextbell.targets.direction import Direction


class Size(Target):
    headline = "median_error"

    def __init__(self, horizon=1, power=1.0):
        self.horizon, self.power = horizon, power

    def labels(self, market):
        return (100 * market.close.pct_change().abs().shift(-1).to_numpy()) ** self.power

    def baselines(self, training, rows):
        return {"usual": pd.DataFrame({"y_pred": np.full(len(rows), training.y.mean())})}

    def losses(self, table):
        return {"absolute": np.abs(table["y_pred"] - table["y_true"])}

    def metrics(self, table):
        return super().metrics(table) | {"median_error": np.median(self.losses(table)["absolute"])}

    def in_words(self, forecast):
        return f"a move of {forecast['y_pred']:.2f}%"

    def figures(self, predictions, baselines):
        return [Diagnostic("Sizes", "lines", predictions.set_index("date")[["y_true"]])]


class HigherHigh(Direction):
    def compared(self, market):
        return market.bars["high"]
"""


@pytest.fixture
def run_of(cheap, monkeypatch):
    def no_bootstrap(target, table, lags):  # It would take most of the time.
        return dict.fromkeys(target.metrics(table), (0.0, 1.0))

    monkeypatch.setattr("nextbell.targets.base.Target.intervals", no_bootstrap)

    def run_of(*overrides, market=None, config_dir=None):
        config = settle(compose(cheap("dataset.rows=330", *overrides), config_dir))
        setup = build_setup(config, market)
        result = evaluate(setup, final=True)
        return setup, replace(result, origin=Origin(config=config))

    return run_of


@pytest.fixture
def universe():
    """Its first ticker lists late and has no volume, and its second leaves the index."""
    bars = {ticker: simulate(DAYS, seed) for seed, ticker in enumerate(TICKERS)}
    bars["000001"] = bars["000001"][50:].drop(columns="volume")
    spells = pd.DataFrame({"ticker": TICKERS, "start": DAYS[0], "end": pd.NaT})
    spells.loc[1, "end"] = DAYS[300]
    return Universe.of_bars(bars, spells, warnings=("A warning.",))


def assert_same_tables(loaded, result):
    for name, table in {"model": result.predictions, **result.baselines}.items():
        other = loaded.predictions if name == "model" else loaded.baselines[name]
        assert_frame_equal(other, table, check_dtype=False, rtol=1e-12)
    assert_frame_equal(loaded.pending, result.pending, check_dtype=False, rtol=1e-12)


@pytest.mark.parametrize("target", ["direction", "price", "trend", "path"])
def test_a_result_comes_back_from_its_folder(run_of, tmp_path, target):
    result = replace(run_of(f"target={target}")[1], warnings=("A split is unadjusted.",))
    records.save(result, tmp_path)
    loaded = records.load(tmp_path)
    assert_same_tables(loaded, result)
    assert (loaded.warnings, loaded.scores.verdict) == (result.warnings, result.scores.verdict)
    assert loaded.target.get_params() == result.target.get_params()
    assert [figure.at_least for figure in loaded.outcomes] == [f.at_least for f in result.outcomes]
    assert (loaded.backtest is None) == (result.backtest is None)


def test_backtest_csv_has_the_date_and_each_strategys_net_return(run_of, tmp_path):
    setup, result = run_of("backtest.cost_bps=0", "backtest.slippage_bps=0")
    records.save(result, tmp_path)
    written = pd.read_csv(tmp_path / "backtest.csv", index_col="date", parse_dates=True)
    assert list(written.columns) == ["long_flat", "long_short", "buy_and_hold"]
    held = written["buy_and_hold"][2:-2]
    np.testing.assert_allclose(
        held, setup.universe.market.close.pct_change()[held.index], atol=1e-12
    )
    assert_frame_equal(records.load(tmp_path).backtest, result.backtest, check_freq=False)


@pytest.mark.parametrize("target", ["rank", "path"])
def test_a_universes_tickers_stay_text(run_of, universe, tmp_path, target):
    result = run_of(f"target={target}", "target.horizon=2", market=universe)[1]
    records.save(result, tmp_path)
    loaded = records.load(tmp_path)
    assert set(loaded.predictions["ticker"]) == set(TICKERS)
    assert_same_tables(loaded, result)
    cells = pd.read_csv(tmp_path / "predictions.csv", dtype=str, keep_default_na=False)["ticker"]
    assert {"000001", "NA", "'=1+1"} <= set(cells)


def test_long_tables_are_stored_as_parquet_and_come_back_alike(
    run_of, universe, tmp_path, monkeypatch
):
    result = replace(run_of("target=rank", market=universe)[1], lookahead=("scaler",))
    records.save(result, tmp_path)
    from_csv = records.load(tmp_path, with_ledger=True)
    monkeypatch.setattr("nextbell.runs.store.tables.LONG", 10)
    records.save(result, tmp_path)
    loaded = records.load(tmp_path, with_ledger=True)
    for name in ("baselines", "positions", "trades"):
        assert not (tmp_path / f"{name}.csv").exists()
        assert pd.read_parquet(tmp_path / f"{name}.parquet").columns[0] == "lookahead"
    assert list(loaded.baselines) == list(from_csv.baselines)
    for name, table in from_csv.baselines.items():
        assert_frame_equal(loaded.baselines[name], table)
    assert_frame_equal(loaded.positions, from_csv.positions)
    assert_frame_equal(loaded.trades, from_csv.trades)


def test_a_universes_bundle_gives_its_pending_forecasts(run_of, universe, tmp_path, capsys):
    setup, result = run_of("target=rank", "cross_section=rank", market=universe)
    bundle.save(bundle.trained(setup, result), tmp_path)
    loaded = bundle.load(tmp_path)
    forecasts = loaded.fitted.predict(loaded.setup.universe, np.array([329]))
    pending = result.pending[result.pending["date"] == DAYS[-1]]
    assert forecasts["ticker"].tolist() == sorted(set(TICKERS) - {"NA"})
    np.testing.assert_allclose(forecasts["y_pred"], pending["y_pred"], rtol=1e-6)
    assert "Refitting" not in capsys.readouterr().err


def test_a_universes_bars_membership_and_side_data_come_back(universe, tmp_path):
    known = DAYS[:4].tz_localize("UTC").rename("known")
    posts = pd.DataFrame({"ticker": ["000001", "NA", "NA", "1e5"], "mood": [1.0, 2, 3, 4]}, known)
    sides = {
        "posts": Side(posts, known.rename(None), pd.Timedelta(days=3)),
        "rate": Side.absent(["rate"], "no file"),
    }
    universe = universe.with_side(sides)
    about = json.loads(json.dumps(markets.write(universe, tmp_path)))
    back = markets.read(about, {path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert (back.tickers, back.warnings) == (sorted(TICKERS), ("A warning.",))
    np.testing.assert_array_equal(back.grid, universe.grid)
    for ticker, market in universe.markets.items():
        other = back.markets[ticker]
        assert_frame_equal(
            other.bars, market.bars, check_dtype=False, check_freq=False, check_names=False
        )
        assert other.issues.equals(market.issues)
        assert_frame_equal(
            other.side["posts"].records, market.side["posts"].records, check_freq=False
        )
    assert back.markets["NA"].side["posts"].records["mood"].tolist() == [2, 3]
    assert back.side["rate"].left_out == "no file"


def test_a_bundle_holds_the_users_own_columns(cheap, nextbell, tmp_path):
    bars = simulate(DAYS, 0).assign(mood=np.sin(np.arange(330)), unused=1.5)
    bars.rename_axis("date").to_csv("prices.csv")
    own = "features=columns", "features.columns.names=[mood]", "report=false"
    data = "dataset=csv", "dataset.path=prices.csv", "hydra.run.dir=run"
    assert nextbell("train", *cheap(*own, *data))[0] == 0
    loaded = bundle.load(tmp_path / "run")
    np.testing.assert_allclose(loaded.setup.universe.market.bars["mood"], bars["mood"])
    assert loaded.config["dataset"]["path"] == str(tmp_path / "prices.csv")


def test_a_new_field_with_a_default_does_not_break_a_stored_run(format_1_runs, monkeypatch):
    @dataclass(frozen=True)
    class Later(Scores):
        added: float = 7.0

    monkeypatch.setattr(records, "Scores", Later)
    assert records.load(format_1_runs / "logistic").scores.added == 7.0


@pytest.fixture
def own_target(run_of, tmp_path, monkeypatch):
    """Saves a run of a user's target, whose module could then be imported but is not loaded."""
    (tmp_path / "target").mkdir()
    (tmp_path / "own_targets.py").write_text(OWN_TARGETS)
    monkeypatch.syspath_prepend(tmp_path)

    def own_target(name, *overrides, folder="run"):
        estimator = "Regressor" if name == "Size" else "Classifier"
        (tmp_path / "target" / "own.yaml").write_text(
            f"_target_: own_targets.{name}\nhorizon: 1\nabout: {{estimator: {estimator}}}\n"
        )
        result = run_of("target=own", *overrides, config_dir=tmp_path)[1]
        result = replace(result, origin=replace(result.origin, arm=folder, overrides={"a": folder}))
        records.save(result, tmp_path / folder)
        del sys.modules["own_targets"]
        return result

    yield own_target
    assert "own_targets" not in sys.modules


@pytest.mark.parametrize("name", ["Size", "HigherHigh"])
def test_a_users_target_is_judged_from_its_folder_without_its_code(own_target, tmp_path, name):
    result = own_target(name)
    records.save(records.load(tmp_path / "run"), tmp_path / "copy")
    loaded, real = records.load(tmp_path / "copy"), result.target
    assert (loaded.target.title, loaded.target.headline) == (real.title, real.headline)
    pairs = [(loaded.predictions, result.predictions)]
    pairs += [(loaded.baselines[key], table) for key, table in result.baselines.items()]
    for stored, original in (map(columns_of, pair) for pair in pairs):
        assert loaded.target.metrics(stored) == pytest.approx(real.metrics(original))
        losses = loaded.target.daily_losses(stored), real.daily_losses(original)
        assert_frame_equal(*map(pd.DataFrame, losses))
    assert loaded.target.in_words(loaded.pending.iloc[-1]) == real.in_words(result.pending.iloc[-1])
    drawn = loaded.target.figures(loaded.predictions, loaded.baselines)
    assert drawn[0].title == real.figures(result.predictions, result.baselines)[0].title
    assert "recorded" not in (tmp_path / "copy" / "predictions.csv").read_text()


def test_a_users_own_metric_is_not_made_up_for_a_part_of_the_dates(own_target, tmp_path):
    own_target("Size")
    loaded = records.load(tmp_path / "run")
    with pytest.raises(UserError, match="needs its code"):
        loaded.target.metrics(columns_of(loaded.predictions[5:]))


def test_runs_of_a_users_target_are_compared_without_its_code(own_target, nextbell, tmp_path):
    results = [own_target("Size", f"features.returns.lags={n}", folder=f"r{n}") for n in (1, 4)]
    assert nextbell("report", "r1", "r4", "--out", "both")[0] == 0
    board = pd.read_csv(tmp_path / "both" / "leaderboard.csv")
    errors = [(run.predictions["y_pred"] - run.predictions["y_true"]).abs() for run in results]
    for error in errors:
        assert np.isclose(board["median_error"], error.median()).sum() == 1
