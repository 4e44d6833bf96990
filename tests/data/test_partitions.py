"""A Parquet folder that pandas wrote with `partition_cols` gives what one file gives."""

import pandas as pd
import pytest

from nextbell import UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.data.readers.prices.read import read_all_prices, read_prices

DATES = pd.bdate_range("2020-12-14", periods=30, name="date", unit="ns")
TICKERS = ["000001", "000002", "600000"]


def long_table(tickers=TICKERS):
    bars = {ticker: simulate(DATES, seed) for seed, ticker in enumerate(tickers)}
    table = pd.concat(bars, names=["ticker", "date"]).reset_index()
    return table.assign(year=table["date"].dt.year)


def assert_same_bars(prices, table):
    assert sorted(prices.files) == sorted(table["ticker"].unique())
    for ticker, own in table.groupby("ticker"):
        bars = prices.files[ticker].bars
        assert list(bars.index) == list(own["date"])
        assert bars["close"].tolist() == own["close"].tolist()


FORMS = {
    "plain": lambda table: table,
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "days": lambda table: table.assign(date=table["date"].dt.date),
    "numbered days": lambda table: table.assign(date=table["date"].dt.strftime("%Y%m%d").map(int)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("keys", [["ticker"], ["date"], ["year"], ["year", "ticker"]], ids="-".join)
def test_any_partitioning_gives_the_same_bars(keys, form, tmp_path):
    FORMS[form](long_table()).to_parquet(tmp_path, partition_cols=keys)
    (tmp_path / "_SUCCESS").touch()
    assert_same_bars(read_all_prices(tmp_path), long_table())


@pytest.mark.parametrize("name", ["date", None])
def test_dates_in_the_index_and_tickers_with_signs_are_kept(name, tmp_path):
    table = long_table(["BRK/B", "^GSPC", "EURUSD=X", "NA"])
    table.set_index("date").rename_axis(name).to_parquet(tmp_path, partition_cols=["ticker"])
    assert_same_bars(read_all_prices(tmp_path), table)


def test_a_later_write_with_another_column_joins_the_first(tmp_path):
    table = long_table()
    early = table["year"] == 2020
    table[early].to_parquet(tmp_path, partition_cols=["ticker"])
    table[~early].assign(score=1.5).to_parquet(tmp_path, partition_cols=["ticker"])
    assert_same_bars(read_all_prices(tmp_path), table)


def test_some_tickers_or_one_can_be_chosen(tmp_path):
    table = long_table()
    table.to_parquet(tmp_path, partition_cols=["ticker"])
    chosen = table[table["ticker"] == "000002"]
    prices = read_all_prices(tmp_path, tickers=["000002"])
    assert_same_bars(prices, chosen)
    assert sorted(prices.unread) == ["000001", "600000"]
    assert read_prices(tmp_path, ticker="000002").bars["close"].tolist() == list(chosen["close"])


def test_a_broken_part_is_named(tmp_path):
    long_table().to_parquet(tmp_path, partition_cols=["ticker"])
    (tmp_path / "ticker=000002" / "half.parquet").write_bytes(b"PAR1")
    with pytest.raises(UserError, match=r"half\.parquet"):
        read_all_prices(tmp_path)
