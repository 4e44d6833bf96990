import numpy as np
import pandas as pd
import pytest

from nextbell.data.readers.prices.read import read_prices

PRICES = ["open", "high", "low", "close"]


def made_up(seed=0, rows=300, freq="B", level=80):
    random = np.random.default_rng(seed)
    close = level * np.exp(random.normal(0, 0.012, rows).cumsum())
    opens = np.r_[level, close[:-1]] * np.exp(random.normal(0, 0.003, rows))
    high, low = (np.exp(np.abs(random.normal(0, 0.005, rows))) for _ in range(2))
    columns = [opens, np.maximum(opens, close) * high, np.minimum(opens, close) / low, close]
    days = pd.date_range("2019-01-07", periods=rows, freq=freq, name="date", unit="ns")
    bars = pd.DataFrame(dict(zip(PRICES, columns, strict=True)), days).round(2)
    return bars.assign(volume=random.integers(2 * 10**5, 8 * 10**5, rows).astype(float))


def assert_same(prices, expected):
    pd.testing.assert_frame_equal(prices.bars, expected, check_freq=False)


def split(bars, at, ratio):
    bars = bars.copy()
    bars.loc[bars.index[at:], PRICES] /= ratio
    bars.loc[bars.index[at:], "volume"] *= ratio
    return bars


FILLS = {
    "forward": lambda frame: frame.ffill(),
    "backward": lambda frame: frame.bfill(),
    "line": lambda frame: frame.interpolate(),
    "line, rounded": lambda frame: frame.interpolate().round(2),
    "line, no volume": lambda frame: frame.fillna({"volume": 0}).interpolate(),
}


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("seed", range(3))
def test_weekends_and_holidays_that_were_filled_in_are_left_out(fill, seed):
    bars = made_up(seed)
    bars = bars.drop(bars.index[[10, 32, 64, 65, 131, 200]])
    prices = read_prices(FILLS[fill](bars.asfreq("D")))
    assert_same(prices, bars)
    assert f"Left out {len(bars.asfreq('D')) - len(bars)} rows" in prices.warnings[0]


@pytest.mark.parametrize("fill", ["forward", "backward", "line"])
def test_filled_weekends_are_left_out_of_closes_alone(fill):
    closes = np.exp(made_up(rows=100)[["close"]] / 50 + np.arange(100)[:, None] % 2 / 100)
    assert_same(read_prices(FILLS[fill](closes.asfreq("D"))), closes)


@pytest.mark.parametrize("fill", ["forward", "line"])
def test_filled_holidays_are_left_out_of_a_file_without_weekends(fill):
    bars = made_up()
    bars = bars.drop(bars.index[10::28])
    assert_same(read_prices(FILLS[fill](bars.asfreq("B"))), bars)


def test_a_filled_saturday_is_left_out_as_the_last_row_too():
    bars = made_up(rows=40)
    assert_same(read_prices(bars.asfreq("D").interpolate()[:-6]), bars[:-5])


def test_nights_and_weekends_that_were_filled_into_hourly_bars_are_left_out():
    bars = made_up(freq="bh")
    assert_same(read_prices(bars.asfreq("h").ffill()), bars)


@pytest.mark.parametrize("level", [2, 80])
@pytest.mark.parametrize("freq", ["D", "B", "W-MON"])
def test_real_bars_are_all_kept_without_a_warning(freq, level):
    for seed in range(10):
        bars = made_up(seed, freq=freq, level=level)
        prices = read_prices(bars)
        assert_same(prices, bars)
        assert all("Stale opens" in warning for warning in prices.warnings)


def test_rows_of_zeros_are_a_halt():
    bars = made_up()
    halted = bars.copy()
    halted.iloc[5:9] = 0
    assert_same(read_prices(halted), bars.drop(bars.index[5:9]))


@pytest.mark.parametrize("freq", ["W-MON", "W-SUN", "MS"])
def test_a_live_row_joins_the_week_or_month_that_it_falls_in(freq):
    bars = made_up(rows=30, freq=freq)
    live = pd.DataFrame(
        [[70, 200, 69, 71, 5]], [bars.index[-1] + pd.Timedelta("4D 20h")], list(bars)
    )
    prices = read_prices(pd.concat([bars, live]))
    last = bars.iloc[-1]
    bars.iloc[-1] = [last["open"], 200, min(69, last["low"]), 71, last["volume"] + 5]
    assert_same(prices, bars)
    assert any("live quote" in finding for finding in prices.findings)


def test_a_short_last_week_is_a_bar_of_its_own():
    bars = made_up(rows=30, freq="W-FRI")
    bars = bars.rename(index={bars.index[-1]: bars.index[-2] + pd.Timedelta(days=3)})
    assert len(read_prices(bars).bars) == 30


