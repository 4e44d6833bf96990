"""Formulas against pandas, on stocks that are listed late, suspended, and leave the members."""

import numpy as np
import pandas as pd
import pytest

from nextbell import Formulas, Universe, UserError
from nextbell.data.datasets.simulation import another_future, simulate_universe
from nextbell.features.formulas.operators import OPERATORS
from nextbell.features.formulas.parser import DEEPEST, LONGEST, parse
from nextbell.forecaster import feature_table

DATES = pd.bdate_range("2010-01-04", periods=420)
N = 7


@pytest.fixture(scope="module")
def universe():
    bars, spells = simulate_universe(DATES, 20, seed=3)
    rng = np.random.default_rng(0)
    for table in bars.values():
        table["close"] = table["close"].round()  # So that values tie.
        table["own"] = np.where(rng.random(len(table)) < 0.15, np.nan, rng.normal(size=len(table)))
    plain = Universe.of_bars(bars, spells)
    sectors = np.array(["a", "b", "c", np.nan], dtype=object)[np.arange(len(bars)) % 4]
    table = pd.DataFrame(
        np.tile(sectors, (len(plain), 1)), plain.dates, plain.tickers, dtype=object
    )
    return plain.with_attributes({"sector": table})


def values(universe, *texts, since=0):
    stage = Formulas({str(i): text for i, text in enumerate(texts)})
    return feature_table.block("f", stage.transform_panel, universe, since, stage.lookback).values


def by_stock(universe, compute):
    columns = {name: compute(market.bars) for name, market in universe.markets.items()}
    return pd.DataFrame(columns).reindex(universe.dates).astype(float)


def same(universe, text, table):
    wanted = table.to_numpy(float)[universe.grid >= 0]
    wanted[np.isinf(wanted)] = np.nan
    assert np.isfinite(wanted).mean() > 0.3
    np.testing.assert_allclose(values(universe, text)[:, 0], wanted, rtol=2e-4, atol=1e-5)


def window(series):
    return series.rolling(N, min_periods=1)


def line(series, part):
    def fit(y):
        t, known = np.arange(len(y)), np.isfinite(y)
        if known.sum() < 2:
            return np.nan
        slope, level = np.polyfit(t[known], y[known], 1)
        fitted = np.corrcoef(t[known], y[known])[0, 1] ** 2
        return {"slope": slope, "r2": fitted, "rest": y[-1] - level - slope * t[-1]}[part]

    return window(series).apply(fit, raw=True)


def weighted(y):
    weights = np.arange(1.0, len(y) + 1) * np.isfinite(y)
    return np.nansum(weights * y) / weights.sum()


def decayed(y):
    weights = 0.9 ** np.arange(len(y))[::-1] * np.isfinite(y)
    return np.nansum(weights * y) / weights.sum()


