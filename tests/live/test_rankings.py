"""Live forecasts for many stocks, from newer prices as people give them."""

import os
import shutil
from functools import partial

import pandas as pd
import pytest

from nextbell.cli.main import main
from nextbell.data.datasets.simulation import simulate
from nextbell.runs.live.current_data import current_data
from nextbell.runs.live.predict import predict
from nextbell.runs.store import bundle
from nextbell.runs.store.folder import replacing
from nextbell.runs.store.tables import read_csv

DAYS = pd.bdate_range("2018-01-02", periods=330, name="date")
TICKERS = [f"{number:06}" for number in range(3, 33, 3)]
CLOSES = pd.DataFrame({t: simulate(DAYS, seed)["close"] for seed, t in enumerate(TICKERS)})
END = 320


@pytest.fixture(scope="module")
def ranking(cheap, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    CLOSES[:END].to_csv(folder / "stocks.csv")
    (folder / "size.csv").write_text("ticker,date,size\n3,2018-01-02,5\n")
    files = f"dataset.path={folder}/stocks.csv", f"dataset.attributes=[{folder}/size.csv]"
    typed = cheap("dataset=universe", *files, "target=rank", "target.delay=0", "window=1")
    assert main(["train", *typed, f"hydra.run.dir={folder}/run", "report=false", "workers=1"]) == 0
    return folder


@pytest.fixture
def run(ranking, tmp_path):
    return shutil.copytree(ranking / "run", tmp_path / "run")


def logged(run):
    return pd.read_csv(run / "forecast_log.csv", dtype={"ticker": str})


def test_a_fall_on_the_first_newer_bar_is_a_move_and_enters_the_track_record(run):
    predict(run, CLOSES[:END])
    newer = CLOSES[END : END + 1].copy()
    newer["000003"] = 0.6 * CLOSES["000003"].iloc[END - 1]
    forecast = predict(run, newer)
    assert sorted(forecast.rows["ticker"]) == TICKERS
    assert any("000003 moves -40%" in warning for warning in forecast.warnings)
    assert logged(run).set_index("ticker")["y_true"].dropna()["000003"] == pytest.approx(-0.4)


def test_newer_prices_without_leading_zeros_continue_the_same_stocks(run):
    newer = CLOSES[END - 2 : END + 2]
    ours, theirs = predict(run, newer.rename(columns=int)).rows, predict(run, newer).rows
    pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.parametrize(("early", "lines"), [(3, 0), (9, 9)])
def test_a_day_is_logged_once_most_bars_are_in_and_completed_later(run, early, lines):
    some = CLOSES[: END + 1].copy()
    some.iloc[-1, early:] = None
    assert predict(run, some).logged == bool(lines)
    assert not lines or len(logged(run)) == lines
    assert predict(run, CLOSES[: END + 1]).logged
    assert sorted(logged(run)["ticker"]) == TICKERS


def test_attributes_are_read_again_for_the_newer_dates_and_else_carried_on(run, ranking):
    def sizes():
        data = current_data(bundle.load(run), CLOSES, None, run, pd.Timestamp.now("UTC"))
        return data.universe.attribute("size")["000003"].iloc[[0, -1]].tolist(), data.warnings

    (ranking / "size.csv").write_text(f"ticker,date,size\n3,2018-01-02,6\n3,{DAYS[-2]},7\n")
    assert sizes()[0] == [5, 7]
    (ranking / "size.csv").rename(ranking / "moved.csv")
    values, warnings = sizes()
    (ranking / "moved.csv").rename(ranking / "size.csv")
    assert values == [5, 5]
    assert any("size.csv does not exist" in warning for warning in warnings)


@pytest.fixture
def excel(monkeypatch):
    """The names of the files that are open, which Windows lets nobody replace or delete."""
    names = set()

    def refusing(allowed, *paths, **options):
        if names & {str(path) for path in paths}:
            raise PermissionError(13, "Access is denied")
        return allowed(*paths, **options)

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, partial(refusing, getattr(os, name)))
    return names


def test_a_log_that_is_open_in_excel_loses_no_forecast(run, excel):
    predict(run, CLOSES[:END])
    excel.add(str(run / "forecast_log.csv"))
    assert predict(run, CLOSES[: END + 1]).logged
    assert predict(run, CLOSES[: END + 2]).logged
    excel.clear()
    predict(run, CLOSES[: END + 2])
    assert logged(run)["date"].nunique() == 3


def test_a_table_that_is_open_in_excel_does_not_cost_the_run(run, excel):
    excel.add(str(path := run / "predictions.csv"))
    with replacing(run, stale="") as staged:
        (staged / path.name).write_text("y_pred\n7\n")
    assert read_csv(path)["y_pred"].tolist() == [7]
    excel.clear()
    read_csv(path)
    assert path.read_text() == "y_pred\n7\n"
