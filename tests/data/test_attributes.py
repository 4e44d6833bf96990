"""Attributes: what is known of each stock at each close."""

import io

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.attributes import continued
from nextbell.data.datasets.csi300 import Csi300
from nextbell.data.datasets.own import File, UniverseFiles
from nextbell.data.datasets.simulation import another_future, simulate
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe
from nextbell.experiment.run import data_digest
from nextbell.runs.store import markets

DATES = pd.bdate_range("2021-03-01", periods=30)
SECTORS = """ticker,start,sector_code,value
600000.SH,2020-01-01,44,1.5
000001.SZ,2021-03-06,48,2
600000.SH,2021-03-10,48,
"""


@pytest.fixture
def load(tmp_path):
    stocks = {name: simulate(DATES, seed) for seed, name in enumerate(["SH600000", "SZ000001"])}
    pd.concat(stocks, names=["ticker"]).to_csv(tmp_path / "stocks.csv")

    def load(text):
        (tmp_path / "more.csv").write_text(text)
        files = {"path": tmp_path / "stocks.csv", "attributes": [tmp_path / "more.csv"]}
        return UniverseFiles(**files, calendar="XSHG").load(tmp_path)

    return load


def test_a_value_holds_from_its_date_until_the_tickers_next_row(load):
    universe = load(SECTORS)
    sector, value = universe.attribute("sector_code"), universe.attribute("value")
    assert sector["SH600000"].tolist() == ["44"] * 7 + ["48"] * 23
    assert value["SZ000001"].first_valid_index() == pd.Timestamp("2021-03-08")
    assert value["SH600000"].dropna().tolist() == [1.5] * 7
    assert universe.attribute("height") is None


def test_a_report_is_known_the_day_after_it_is_announced_and_the_later_period_counts(load):
    profit = load(
        "ticker,announced,period_end,profit\n"
        "SH600000,2021-03-03,2020-12-31,2\nSH600000,2021-03-03,2020-09-30,1\n"
    ).attribute("profit")["SH600000"]
    assert profit.first_valid_index() == pd.Timestamp("2021-03-04")
    assert set(profit.dropna()) == {2}


def test_a_time_after_the_close_counts_for_the_next_day_and_an_end_is_kept(load):
    rating = load(
        "ticker,date,end,rating\n"
        "SH600000,2021-03-03 16:00,2021-03-05,buy\nSZ000001,2021-03-03 14:00,,sell\n"
    ).attribute("rating")
    assert rating["SH600000"].dropna().index.day.tolist() == [4, 5]
    assert rating["SZ000001"].count() == 28


def test_undated_values_are_refused_and_unknown_tickers_are_the_first_warning(load):
    with pytest.raises(UserError, match="when its values became known"):
        load("ticker,sector\nSH600000,banks\n")
    assert load("ticker,date,x\nPFYH,2021-03-03,1\n").warnings[0].startswith("None of the 2")


def test_known_at_cuts_attributes_and_another_future_replaces_only_the_rest(load):
    universe = load(SECTORS)
    time = universe.closes[9]
    assert universe.known_at(time).attribute("value").equals(universe.attribute("value")[:10])
    other = another_future(universe, time, 0).attribute("sector_code")
    assert other[:10].equals(universe.attribute("sector_code")[:10])
    assert not other.equals(universe.attribute("sector_code"))


def test_attributes_are_in_the_digest_and_in_a_bundle(load, tmp_path):
    universe = load(SECTORS)
    assert data_digest(universe) != data_digest(load(SECTORS.replace(",44,", ",45,")))
    (folder := tmp_path / "bundle").mkdir()
    about = markets.write(universe, folder)
    stored = markets.read(about, {path.name: path.read_bytes() for path in folder.iterdir()})
    for name in ("sector_code", "value"):
        pd.testing.assert_frame_equal(stored.attribute(name), universe.attribute(name))


def test_tested_dates_keep_their_values_and_only_a_days_price_does_not_hold():
    old = pd.DataFrame({"A": [1.0, 2.0]}, DATES[:2])
    new = pd.DataFrame({"A": [7.0, 8.0, 9.0], "B": [4.0, 5.0, 6.0]}, DATES[:3])
    names = "size", "quoted_close"
    both = continued(dict.fromkeys(names, old), dict.fromkeys(names, new), DATES[:3], ["A", "B"])
    assert both["size"].to_numpy().tolist() == [[1, 4], [8, 5], [9, 6]]
    alone = continued(dict.fromkeys(names, old), {}, DATES[:3], ["A"])
    assert alone["size"]["A"].tolist() == [1, 2, 2]
    assert np.isnan(alone["quoted_close"]["A"].iloc[-1])


def test_one_instrument_has_attributes_too(tmp_path):
    simulate(DATES, 0).to_csv(tmp_path / "prices.csv")
    (tmp_path / "size.csv").write_text("date,size\n2021-03-02,5\n")
    market = File(path=tmp_path / "prices.csv", attributes=[tmp_path / "size.csv"]).load(tmp_path)
    assert Universe.of(market).attribute("size")["prices"].count() == 29


def test_the_csi_300_brings_what_its_folder_has_and_names_the_rest(load, tmp_path):
    (folder := tmp_path / "universes" / "csi300").mkdir(parents=True)
    pd.read_csv(tmp_path / "stocks.csv").to_parquet(folder / "prices.parquet")
    (folder / "members.csv").write_text(
        "ticker,start,end\nSH600000,2020-01-01,\nSZ000001,2020-01-01,\n"
    )
    weights = "date,ticker,weight\n2021-03-01,SH600000,60\n2021-03-01,SZ000001,40\n"
    weights += "2021-03-03,SH600000,100\n"
    pd.read_csv(io.StringIO(weights)).to_parquet(folder / "weights.parquet")
    simulate(DATES[:20], 5).reset_index().to_parquet(folder / "index.parquet")
    universe = Csi300().load(tmp_path)
    assert universe.attribute("index_weight").count().tolist() == [30, 2]
    assert universe.attribute("index_close").count().tolist() == [20, 20]
    assert any("sector (industries.csv)" in finding for finding in universe.findings)


@pytest.mark.parametrize(
    ("name", "ticker"),
    [
        ("600011.SH", "SH600011"), ("sh.600011", "600011.XSHG"), ("1", "000001.SZ"),
        ("BRK.B", "brk-b"), ("aapl.us", "AAPL"), ("BRK/B US Equity", "brk-b.us"),
        ("NASDAQ:MSFT", "MSFT"), ("0700.HK", "700"), ("BP.", "BP.L"), ("7203", "7203.T"),
    ],
)  # fmt: skip
def test_spellings_of_one_ticker_match(name, ticker):
    assert matches([name], [ticker, "OTHER"]) == {name: ticker}


def test_other_instruments_do_not_match():
    assert not matches(["SH000001", "BRK.A", "BRK", "RIO.AX"], ["SZ000001", "BRK.B", "RIO.L"])
    assert not matches(["000001"], ["SH000001", "SZ000001"])
    assert matches(["BP", "BP.L"], ["BP"]) == {"BP": "BP"}


def test_a_row_without_its_ticker_does_not_count_for_every_stock(load):
    with pytest.raises(UserError, match="row 3 has a date but no ticker"):
        load(SECTORS.replace("000001.SZ", ""))
