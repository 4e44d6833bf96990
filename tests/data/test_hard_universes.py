"""Many-stock files in the layouts of real exports, each with the result that its README gives."""

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.datasets import load_universe


@pytest.fixture
def folder(real_data, monkeypatch):
    if not (real_data / "hard_universes").is_dir():
        pytest.skip("needs real data: the folder hard_universes")
    monkeypatch.chdir(real_data / "hard_universes")


def load(path, *overrides):
    return load_universe(settle(compose(["dataset=universe", f"dataset.path={path}", *overrides])))


def bars(universe):
    return {ticker: len(market) for ticker, market in universe.markets.items()}


def moves(universe, ticker):
    return universe.markets[ticker].close.pct_change()


def test_what_a_file_states_outranks_a_guess(folder):
    assert moves(load("crsp_split_ret.csv"), "10002")["2007-07-31"] == pytest.approx(
        -0.076, abs=1e-3
    )
    assert moves(load("crsp_dlret.csv"), "40002")["2011-09-30"] == pytest.approx(-0.8, abs=0.02)
    assert bars(load("permno_and_ticker.csv")) == {
        "60001": 80,
        "60002": 80,
        "60003": 160,
        "60004": 160,
    }


@pytest.mark.parametrize(
    ("path", "stocks", "dates"),
    [
        ("crsp_negative.csv", 4, 160),
        ("two_stamps_a_day.csv", 4, 160),
        ("bhavcopy_days", 3, 120),
        ("csmar.csv", 3, 160),
    ],
)
def test_every_stock_has_all_its_bars(path, stocks, dates, folder):
    universe = load(path)
    assert list(bars(universe).values()) == [dates] * stocks and len(universe) == dates
    assert (universe.table("close") > 0).all(axis=None)
    assert path != "csmar.csv" or all(m.bars.shape[1] >= 5 for m in universe.markets.values())


def test_a_second_series_of_one_symbol_is_chosen_by_a_setting(folder):
    with pytest.raises(nextbell.UserError, match=r"SERIES.*dataset\.where"):
        load("bhavcopy_joined.csv")
    chosen = load("bhavcopy_joined.csv", "dataset.where={SERIES:EQ}").markets["BBB"]
    assert len(chosen) == 120 and "volume" in chosen.bars


def test_filled_prices_go_and_unchanged_months_stay(folder):
    filled = load("filled_wide.csv").markets
    assert f"{filled['AAA'].dates[0]:%F} {filled['BBB'].dates[-1]:%F}" == "2019-05-08 2019-05-21"
    monthly = moves(load("monthly_yyyymm.csv"), "BBB")
    assert (len(monthly), (monthly == 0).sum()) == (160, 4)


def test_other_layouts(folder, nextbell, real_data, monkeypatch):
    monkeypatch.chdir(real_data / "hard_universes")
    assert load("google_sheets_pairs.csv").tickers == ["AAA", "BBB", "CCC"]
    out = nextbell("inspect", "google_sheets_pairs.csv", "--columns", "close=6")[1]
    assert all(words in out for words in ("120", "2019-02-27", "2019-08-13"))
    assert len(load("dash_prices.csv", "dataset.members=dot_members.csv").markets) == 4
    assert "157" in nextbell("inspect", "halt_placeholder.csv")[1]
    assert nextbell("inspect", "workbook_named.csv")[0] == 0


def test_what_cannot_be_prices_is_named(folder):
    with pytest.raises(Exception, match="returns"):
        load("returns_wide.csv")
    try:
        said = (universe := load("stooq_misnamed")).warnings[:2]
        assert not universe.table("close").T.duplicated().any()
    except nextbell.UserError as error:
        said = [str(error)]
    assert any("bbb.us.txt" in text and "AAA" in text.upper() for text in said)


@pytest.mark.parametrize("members", ["lists", "changes", "opt_in"])
def test_lists_of_members(members, folder):
    universe = load("member_prices.csv", f"dataset.members=members_{members}.csv")
    table = pd.DataFrame(universe.members, universe.dates, universe.tickers)
    assert table[["AAA", "BBB", "CCC"]].all(axis=None)
    assert table["DDD"].equals(pd.Series(universe.dates <= "2019-04-30", universe.dates))
    assert table["EEE"].equals(pd.Series(universe.dates >= "2019-05-01", universe.dates))


def test_other_tools_forecasts(folder):
    data = "dataset=universe", "dataset.path=score_prices.csv", "target=rank"
    assert len(nextbell.score("qlib_pred.csv", *data).predictions) == 936
    biased = nextbell.score("pred_without_losers.csv", *data)
    assert "78" in biased.warnings[0] and "936" in biased.warnings[0] and biased.backtest is None


@pytest.mark.parametrize(("levels", "withheld"), [("true", True), ("false", False)])
@pytest.mark.parametrize("real", [False, True])
def test_levels_that_hold_the_future_get_no_verdict(
    real, levels, withheld, cheap, request, tmp_path
):
    path, dates = tmp_path / "scaled.csv", pd.bdate_range("2015-01-05", periods=300)
    closes = pd.DataFrame({name: simulate(dates, n)["close"] for n, name in enumerate("WXYZ")})
    (closes / closes.max()).to_csv(path)
    if real:
        request.getfixturevalue("folder")
        path = "divided_by_maximum.csv"
    data = "dataset=universe", f"dataset.path={path}", "features=close", f"levels={levels}"
    run = nextbell.train(*cheap(*data, "window=1", "bundle=false"))
    assert any("levels hold the future" in text for text in run.warnings)
    assert bool(run.withheld) == withheld and np.isfinite(run.scores.p_value)