@pytest.mark.parametrize("ratio", [1.5, 2, 5, 10, 1 / 8])
@pytest.mark.parametrize("columns", [[*PRICES, "volume"], ["close", "volume"]])
def test_a_split_is_undone_in_prices_and_volume_even_on_the_last_bar(ratio, columns):
    bars = made_up(1)
    written = split(bars, 200, ratio)[columns]
    for rows in (200, 201, 300):
        prices = read_prices(written[:rows])
        assert_same(prices, bars[columns][:rows])
        assert [f"{bars.index[200]:%F} by an unadjusted" in w for w in prices.warnings] == [
            True
        ] * (rows > 200)
        assert prices.plain_close.equals(written["close"][:rows])


def test_a_second_split_soon_after_the_first_is_undone_too():
    bars = made_up()
    assert_same(read_prices(split(split(bars, 100, 10), 110, 4)), bars)


def test_a_jump_that_may_be_a_split_is_kept_with_a_warning():
    written = split(made_up(), 200, 2)
    for prices in (read_prices(written[["close"]]), read_prices(written, adjusted=True)):
        assert prices.bars["close"].equals(written["close"])
        assert "looks like a split of 2 for 1" in prices.warnings[0]


@pytest.mark.parametrize("sign", ["opens as before", "heavy trading", "suspension", "all week"])
def test_a_real_crash_is_not_called_a_split(sign):
    bars = split(made_up(freq="D" if sign == "all week" else "B"), 200, 2)
    day = bars.index[200]
    if sign == "opens as before":
        bars.loc[day, ["open", "high"]] = bars["close"].iloc[199]
    if sign == "heavy trading":
        bars.loc[day, "volume"] *= 15
    if sign == "suspension":
        bars = bars.drop(bars.index[170:200])
    prices = read_prices(bars)
    assert_same(prices, bars)
    assert not prices.warnings and not any("split" in finding for finding in prices.findings)
    assert any("jump" in finding and f"{day:%F}" in finding for finding in prices.findings)


def test_a_tick_that_doubles_a_penny_stock_is_no_split():
    close = np.random.default_rng(0).choice([0.01, 0.02], 200, p=[0.9, 0.1])
    bars = made_up(rows=200).assign(**dict.fromkeys(PRICES, close))
    assert_same(read_prices(bars), bars)


@pytest.mark.parametrize("columns", [PRICES, ["close"], ["open"], ["low", "close"]])
@pytest.mark.parametrize("rows", [[50], [50, 51, 90], slice(150, None), [299]])
def test_a_change_of_unit_is_named_and_undone(rows, columns):
    bars = made_up(level=600)
    written = bars.copy()
    written.loc[bars.index[rows], columns] /= 100
    prices = read_prices(written)
    assert_same(prices, bars)
    assert prices.warnings and all("change of unit" in warning for warning in prices.warnings)


def test_a_stale_open_stays_stale_under_a_rounded_adjusted_close():
    bars = made_up()
    stale = np.arange(300) % 3 > 0
    bars["open"] = bars["open"].mask(stale, bars["close"].shift())
    bars["high"], bars["low"] = bars[PRICES].max(axis=1), bars[PRICES].min(axis=1)
    factor = np.where(np.arange(300) < 151, 0.61, 0.63)
    prices = read_prices(bars.assign(adj_close=(bars["close"] * factor).round(2)))
    adjusted = prices.bars
    assert (adjusted["open"] == adjusted["close"].shift())[stale].all()
    assert adjusted["open"].between(adjusted["low"], adjusted["high"]).all()
    assert "Stale opens" in prices.warnings[0]


@pytest.mark.parametrize(("level", "copied", "warned"), [(3, 0, False), (800, 3, True)])
def test_opens_that_only_a_coarse_tick_leaves_unchanged_are_no_warning(level, copied, warned):
    bars = made_up(rows=250, level=level)
    if copied:
        bars.loc[bars.index[1::copied], "open"] = bars["close"].shift()
    prices = read_prices(bars)
    assert any("Stale opens" in finding for finding in prices.findings)
    assert bool(prices.warnings) == warned


def test_only_the_real_splits_are_found_in_real_files(real_data):
    known = {"sbin_unadjusted": ["2014-11-20"], "hdfcbank_unadjusted": ["2011-07-14", "2019-09-19"]}
    for path in (real_data / "prices").glob("*.csv"):
        prices = read_prices(path)
        splits = [w for w in prices.warnings if "split" in w or "unit" in w]
        days = known.get(path.stem, [])
        assert len(splits) == len(days), path.name
        for day, warning in zip(days, splits, strict=True):
            assert day in warning and abs(prices.bars["close"].pct_change()[day]) < 0.03
