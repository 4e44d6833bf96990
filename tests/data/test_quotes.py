"""The quotes and the volumes in shares, from whatever the data offers."""

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.own import InMemory, UniverseFiles
from nextbell.data.datasets.simulation import simulate
from nextbell.data.datasets.yahoo import Yahoo
from nextbell.data.readers.prices.read import read_prices
from nextbell.features.formulas.feature_set import Formulas
from nextbell.forecaster.feature_table import block

DATES = pd.bdate_range("2023-01-02", periods=260)
PRICES = ["open", "high", "low", "close"]
CHAIN = "denoiser=none features=returns feature_selector=none model=ridge window=1 report=false"
TICKERS = ["SH600519", "SH688111", "SZ000001", "SZ000002", "SZ300413"]


def traded(seed=0):
    """Bars as they were traded, and the factors that adjust them for a split and a dividend."""
    factors = pd.Series(7.3 * (seed + 1), DATES)
    factors.iloc[100:] *= 2
    factors.iloc[200:] *= 1.03
    bars = simulate(DATES, seed)
    bars[PRICES] = bars[PRICES].div(factors / factors.iloc[0], axis=0).round(2)
    return bars, factors


def adjusted(bars, factors):
    return bars.assign(**bars[PRICES].mul(factors, axis=0))


def write_qlib(folder, volume_adjusted=False):
    (folder / "calendars").mkdir(parents=True)
    (folder / "calendars" / "day.txt").write_text("\n".join(DATES.strftime("%Y-%m-%d")))
    (folder / "instruments").mkdir()
    lines = [f"{ticker}\t2020-01-01\t2030-01-01" for ticker in TICKERS]
    (folder / "instruments" / "five.txt").write_text("\n".join(lines))
    for seed, ticker in enumerate([*TICKERS, "SH000300"]):
        bars, factors = traded(seed)
        table = adjusted(bars, factors).assign(factor=factors)
        if volume_adjusted:
            table["volume"] /= factors
        (stock := folder / "features" / ticker.lower()).mkdir(parents=True)
        for name, column in table.items():
            np.r_[0, column].astype("<f4").tofile(stock / f"{name}.day.bin")
    return folder


def quoted_closes(universe):
    return (universe.table("close") * universe.quote_ratios).to_numpy()


@pytest.mark.parametrize("volume_adjusted", [False, True])
def test_a_qlib_folders_factor_gives_the_quotes(volume_adjusted, tmp_path):
    universe = UniverseFiles(path=write_qlib(tmp_path, volume_adjusted)).load(tmp_path)
    for seed in range(5):
        bars, _ = traded(seed)
        np.testing.assert_allclose(quoted_closes(universe)[:, seed], bars["close"], rtol=1e-6)
        np.testing.assert_allclose(universe.traded_volumes()[:, seed], bars["volume"], rtol=1e-6)
    formulas = Formulas(["Ref($close / $factor, 5)"])
    ours = block("formulas", formulas.transform_panel, universe).values.reshape(-1, len(TICKERS))
    np.testing.assert_allclose(ours[5:], quoted_closes(universe)[:-5], rtol=1e-6)


