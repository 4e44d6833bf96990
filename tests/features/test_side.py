import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.data.market import Market
from nextbell.data.series import SideSeries
from nextbell.data.universe import Universe
from nextbell.features.side import SideFeatures

DATES = pd.bdate_range("2024-03-04", "2024-03-15")
MARKET = Market.of(simulate(DATES, 0), calendar="XNYS")


def joined(series, folder, market=MARKET):
    side = {name: source.load(folder) for name, source in series.items()}
    return SideFeatures(series), market.with_side(side)


@pytest.mark.parametrize(
    ("options", "sight"),
    [
        ({"lag": 0}, "2024-03-14 is first seen by the bar of 2024-03-15, 1 bar later"),
        ({"lag": "2 days"}, "2024-03-12 is first seen by the bar of 2024-03-15, 3 bars later"),
        (
            {"lag": 0, "timezone": "Asia/Tokyo"},
            "2024-03-15 is first seen by the bar of 2024-03-15, that same bar",
        ),
    ],
)
def test_the_run_says_which_bar_first_sees_a_value(options, sight, tmp_path):
    pd.DataFrame({"date": DATES, "x": DATES.day}).to_csv(tmp_path / "x.csv", index=False)
    features, market = joined({"signal": SideSeries("x.csv", ["x"], **options)}, tmp_path)
    (finding,) = features.findings(market)
    assert finding.startswith(f"Side data signal: the value dated {sight}.")
    seen = features.transform(market)["x"]
    assert seen["2024-03-15"] == int(sight[8:10])
    assert finding.endswith(f"The first bar that has any is {seen.first_valid_index():%Y-%m-%d}.")


def test_series_that_are_left_out_are_named_and_keep_their_columns(tmp_path):
    (tmp_path / "x.csv").write_text("date,x\n2020-01-15,1\n2020-01-16,2\n")
    series = {
        "gdp": SideSeries("gdp.csv", ["gdp"], lag=0, revised=True),
        "searches": SideSeries("s.csv", ["s"], lag=0, optional=True, home="the site"),
        "index": SideSeries("index.csv", ["index"], lag=0, revised=True),
        "ended": SideSeries("x.csv", ["x"], lag=0),
    }
    features, market = joined(series, tmp_path)
    revised, absent, ended = features.warnings(market)
    assert revised.startswith("Side series left out: gdp, index. The publisher revises")
    assert absent.startswith("Side series left out: searches.") and "from the site" in absent
    assert ended.startswith("Side series left out: ended. No value is current")
    assert features.findings(market) == []
    assert list(features.transform(market)) == ["gdp", "s", "index", "x"]


def test_in_a_universe_each_stock_gets_its_own_values(tmp_path):
    (tmp_path / "x.csv").write_text("date,ticker,x\n2024-03-05,A,1\n2024-03-05,B,2\n")
    stocks = Universe.of_bars(dict.fromkeys("ABC", MARKET.bars), calendar="XNYS")
    features, stocks = joined({"own": SideSeries("x.csv", ["x"], lag=0)}, tmp_path, stocks)
    last = [features.transform(market)["x"].iloc[-1] for market in stocks.markets.values()]
    np.testing.assert_array_equal(last, [1, 2, np.nan])
