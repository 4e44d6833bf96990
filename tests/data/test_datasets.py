import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import pytest
import yfinance

from nextbell.core.errors import UserError
from nextbell.data.datasets.base import parse_date
from nextbell.data.datasets.fixed import Simulated
from nextbell.data.datasets.own import File, InMemory
from nextbell.data.datasets.simulation import simulate
from nextbell.data.datasets.yahoo import Yahoo, kept_path
from nextbell.data.quotes import extend

BARS = simulate(pd.bdate_range("2021-01-04", "2021-03-31"), seed=0).rename_axis("date")


@pytest.fixture
def yahoo(monkeypatch):
    def history(**_):
        library.calls += 1
        time.sleep(0.05)
        return library.bars.rename(columns=str.title).tz_localize("America/New_York")

    library = SimpleNamespace(bars=BARS.copy(), calls=0)
    monkeypatch.setattr(yfinance, "Ticker", lambda _: SimpleNamespace(history=history))
    return library


@pytest.mark.parametrize(
    ("ticker", "calendar"),
    {
        "^GSPC": "XNYS", "BRK-B": "XNYS", "aapl": "XNYS", "^N225": "XTKS", "M&M.NS": "XBOM",
        "BT-A.L": "XLON", "BTC-USD": None, "EURUSD=X": None, "GC=F": None, "^UNKNOWN": None,
    }.items(),
)  # fmt: skip
def test_a_ticker_gets_its_exchanges_calendar(ticker, calendar):
    assert Yahoo(ticker=ticker).calendar == calendar


def test_parallel_jobs_download_a_ticker_once(yahoo, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        lengths = set(pool.map(lambda _: len(Yahoo(ticker="ACME").load(tmp_path)), range(4)))
    assert (lengths, yahoo.calls) == ({len(BARS)}, 1)


def test_rows_outside_the_span_block_neither_a_download_nor_a_file(yahoo, tmp_path):
    yahoo.bars.iloc[[3, -3]] = -1.0
    span = {"start": "2021-02-01", "end": "2021-02-26"}
    assert len(Yahoo(ticker="ACME", **span).load(tmp_path)) == 20
    assert len(File(path=tmp_path / "prices" / "ACME.csv", **span).load(tmp_path)) == 20
    assert len(InMemory(frame=yahoo.bars, **span).load(tmp_path)) == 20


@pytest.mark.parametrize(("name", "file"), [("con", "con_"), ("A:B", "A_B"), ("^GSPC", "^GSPC")])
def test_a_kept_files_name_is_one_that_windows_allows(tmp_path, name, file):
    assert kept_path(tmp_path, name).name == f"{file}.csv"


def test_a_run_leaves_out_the_bar_of_a_day_that_has_not_ended(tmp_path):
    today = (pd.Timestamp.now("UTC") + pd.Timedelta(minutes=5)).tz_localize(None).normalize()
    bars = simulate(pd.date_range(end=today, periods=30), seed=0)
    assert InMemory(frame=bars).load(tmp_path).dates[-1] == bars.index[-2]


@pytest.mark.parametrize(("saved", "last"), [("15:00", "2021-03-30"), ("20:01", "2021-03-31")])
def test_a_file_that_was_saved_during_the_session_lacks_that_bar(tmp_path, saved, last):
    BARS.to_csv(path := tmp_path / "prices.csv")
    os.utime(path, (0, pd.Timestamp(f"2021-03-31 {saved}", tz="UTC").timestamp()))
    assert File(path=path, calendar="XNYS").load(tmp_path).dates[-1] == pd.Timestamp(last)


@pytest.mark.parametrize(("prices", "volume"), [(1 / 4, 4), (0.9, 1), (0.9 / 2, 2), (10, 0.1)])
def test_newer_bars_are_joined_at_the_older_scale_with_own_columns_as_they_are(prices, volume):
    bars = BARS.assign(signal=BARS["close"] - 100)
    later = (bars * prices).assign(volume=bars["volume"] * volume, signal=bars["signal"])
    pd.testing.assert_frame_equal(extend(bars[:30], later[20:]), bars, check_freq=False)


@pytest.mark.parametrize("value", ["9999-01-01", "0001-01-01", "2021-02-30", "NaT", "", 10**20])
def test_a_date_that_cannot_be_used_is_refused_by_its_key(value):
    with pytest.raises(UserError, match=r"split\.test_start="):
        parse_date(value, "split.test_start")


@pytest.mark.parametrize(
    "mistake", [{"rows": 200_000}, {"rows": -1}, {"lag": 0}, {"seed": -1}, {"coefficient": 5}]
)
def test_a_simulation_that_cannot_work_is_refused_by_its_key(mistake, tmp_path):
    with pytest.raises(UserError, match=next(iter(mistake))):
        Simulated(**mistake).load(tmp_path)
