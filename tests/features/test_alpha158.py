from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.data.market import Market
from nextbell.features.alpha158 import Alpha158

# The tick size makes ties, which ranks, counts and the places of extremes must get right.
MARKET = Market.of(simulate(pd.bdate_range("2015-01-05", periods=130), 0, tick_size=0.25))


def formulas(bars):
    o, h, low, c, v = (bars[name] for name in ("open", "high", "low", "close", "volume"))
    span, top, bottom = h - low + 1e-12, np.maximum(o, c), np.minimum(o, c)
    columns = {
        "KMID": (c - o) / o, "KLEN": (h - low) / o, "KMID2": (c - o) / span,
        "KUP": (h - top) / o, "KUP2": (h - top) / span,
        "KLOW": (bottom - low) / o, "KLOW2": (bottom - low) / span,
        "KSFT": (2 * c - h - low) / o, "KSFT2": (2 * c - h - low) / span,
        "OPEN0": o / c, "HIGH0": h / c, "LOW0": low / c, "VWAP0": (h + low + c) / 3 / c,
    }  # fmt: skip
    time = pd.Series(np.arange(len(c), dtype=float), c.index)
    for w in (5, 10, 20, 30, 60):

        def last(series, w=w):
            return series.rolling(w, min_periods=1)

        slope = last(c).cov(time) / last(time).var()
        highest, lowest = last(h).max(), last(low).min()
        top_at = (last(h).apply(np.nanargmax, raw=True) + 1) / w
        bottom_at = (last(low).apply(np.nanargmin, raw=True) + 1) / w
        rises, falls = last(c > c.shift()).mean(), last(c < c.shift()).mean()
        weighted = (c / c.shift() - 1).abs() * v
        window = {
            "ROC": c.shift(w) / c, "MA": last(c).mean() / c, "STD": last(c).std() / c,
            "BETA": slope / c, "RSQR": last(c).corr(time) ** 2,
            "RESI": (c - last(c).mean() - slope * (time - last(time).mean())) / c,
            "MAX": highest / c, "MIN": lowest / c,
            "QTLU": last(c).quantile(0.8) / c, "QTLD": last(c).quantile(0.2) / c,
            "RANK": last(c).rank(pct=True), "RSV": (c - lowest) / (highest - lowest + 1e-12),
            "IMAX": top_at, "IMIN": bottom_at, "IMXD": top_at - bottom_at,
            "CORR": last(c).corr(np.log(v + 1)),
            "CORD": last(c / c.shift()).corr(np.log(v / v.shift() + 1)),
            "CNTP": rises, "CNTN": falls, "CNTD": rises - falls,
            "VMA": last(v).mean() / v, "VSTD": last(v).std() / v,
            "WVMA": last(weighted).std() / (last(weighted).mean() + 1e-12),
        }  # fmt: skip
        for prefix, change in (("SUM", c.diff()), ("VSUM", v.diff())):
            whole = last(change.abs()).sum() + 1e-12
            window[f"{prefix}P"] = last(change.clip(lower=0)).sum() / whole
            window[f"{prefix}N"] = last((-change).clip(lower=0)).sum() / whole
            window[f"{prefix}D"] = last(change).sum() / whole
        columns |= {f"{name}{w}": values for name, values in window.items()}
    return pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan)


@pytest.mark.parametrize("gaps", [False, True])
def test_every_feature_equals_its_formula_in_pandas(gaps):
    bars = MARKET.bars.copy()
    if gaps:
        bars.loc[bars.index[[70, 71, 100]], ["open", "high", "volume"]] = np.nan
    ours = Alpha158().transform(replace(MARKET, bars=bars))
    assert ours.shape == (130, 158)
    assert set(ours.dtypes) == {np.dtype("float32")}
    expected = formulas(bars)[ours.columns]
    pd.testing.assert_frame_equal(ours, expected, check_dtype=False, rtol=1e-5, atol=1e-7)


def test_values_after_the_warm_up_are_the_same_wherever_the_history_starts():
    features = Alpha158()
    short = features.transform(MARKET.between(40, 130)).iloc[features.warmup :]
    assert short.notna().all(axis=None)
    np.testing.assert_allclose(short, features.transform(MARKET).iloc[100:], rtol=1e-6, atol=1e-12)


def test_features_that_need_an_absent_column_are_left_out_and_the_rest_are_unchanged():
    whole = Alpha158().transform(MARKET)
    for absent in ("open", "high", "low", "volume"):
        market = replace(MARKET, bars=MARKET.bars.drop(columns=absent))
        undefined = formulas(MARKET.bars.assign(**{absent: np.nan})).isna().all()
        left_out = Alpha158().left_out(market)
        assert set(left_out) == set(undefined.index[undefined])
        assert Alpha158().transform(market).equals(whole.drop(columns=left_out))


def test_a_price_that_does_not_move_has_no_correlation():
    flat = replace(MARKET, bars=MARKET.bars.assign(close=0.1))
    assert Alpha158().transform(flat).filter(regex="CORR|CORD|RSQR").isna().all(axis=None)


@pytest.mark.parametrize("bars", [0, 1])
def test_a_stock_that_is_barely_listed_has_every_column(bars):
    assert Alpha158().transform(MARKET.between(0, bars)).shape == (bars, 158)