OF_ONE_STOCK = {
    "Abs($own)": lambda b: b.own.abs(),
    "Sign($own)": lambda b: np.sign(b.own),
    "Log($close)": lambda b: np.log(b.close),
    "Exp($own)": lambda b: np.exp(b.own),
    "Sqrt($close)": lambda b: b.close**0.5,
    "Neg($own)": lambda b: -b.own,
    "Not($own > 0)": lambda b: ~(b.own > 0),
    "Add($own, 1) + Sub($open, $low)": lambda b: b.own + 1 + b.open - b.low,
    "Mul($own, 2) / Div($high, $low)": lambda b: b.own * 2 / (b.high / b.low),
    "Power($own, 2) - -2 ** 2 * 3": lambda b: b.own**2 + 12,
    "Greater($own, 0) + Less($open, $close)": lambda b: b.own.clip(0) + np.minimum(b.open, b.close),
    "Gt($own, 0) + Ge($close, 100)": lambda b: 1 * (b.own > 0) + (b.close >= 100),
    "Lt($own, 0) + Le($close, 100)": lambda b: 1 * (b.own < 0) + (b.close <= 100),
    "Eq($close, 100) + 2 * Ne($close, 99)": lambda b: (b.close == 100) + 2 * (b.close != 99),
    "And($own > 0, $close > 99)": lambda b: (b.own > 0) & (b.close > 99),
    "Or($own > 0, $close > 99)": lambda b: (b.own > 0) | (b.close > 99),
    "If($own > 0, $high, $low)": lambda b: b.high.where(b.own > 0, b.low),
    "Fill($own, 9)": lambda b: b.own.fillna(9),
    "Ref($own, 7)": lambda b: b.own.shift(N),
    "Delta($own, 7)": lambda b: b.own.diff(N),
    "Count($own, 7)": lambda b: b.own.rolling(N, min_periods=0).count(),
    "Sum($own, 7)": lambda b: window(b.own).sum(),
    "Mean($own, 7)": lambda b: window(b.own).mean(),
    "Product($own, 7)": lambda b: window(b.own).apply(np.nanprod, raw=True),
    "SMA($own, 7, 2)": lambda b: b.own.ewm(alpha=2 / 7, adjust=False, ignore_na=True).mean(),
    "Decay($own, 7, 0.9)": lambda b: window(b.own).apply(decayed, raw=True),
    "EMA($own, 7)": lambda b: b.own.ewm(span=N, min_periods=1).mean(),
    "WMA($own, 7)": lambda b: window(b.own).apply(weighted, raw=True),
    "Var($own, 7)": lambda b: window(b.own).var(),
    "Std($own, 7)": lambda b: window(b.own).std(),
    "Mad($own, 7)": lambda b: window(b.own).apply(
        lambda y: np.nanmean(np.abs(y - np.nanmean(y))), raw=True
    ),
    "Skew($open, 7)": lambda b: window(b.open).skew(),
    "Kurt($volume, 7)": lambda b: window(b.volume).kurt(),
    "Max($own, 7)": lambda b: window(b.own).max(),
    "Min($own, 7)": lambda b: window(b.own).min(),
    "IdxMax($close, 7)": lambda b: window(b.close).apply(np.argmax, raw=True) + 1,
    "IdxMin($close, 7)": lambda b: window(b.close).apply(np.argmin, raw=True) + 1,
    "Med($own, 7)": lambda b: window(b.own).median(),
    "Quantile($own, 7, 0.8)": lambda b: window(b.own).quantile(0.8),
    "Rank($close, 7)": lambda b: window(b.close).rank(pct=True),
    "Slope($own, 7)": lambda b: line(b.own, "slope"),
    "Rsquare($own, 7)": lambda b: line(b.own, "r2"),
    "Resi($own, 7)": lambda b: line(b.own, "rest"),
    "Corr($own, $open, 7)": lambda b: window(b.own).corr(b.open),
    "Cov($own, $open, 7)": lambda b: window(b.own).cov(b.open),
}


def in_groups(table, sectors, how):
    groups = table.T.groupby(sectors.iloc[0])
    grouped = groups.rank(pct=True) if how == "rank" else groups.transform("mean")
    return grouped.T.where(sectors.notna())


ACROSS_STOCKS = {
    "CSRank($close)": lambda x, _: x["close"].rank(axis=1, pct=True),
    "CSMean($own)": lambda x, _: (0 * x["close"]).add(x["own"].mean(axis=1), axis=0),
    "CSSum($own)": lambda x, _: (0 * x["close"]).add(x["own"].sum(axis=1), axis=0),
    "CSZScore($own)": lambda x, _: ((x["own"].T - x["own"].T.mean()) / x["own"].T.std()).T,
    "GroupRank($close, sector)": lambda x, sectors: in_groups(x["close"], sectors, "rank"),
    "GroupMean($own, $sector)": lambda x, sectors: in_groups(x["own"], sectors, "mean"),
}


