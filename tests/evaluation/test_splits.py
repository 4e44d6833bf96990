import numpy as np
import pandas as pd

from nextbell import Market, Origins, WalkForward
from nextbell.data.datasets.simulation import simulate

MARKET = Market.of(simulate(pd.bdate_range("2020-01-06", periods=1000), 0))


def spans(split):
    return [(*f.train_days[[0, -1]], *f.test_days[[0, -1]]) for f in split.folds(MARKET)]


def test_folds_grow_slide_or_stand_alone():
    assert spans(WalkForward(refit_every=200)) == [(0, 749, 750, 949), (0, 949, 950, 999)]
    sliding = WalkForward(refit_every=200, train_bars=300)
    assert spans(sliding) == [(450, 749, 750, 949), (650, 949, 950, 999)]
    assert spans(WalkForward(test_fraction=0.2, refit_every=None)) == [(0, 799, 800, 999)]


def test_an_origin_on_a_sunday_is_the_friday_before():
    (fold,) = Origins(dates=["2022-07-17"]).folds(MARKET)
    assert list(MARKET.dates[fold.test_days]) == [pd.Timestamp("2022-07-15")]


def test_long_labels_are_purged_before_the_test_and_the_validation_rows(setup_of):
    setup = setup_of("target.horizon=30")
    fold = setup.folds()[0]
    plan = setup.forecaster.plan(setup.universe.known_at(fold.cutoff), fold.train_days)
    assert plan.valid.max() + 30 == fold.test_days[0]
    assert plan.learn.max() + 30 == plan.valid.min()
    assert np.isnan(plan.labels[-30:]).all()
