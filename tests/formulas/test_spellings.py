"""The spelling of Alpha101 and GTJA191 against pandas, on tables of dates by stocks."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell import Formulas, Universe, UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.features.formulas.parser import parse
from nextbell.features.formulas.spellings import NAMES
from nextbell.forecaster import feature_table

DATES = pd.bdate_range("2010-01-04", periods=90)
SECTORS = {f"S{number}": "ab"[number % 2] for number in range(8)}
FULL = 30  # Dates until every window below is full.


@pytest.fixture(scope="module")
def universe():
    bars = {ticker: simulate(DATES, seed) for seed, ticker in enumerate(SECTORS)}
    for table in bars.values():
        table["vwap"] = (table["high"] + table["low"]) / 2
    plain = Universe.of_bars(bars)
    return plain.with_attributes({"sector": pd.DataFrame(SECTORS, plain.dates, dtype=object)})


def computed(universe, text):
    block = feature_table.block("f", Formulas([text]).transform_panel, universe)
    return block.values.reshape(len(DATES), -1)


def rank(x):
    return x.rank(axis=1, pct=True)


def over(x, bars, function):
    return x.rolling(bars).apply(function, raw=True)


def beta(x, y, bars):
    return x.rolling(bars).cov(y) / y.rolling(bars).var()


def last_residual(y):
    return y[-1] - np.polyval(np.polyfit(np.arange(len(y)), y, 1), len(y) - 1)


CASES = {
    "(-1 * correlation(rank(close), rank(delta(volume, 3)), 7.4))": lambda t: (
        -rank(t.close).rolling(7).corr(rank(t.volume.diff(3))).where(varies(rank(t.close), 7))
    ),
    "((CLOSE > DELAY(CLOSE, 4)) ? STD(CLOSE, 9) : 0)": lambda t: (
        t.close.rolling(9).std().where(t.close > t.close.shift(4), 0)
    ),
    "returns < 0 ? -1 : RET > 0.005 ? 2 : 0": lambda t: 2 * (t.ret > 0.005) - 1 * (t.ret < 0),
    "close > open && high > delay(high, 1) || low = vwap OR returns < -0.01": lambda t: (
        (t.close > t.open) & (t.high > t.high.shift()) | (t.ret < -0.01)
    ),
    "-(high / low)^2^3 \N{EN DASH} HIGH./LOW.*2": lambda t: (
        -((t.high / t.low) ** 8) - t.high / t.low * 2
    ),
    "adv20 / vwap": lambda t: (t.close * t.volume).rolling(20).mean() / t.vwap,
    "SignedPower(100 * returns, 2.)": lambda t: 1e4 * t.ret * t.ret.abs(),
    "abs(log(pow(close / open, 3))) * sign(returns) + sqrt(exp(returns))": lambda t: (
        3 * np.log(t.close / t.open).abs() * np.sign(t.ret) + np.exp(t.ret / 2)
    ),
    "scale(returns) + scale(volume, 3)": lambda t: (
        t.ret.div(t.ret.abs().sum(axis=1), axis=0) + 3 * t.volume.div(t.volume.sum(axis=1), axis=0)
    ),
    "IndNeutralize(vwap, IndClass.sector)": lambda t: (
        t.vwap - t.vwap.T.groupby(SECTORS).transform("mean").T
    ),
    "decay_linear(close, 4.9)": lambda t: over(t.close, 4, lambda y: y @ [0.1, 0.2, 0.3, 0.4]),
    "Ts_ArgMax(close, 5) + 10 * ts_argmin(low, 6)": lambda t: (
        over(t.close, 5, np.argmax) + 1 + 10 * (over(t.low, 6, np.argmin) + 1)
    ),
    "HIGHDAY(HIGH, 9) + 10 * LOWDAY(LOW, 9)": lambda t: (
        over(t.high, 9, lambda y: y[::-1].argmax())
        + 10 * over(t.low, 9, lambda y: y[::-1].argmin())
    ),
    "ts_rank($volume, 8) - Rank(volume)": lambda t: (
        t.volume.rolling(8).rank(pct=True) - rank(t.volume)
    ),
    "ts_max(high, 3) - TSMIN(LOW, 5) + ts_median(open, 5) - ts_mean($close, 8)": lambda t: (
        t.high.rolling(3).max() - t.low.rolling(5).min()
        + t.open.rolling(5).median() - t.close.rolling(8).mean()
    ),
    "MAX(CLOSE - OPEN, 0) + min(open, close) + MAX(3, RET)": lambda t: (
        (t.close - t.open).clip(0) + np.minimum(t.open, t.close) + 3
    ),
    "product(1 + returns, 5) + Sum(returns, 2.5)": lambda t: (
        t.close / t.close.shift(5) + t.ret.rolling(2).sum()
    ),
    "COUNT($close > Ref($close, 1), 10) + Count(close > open, 3)": lambda t: (
        (t.ret > 0).rolling(10).sum() + (t.close > t.open).rolling(3).sum()
    ),
    "SUMIF(VOLUME, 6, RET < 0)": lambda t: t.volume.where(t.ret < 0, 0).rolling(6).sum(),
    "MEAN(FILTER(CLOSE, RET < 0), 20) + IF(RET < 0, 1, 2)": lambda t: (
        t.close.where(t.ret < 0).rolling(20, 1).mean() + 2 - (t.ret < 0)
    ),
    "sma(CLOSE, 6, 2)": lambda t: t.close.ewm(alpha=2 / 6, adjust=False).mean(),
    "COVIANCE(HIGH, LOW, 5)": lambda t: t.high.rolling(5).cov(t.low),
    "REGBETA(HIGH, LOW, 9)": lambda t: beta(t.high, t.low, 9),
    "REGRESI(HIGH, LOW, 9)": lambda t: (
        t.high - t.high.rolling(9).mean()
        - beta(t.high, t.low, 9) * (t.low - t.low.rolling(9).mean())
    ),
    "REGBETA(CLOSE, SEQUENCE(6)) + REGBETA(CLOSE, SEQUENCE, 6)": lambda t: (
        2 * over(t.close, 6, lambda y: np.polyfit(np.arange(6), y, 1)[0])
    ),
    "REGRESI(CLOSE, SEQUENCE(6), 6)": lambda t: over(t.close, 6, last_residual),
    "TR + 2 * HD + 4 * LD": lambda t: (
        np.maximum(abs(t.high - t.close.shift()), abs(t.low - t.close.shift())).clip(t.high - t.low)
        + 2 * t.high.diff() - 4 * t.low.diff()
    ),
    "DTM - DBM": lambda t: (
        np.maximum(t.high - t.open, t.open.diff()).where(t.open.diff() > 0, 0)
        - (t.open - t.low).where(t.open.diff() < 0, 0)
    ),
}  # fmt: skip


def varies(x, bars):
    return x.rolling(bars).max() > x.rolling(bars).min()


def test_every_name_has_a_case():
    words = set(re.findall(r"\w+", " ".join(CASES).casefold()))
    assert [name for name in NAMES if not words & set(name.partition("(")[0].split("|"))] == []


@pytest.mark.parametrize("text", CASES)
def test_a_name_has_the_meaning_of_its_source(text, universe):
    names = "open", "high", "low", "close", "volume", "vwap"
    tables = SimpleNamespace(**{name: universe.table(name) for name in names})
    tables.ret = tables.close.pct_change()
    wanted = np.asarray(CASES[text](tables), float)[FULL:]
    assert np.nanstd(wanted) > 0
    np.testing.assert_allclose(computed(universe, text)[FULL:], wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max(close, 5)", "two meanings.*ts_max.*Greater"),
        ("MIN($close, 5)", "two meanings.*ts_min.*Less"),
        ("rank($close, 5)", r"two meanings.*Rank\(x, window\).*CSRank"),
        ("Rank($close)", r"two meanings.*Rank\(x, window\).*CSRank"),
        ("WMA(CLOSE, 12)", "two meanings.*decay_linear.*Decay"),
        ("count($close, 5)", "two meanings.*Count.*COUNT"),
        ("SMA($close, 5)", "two meanings.*Mean.*SMA"),
        ("Constant(2.0)", "bare number"),
        ("P($$roe)", "Reports are attributes"),
        ("zscore($close)", "Did you mean CSZScore"),
        ("dealy($close, 5)", r"Did you mean .*which is Ref\(x, n\)"),
        ("ts_rnak($close, 5)", r"Did you mean Rank\(x, window\)\?"),
        ("ts_skew($close, 5)", "Did you mean Skew"),
        ("cs_rank($close)", "Did you mean CSRank"),
        ("ts_zscore($close, 5)", "Use one of"),
        ("ts_scale($close, 5)", "Use one of"),
        ("delay(close)", r"is written delay\(x, n\)"),
        ("delay(close, -1)", "would read the future"),
        ("delay(close, 0.5)", "whole number"),
        ("SMA(close, 3, 4)", "up to the window"),
        ("close > open ? 1", "the colon"),
        ("clos", r"Did you mean \$close"),
        ("BANCHMARKINDEXCLOSE", r"\$index_close"),
        ("scale(" * 20 + "close" + ")" * 20, "steps"),
    ],
)
def test_a_doubtful_name_is_refused_with_the_right_advice(text, words, universe):
    with pytest.raises(UserError, match=words):
        computed(universe, text)


def test_a_definition_counts_towards_the_warm_up():
    assert parse("delay(returns, 3.9)").reach.warmup == 4
    assert parse("SMA(close, 6, 2)").reach.endless


def test_money_beside_shares_gets_a_warning(universe):
    market = universe.markets["S0"]
    assert "mean(volume, 20)" in Formulas(["volume / adv20"]).warnings(market)[0]
    assert not Formulas(["rank(adv20)"]).warnings(market)
    screened = nextbell.factors(
        "dataset=planted",
        "dataset.rows=600",
        "features=formulas",
        "features.formulas.expressions='volume / adv20'",
    )
    assert "mean(volume, 20)" in " ".join(screened.warnings)
