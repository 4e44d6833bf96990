"""What the one test for look-ahead puts down to rounding, and what it does with a failing stage."""

import numpy as np
import pandas as pd
import pytest

from nextbell import Market
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.leakage.cuts import history_test

MARKET = Market.of(simulate(pd.bdate_range("2010-01-04", periods=300), seed=0))
CUTS = MARKET.issues[[250, 100, 10]]


def found(column, cuts=CUTS, early_cuts=()):
    return history_test(lambda market: column(market.close).to_frame("x"), MARKET, cuts, early_cuts)


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e6])
def test_rounding_in_single_precision_is_no_leak_and_a_thousandth_of_tomorrow_is(size):
    def rounded(close):
        wobble = np.random.default_rng(len(close)).uniform(-1, 1, len(close))
        return size * close.pct_change() * (1 + 8 * np.finfo(np.float32).eps * wobble)

    def leaky(close):
        returns = close.pct_change()
        return size * (returns + 1e-3 * returns.shift(-1).fillna(0))

    assert not found(rounded)
    assert found(leaky).endswith("reads at least 1 bar ahead")


def test_an_outlier_hides_no_leak_in_other_rows():
    def leaky(close):
        return close.pct_change().shift(-1).fillna(0).mask(close.index == MARKET.dates[5], 1e12)

    assert found(leaky)


def needing(bars):
    def column(close):
        if len(close) < bars:
            raise IndexError("too short")
        return close / close.mean()

    return column


def test_a_cut_that_is_too_short_for_a_stage_is_skipped():
    assert found(needing(200), cuts=CUTS[::-1]) == found(needing(0), cuts=CUTS[:1])
    assert not found(needing(300), cuts=(), early_cuts=CUTS)


def test_a_stage_that_fails_at_every_cut_does_not_pass():
    with pytest.raises(IndexError, match="too short"):
        found(needing(300))