def test_every_operator_has_a_case():
    cases = " ".join([*OF_ONE_STOCK, *ACROSS_STOCKS])
    assert [name for name in OPERATORS if f"{name}(" not in cases] == []


@pytest.mark.parametrize("text", OF_ONE_STOCK)
def test_a_window_counts_the_stocks_own_bars_as_pandas_does(text, universe):
    same(universe, text, by_stock(universe, OF_ONE_STOCK[text]))


@pytest.mark.parametrize("text", ACROSS_STOCKS)
def test_only_a_dates_members_are_compared(text, universe):
    members = {name: universe.table(name).where(universe.members) for name in ("close", "own")}
    same(universe, text, ACROSS_STOCKS[text](members, universe.attribute("sector")))


def random_formula(rng, depth=4):
    if not depth or rng.random() < 0.1:
        return rng.choice(["$close", "$open", "$volume", "$own", "2"])
    name = rng.choice([*OPERATORS, *["CSRank", "Mean", "Ref"] * 5])
    fixed = {"group": "sector", "q": "0.3", "weight": "2"}
    arguments = [
        random_formula(rng, depth - 1) if p in "xyz" else fixed.get(p) or str(rng.integers(4, 30))
        for p in OPERATORS[name].parameters
    ]
    return f"{name}({', '.join(arguments)})"


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas_do_not_change_with_what_follows(seed, universe):
    rng = np.random.default_rng(seed)
    texts, time = [random_formula(rng) for _ in range(60)], universe.issues[300]
    past = values(universe.known_at(time), *texts)
    for other in (universe, another_future(universe, time, seed)):
        np.testing.assert_array_equal(values(other, *texts)[: len(past)], past)


def test_the_last_dates_alone_and_a_table_in_a_file_give_the_same_values(universe, monkeypatch):
    texts = ["Mean(CSRank(Std($own, 20)), 10)", "Corr($open, $volume, 30)", "Ref($close, 60)"]
    whole = values(universe, *texts)
    latest = values(universe, *texts, since=400)
    np.testing.assert_allclose(latest, whole[universe.first_sample(400) :], rtol=1e-6)
    monkeypatch.setattr(feature_table, "IN_MEMORY", 100)
    monkeypatch.setattr(feature_table, "SLAB", 1000)
    np.testing.assert_allclose(values(universe, *texts), whole, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ref($close, -1)", "would read the future"),
        ("Ref($close, 0 - 1)", "whole number"),
        ("Meen($close, 5)", "Did you mean Mean"),
        ("$clos + 1", r"Did you mean \$close"),
        ("Mean($close, 5001)", "5,000"),
        ("$sector + 1", "is a class"),
        ("Mean(, 5)", "single quotes"),
        ("__import__(os)", "no function"),
        ("(" * DEEPEST + "1" + ")" * DEEPEST, "nested"),
        ("1+" * LONGEST + "1", "characters"),
    ],
)
def test_a_mistake_is_named(text, words, universe):
    with pytest.raises(UserError, match=words):
        values(universe, text)


def test_a_message_points_at_the_mistake():
    with pytest.raises(UserError) as error:
        parse("Mean($close, 5) + Ref($open, -2)")
    *_, text, pointer = str(error.value).splitlines()
    assert text[pointer.index("^") :] == "-2)"


def test_random_text_gives_values_or_a_message(universe):
    rng, few = np.random.default_rng(0), universe.known_at(universe.issues[40])
    pieces = [*'(),$-+*/<>=&|~.^?:! 0159e"\\\0é', "**", "$close", "$x", "1e999", "sector", "Mean("]
    accepted = 0
    for _ in range(600):
        text = list(random_formula(rng, 2))
        for _ in range(rng.integers(3)):
            text[rng.integers(len(text))] = rng.choice(pieces)
        try:
            accepted += len(values(few, "".join(text))) == len(few.sample_days)
        except UserError as error:
            assert str(error).startswith("The formula")
    assert 100 < accepted < 500