FORMS = {
    "adjusted close": lambda bars, f: bars.assign(adj_close=bars["close"] * f),
    "factor to apply": lambda bars, f: bars.assign(adj_factor=f),
    "noisy factor": lambda bars, f: bars.assign(
        adj_factor=f * np.random.default_rng(0).normal(1, 1e-7, len(f))
    ),
    "factor applied": lambda bars, f: adjusted(bars, f).assign(factor=f),
    "factor applied, rounded": lambda bars, f: adjusted(bars, f).round(2).assign(adj_factor=f),
    "quoted close": lambda bars, f: adjusted(bars, f).assign(quoted_close=bars["close"]),
    "volume adjusted too": lambda bars, f: adjusted(bars, f).assign(
        closeunadj=bars["close"], volume=bars["volume"] / f
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_price_file_gives_the_quotes(form):
    bars, factors = traded()
    universe = InMemory().load_from(FORMS[form](bars, factors))
    assert universe.has_quote.all()
    np.testing.assert_allclose(quoted_closes(universe)[:, 0], bars["close"], rtol=1e-5)
    np.testing.assert_allclose(universe.traded_volumes()[:, 0], bars["volume"], rtol=1e-5)
    first_level = bars["close"] * factors / factors.iloc[0]
    np.testing.assert_allclose(universe.table("close").iloc[:, 0], first_level, rtol=1e-5)


@pytest.mark.parametrize(
    ("columns", "options", "unit"),
    [
        ({"amount": 1}, {}, 1),
        ({"amount": 1e-3}, {}, 1),
        ({"amount": 100}, {}, 100),
        ({"amount": 0.1}, {}, 100),
        ({"turnover": 0.01}, {}, 1),  # Pounds beside pence.
        ({"振幅": 0}, {"volume": "成交量"}, 100),
        ({}, {"volume": "成交量(手)"}, 100),
    ],
)
def test_a_volume_in_lots_is_read_as_shares(columns, options, unit):
    bars = simulate(DATES, 0).round(2)
    money = bars["volume"] * (bars["high"] + bars["low"]) / 2
    table = bars.assign(**{name: money * k for name, k in columns.items()}).rename(columns=options)
    np.testing.assert_allclose(read_prices(table).bars["volume"], bars["volume"] * unit)
    np.testing.assert_allclose(read_prices(table, volume_unit=5).bars["volume"], bars["volume"] * 5)


@pytest.mark.parametrize("unit", [0, -1, "lots", True])
def test_a_volume_unit_must_be_a_number_of_shares(unit):
    with pytest.raises(nextbell.UserError, match="volume_unit"):
        read_prices(simulate(DATES, 0), volume_unit=unit)


@pytest.mark.parametrize("to_last_bar", [False, True])
@pytest.mark.parametrize("cue", ["setting", "name", "ticker", "amount"])
def test_adjusted_prices_have_a_quote_only_where_they_end_as_quoted(cue, to_last_bar):
    bars, factors = traded()
    table = adjusted(bars, factors / factors.iloc[-1] if to_last_bar else factors)
    if cue == "name":
        table = table[["close"]].rename(columns={"close": "Adj Close"})
    if cue == "amount":
        table = table.round(2).rename(columns={"volume": "成交量"})
        table = table.assign(成交额=100 * bars["volume"] * bars["close"], 振幅=1.0)
    dataset = InMemory(adjusted=cue == "setting", name="600519.SH" if cue == "ticker" else "a")
    known = dataset.load_from(table).has_quote[:, 0]
    assert not known[:190].any()
    assert known[-1] == to_last_bar


def test_yahoos_prices_are_quotes_at_their_end_unless_that_is_cut_off(tmp_path):
    (tmp_path / "prices").mkdir()
    simulate(DATES, 0).to_csv(tmp_path / "prices" / "AAA.csv")
    whole = Yahoo(ticker="AAA").load(tmp_path).has_quote
    assert whole[-1, 0] and not whole[:-2].any()
    assert not Yahoo(ticker="AAA", end="2023-06-30").load(tmp_path).has_quote.any()


@pytest.mark.parametrize("members", ["null", "five"])
def test_a_qlib_folder_trades_at_its_quotes_against_its_own_index(members, tmp_path):
    folder = write_qlib(tmp_path / "qlib")
    data = "dataset=universe", f"dataset.path={folder}", f"dataset.members={members}"
    more = "target=rank", "backtest.benchmark=SH000300", "backtest.top_k=4"
    run = nextbell.load(nextbell.train(*CHAIN.split(), *data, *more).save(tmp_path / "run"))
    bars, factors = traded(5)
    index = (bars["close"] * factors).pct_change()[run.backtest.index]
    np.testing.assert_allclose(run.backtest["benchmark"][1:], index[1:], atol=1e-6)
    closes = {ticker: traded(seed)[0]["close"] for seed, ticker in enumerate(TICKERS)}
    held = pd.DataFrame({"ticker": ["000001.SZ"], "shares": [1000]})
    for day, source in [(DATES[-1], {"prices": folder}), (DATES[-30], {})]:
        orders = run.orders(held, 1e6, as_of=f"{day:%Y-%m-%d}", **source).set_index("ticker")
        quotes = [closes[ticker][day] for ticker in orders.index]
        np.testing.assert_allclose(orders["value"], orders["shares"] * quotes, rtol=1e-6)
        assert len(orders) >= 3
        assert not (orders["shares"].drop("SH688111", errors="ignore") % 100).any()


@pytest.mark.parametrize("quoted", [0, 250])
def test_unknown_or_stale_quotes_give_no_orders(quoted, tmp_path):
    stocks = {ticker: traded(seed) for seed, ticker in enumerate("ABC")}
    prices = pd.concat({k: adjusted(*v) for k, v in stocks.items()}, names=["ticker"])
    prices.to_csv(tmp_path / "prices.csv")
    data = ["dataset=universe", f"dataset.path={tmp_path}/prices.csv", "dataset.adjusted=true"]
    if quoted:
        closes = {
            k: bars["close"][: quoted if k == "B" else None] for k, (bars, _) in stocks.items()
        }
        pd.concat(closes, names=["ticker"]).rename("quoted_close").to_csv(tmp_path / "quotes.csv")
        data.append(f"dataset.attributes=[{tmp_path}/quotes.csv]")
    run = nextbell.train(*CHAIN.split(), "target=rank", "backtest.capital=1e6", *data)
    assert quoted or any("adjusted prices" in warning for warning in run.warnings)
    words = f"'B' .* end on {DATES[249]:%Y-%m-%d}" if quoted else "not known. .*quoted_close"
    with pytest.raises(nextbell.UserError, match=words):
        run.orders(None, 1e6, prices=tmp_path / "prices.csv")


@pytest.mark.parametrize("form", ["adjusted close", "factor to apply", "quoted close"])
@pytest.mark.parametrize("first", [0, 220, 240])
def test_newer_bars_continue_the_run_at_its_level_and_with_their_quotes(form, first, tmp_path):
    bars, factors = traded()
    table = FORMS[form](bars, factors)
    chain = *CHAIN.replace("returns", "close").split(), "levels=true", "target=price"
    run = nextbell.train(*chain, prices=table[:240])
    ours, whole = (run.predict(prices=some) for some in (table[first:], table))
    assert ours["y_pred"].item() == pytest.approx(whole["y_pred"].item(), rel=1e-6)
    assert ours["y_pred"].item() == pytest.approx(bars["close"].iloc[-1], rel=0.05)
